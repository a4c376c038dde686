package sleep

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// runPausable starts a pod that has both a guest and the wrapper.
func (n *testNode) runPausable(t *testing.T, annotations ...string) *testPod {
	pod := n.run(t, newSandbox(t), append(annotations, sleepwire.AnnotationHint, sleepwire.HintSavable)...)
	uid := string(pod.UID)
	must(t, os.MkdirAll(filepath.Join(n.KubeletPods, sleepwire.EmptyDirPath(uid, guesttest.WorkKey)), 0o700),
		os.WriteFile(filepath.Join(n.Runtime.Root, uid+"_sandbox:"+uid+".state"), nil, 0o600))
	return pod
}

// raise stops a pod and then posts its alert, as the reporter does.
func (n *testNode) raise(t *testing.T, pod *testPod) *v1alpha1.SandboxAlert {
	alert := &v1alpha1.SandboxAlert{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "alert"}, Spec: v1alpha1.SandboxAlertSpec{
		SandboxName: pod.Name, SandboxUID: pod.OwnerReferences[0].UID, PodName: pod.Name, PodUID: pod.UID, NodeName: n.Node,
		Time: metav1.NowMicro(), Source: v1alpha1.SourceGVisor, Rule: "rule", Priority: v1alpha1.PriorityCritical,
	}}
	posted := make(chan struct{})
	defer close(posted)
	<-n.HoldForAlert(t.Context(), pod.Pod, alert.Name, posted)
	n.expectHeld(t, pod, "before the alert is posted")
	must(t, server.Client.Create(t.Context(), alert))
	return alert
}

// expectHeld gives the agent a chance to release a pod, which it must not take.
func (n *testNode) expectHeld(t *testing.T, pod *testPod, when string) {
	t.Helper()
	turn, end, err := n.work.begin(t.Context(), string(pod.UID))
	must(t, err)
	defer end()
	must(t, n.releaseStale(turn, pod.Pod))
	if n.Runtime != nil && !n.paused() || n.Runtime == nil && !pod.frozen(t) {
		t.Fatalf("the sandbox runs %s", when)
	}
}

func (n *testNode) awaitRelease(t *testing.T, pod *testPod) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if _, held := holdOf(n.filesOf(pod.Pod)); held || n.paused() || pod.frozen(t) {
			return errors.New("the sandbox is still stopped")
		}
		return nil
	})
}

func TestAnAlertHoldsAPodUntilItsAnswerLetsItGo(t *testing.T) {
	node := newMemoryNode(t, "1")
	pod := node.runPausable(t)
	alert := node.raise(t, pod)
	node.expectHeld(t, pod, "before the answer")
	for _, response := range []v1alpha1.Response{v1alpha1.ResponseDelete, v1alpha1.ResponseQuarantine} {
		change(t, alert, true, func() { alert.Status.Response = response })
		node.expectHeld(t, pod, "after "+string(response))
	}
	change(t, alert, false, func() { alert.Released = true })
	node.awaitRelease(t, pod)

	pod = node.runPausable(t)
	alert = node.raise(t, pod)
	change(t, alert, true, func() { alert.Status.Response = v1alpha1.ResponseRecord })
	node.awaitRelease(t, pod)
}

func TestAPodGoesOnIfItsAlertIsLost(t *testing.T) {
	node := newMemoryNode(t, "1")
	for _, killed := range []bool{false, true} {
		pod, posted := node.runPausable(t), make(chan struct{})
		<-node.HoldForAlert(t.Context(), pod.Pod, "lost", posted)
		node.expectHeld(t, pod, "before the alert is posted")
		if killed {
			node.stop()
			node.start(t)
		}
		close(posted)
		node.awaitRelease(t, pod)
	}
}

func TestASaveTakesOverFromAnAlertAndHandsBack(t *testing.T) {
	for name, contents := range map[string]v1alpha1.SnapshotContents{
		"memory": v1alpha1.ContentsMemoryAndFiles, "files": v1alpha1.ContentsFiles, "only a guest": v1alpha1.ContentsFiles,
	} {
		t.Run(name, func(t *testing.T) {
			node := newMemoryNode(t, "1")
			pod := node.runPausable(t)
			if name == "only a guest" {
				node = newNode(t)
				pod = node.run(t, newSandbox(t))
			}
			node.raise(t, pod)
			must(t, server.Client.Delete(t.Context(), pod.save(t, contents, true)))
			testenv.Eventually(t, func() error {
				if hold, _ := holdOf(node.filesOf(pod.Pod)); hold.UID != alertHold {
					return errors.New("the alert has not got the hold back")
				}
				return nil
			})
			node.expectHeld(t, pod, "after its snapshot was dropped")
		})
	}
}

func TestASleepDoesNotResumeAPodThatIsHeldForAnAlert(t *testing.T) {
	node := newMemoryNode(t, "1")
	// Its only kept folder is on a volume. Any other has to come from the guest, which cannot answer while it is paused.
	pod := node.runPausable(t, sleepwire.AnnotationFolders, guesttest.WorkKey)
	node.raise(t, pod)
	pod.save(t, v1alpha1.ContentsMemoryAndFiles, true)
	if _, err := os.Stat(filepath.Join(node.Runtime.Root, "resumed")); err == nil {
		t.Error("the sandbox ran during its save")
	}
}
