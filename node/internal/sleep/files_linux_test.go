package sleep

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// frozen relies on a guest handing a folder over only while it is frozen.
func (p *testPod) frozen(t *testing.T) bool {
	body, err := p.guest.Save.Call(t.Context(), http.MethodGet, guestwire.KeptPath, url.Values{guestwire.KeyParam: {guesttest.StateKey}}, nil)
	if err == nil {
		return body.Close() == nil
	}
	expect(t, "a guest that is not frozen", err, "409")
	return false
}

func (p *testPod) awaitThaw(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if p.frozen(t) {
			return errors.New("the guest is frozen")
		}
		return nil
	})
}

func (p *testPod) answers(t *testing.T) bool {
	_, err := p.guest.Save.Activity(t.Context())
	return err == nil
}

func (p *testPod) awaitEnd(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if p.answers(t) {
			return errors.New("the guest is running")
		}
		return nil
	})
}

func TestFilesSleepAndWakeInAnyNumberOfTries(t *testing.T) {
	node, sandbox := newNode(t), newSandbox(t)
	first := node.run(t, sandbox)
	first.write(t, "kept")
	snapshot := first.save(t, v1alpha1.ContentsFiles, true)
	if status := snapshot.Status; !first.frozen(t) || status.Image != imageID || status.Runtime.Runsc != "" || status.Conditions[0].Message != "The sandbox is saved." {
		t.Errorf("frozen is %v, and the status %+v", first.frozen(t), status)
	}
	for range 2 {
		node.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, "kept")
	}
	must(t, server.Client.Delete(t.Context(), snapshot))
	awaitGone(t, node.folder(string(snapshot.UID)))
}

func TestAWakeWhoseAnswerWasLostKeepsWhatWasWrittenSince(t *testing.T) {
	node, sandbox := newNode(t), newSandbox(t)
	snapshot := node.run(t, sandbox).save(t, v1alpha1.ContentsFiles, true)
	node.stop()
	pod := node.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name)
	pod.guest.Deliver(t)
	pod.write(t, "newer")
	node.start(t)
	pod.awaitFiles(t, "newer")
}

func TestAForkLeavesTheOriginalRunningAndTellsOfItsProcesses(t *testing.T) {
	node, sandbox := newNode(t), newSandbox(t)
	original := node.run(t, sandbox)
	original.write(t, "shared")
	answer, err := http.Post(original.guest.URL+"/execute", "application/json", strings.NewReader(`{"command": "sh -c 'sleep 600 >/dev/null 2>&1 &'"}`))
	must(t, err)
	must(t, answer.Body.Close())
	snapshot := original.save(t, v1alpha1.ContentsFiles, false)
	if message := snapshot.Status.Conditions[0].Message; original.frozen(t) || !strings.HasSuffix(message, sleepwire.ProcessesWereRunning) {
		t.Errorf("frozen is %v, and the message %q", original.frozen(t), message)
	}
	fork := &agents.Sandbox{Spec: sandbox.Spec}
	fork.ObjectMeta = metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: "fork", Annotations: map[string]string{api.AnnotationSnapshot: snapshot.Name}}
	must(t, server.Client.Create(t.Context(), fork))
	newNode(t).run(t, fork, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, "shared")
}

func TestAnAbandonedSaveThawsTheGuest(t *testing.T) {
	node := newNode(t)
	pod := node.run(t, newSandbox(t))
	snapshot := pod.save(t, v1alpha1.ContentsFiles, true)
	must(t, server.Client.Delete(t.Context(), snapshot))
	pod.awaitThaw(t)

	// An agent that was killed in the middle of a fork's snapshot, which is still wanted.
	snapshot = pod.save(t, v1alpha1.ContentsFiles, false)
	node.stop()
	must(t, node.filesOf(pod.Pod).Frozen.Write(sleepwire.Hold{Namespace: snapshot.Namespace, Name: snapshot.Name, UID: string(snapshot.UID), Brief: true}),
		pod.guest.Save.Post(t.Context(), guestwire.FreezePath))
	node.start(t)
	pod.awaitThaw(t)
	_, err := os.Stat(node.folder(string(snapshot.UID)))
	must(t, err)
}

func TestASaveOverTheLimitFailsAndLeavesNothing(t *testing.T) {
	node := newNode(t, func(a *Agent) { a.Limits.MaxBytes = 1 << 20 })
	pod := node.run(t, newSandbox(t))
	pod.write(t, strings.Repeat("x", 3*checkInterval))
	snapshot := pod.ask(t, v1alpha1.ContentsFiles, true)
	await(t, snapshot, func() bool { return readiness(snapshot) != metav1.ConditionUnknown })
	left, err := os.ReadDir(filepath.Join(node.StateDir, sleepwire.SnapshotsDir))
	if message := snapshot.Status.Conditions[0].Message; !strings.Contains(message, "folder work: ") || !strings.Contains(message, "maxSize") || len(left) > 0 || pod.frozen(t) {
		t.Errorf("got %q, left %v (%v), and frozen is %v", message, left, err, pod.frozen(t))
	}
}

func TestDamagedFilesAreReportedLost(t *testing.T) {
	holder, other, sandbox := newNode(t), newNode(t), newSandbox(t)
	snapshot := holder.run(t, sandbox).save(t, v1alpha1.ContentsFiles, true)
	must(t, os.Truncate(filepath.Join(holder.folder(string(snapshot.UID)), sleepwire.ArchiveName(guesttest.WorkKey)), 1))
	for _, node := range []*testNode{holder, other} {
		node.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitAnswer(t, corev1.ConditionFalse, api.ReasonFilesLost, "files.work.tar has 1 bytes")
	}
}

func TestATerminatingPodIsEndedOnceNobodyWantsItSaved(t *testing.T) {
	node := newNode(t)
	for name, giveUp := range map[string]func(*testing.T, *testPod, *agents.Sandbox){
		"dismissed": func(t *testing.T, pod *testPod, _ *agents.Sandbox) {
			change(t, pod.Pod, false, func() { pod.Annotations[sleepwire.AnnotationDismissed] = "true" })
		},
		"released": func(t *testing.T, _ *testPod, sandbox *agents.Sandbox) {
			must(t, server.Client.Delete(t.Context(), sandbox))
		},
		"its namespace goes": func(t *testing.T, pod *testPod, _ *agents.Sandbox) {
			must(t, server.Client.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}}))
		},
		"deleted by force": func(t *testing.T, pod *testPod, _ *agents.Sandbox) {
			must(t, server.Client.Delete(t.Context(), pod.Pod, client.GracePeriodSeconds(0)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			sandbox := newSandbox(t)
			pod := node.run(t, sandbox)
			must(t, server.Client.Delete(t.Context(), pod.Pod))
			pod.save(t, v1alpha1.ContentsFiles, true)
			if !pod.answers(t) {
				t.Fatal("an evicted pod was ended before it was dismissed")
			}
			giveUp(t, pod, sandbox)
			pod.awaitEnd(t)
		})
	}
}
