package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

var withWaitingPods = []string{"--file-sleep", "--waiting-pods=2"}

func (w *world) pods() []corev1.Pod {
	var list corev1.PodList
	w.must(admin.List(ctx, &list, client.InNamespace(w.namespace)))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// waitingPods returns them once there are n, all running.
func (w *world) waitingPods(n int) (pods []corev1.Pod) {
	w.Helper()
	w.eventually(func() error {
		pods = slices.DeleteFunc(w.pods(), func(pod corev1.Pod) bool { return !podstate.Waiting(&pod) })
		running := !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
		return unless(len(pods) == n && running, "%d waiting pods, want %d", len(pods), n)
	})
	return pods
}

// suspendedBesideAPod returns a world whose claim "job" is suspended with its files, and the pod that waits for it.
func suspendedBesideAPod(t *testing.T, trouble faults) (*world, *corev1.Node, corev1.Pod) {
	w := exclusive(t)
	node := w.node()
	w.advertise(node.Name)
	w.start(trouble, withWaitingPods...)
	w.guestTemplate(node)
	w.coldClaim("job", claimMetadata)
	w.served("job")
	w.patch("Sandbox", "job", spec("operatingMode: Suspended"))
	w.answerSave("")
	w.sandboxIs("job", "Phase=True/Suspended")
	return w, node, w.waitingPods(1)[0]
}

func (w *world) takenOver(name string) *corev1.Pod {
	w.Helper()
	return await(w, name, func(pod *corev1.Pod) bool { return ownership.Sandbox(pod) != nil })
}

func TestAResumeTakesOverThePodThatWaits(t *testing.T) {
	w, _, waiting := suspendedBesideAPod(t, faults{})
	w.equal("the waiting pod's snapshot", podspec.RestoresFrom(&waiting), "")
	w.equal("its guest waits for files", slices.Contains(waiting.Spec.Containers[0].Command, "--await-files"), true)
	w.equal("its image", waiting.Spec.Containers[0].Image, "app@sha256:0123")
	w.equal("an autoscaler may evict it", waiting.Annotations[api.AnnotationSafeToEvict], "true")

	created := len(w.writes("POST", "/pods"))
	w.patch("Sandbox", "job", spec("operatingMode: Running"))
	pod, sandbox := w.takenOver(waiting.Name), w.sandboxIs("job", "Phase=True/Waking")
	w.equal("the snapshot", podspec.RestoresFrom(pod), snapshot.SleepName(sandbox))
	w.equal("the Sandbox's pod", sandbox.Annotations[api.AnnotationPodName], pod.Name)
	w.equal("an autoscaler may evict it", pod.Annotations[api.AnnotationSafeToEvict], "false")
	for key, value := range sandbox.Spec.PodTemplate.Metadata.Labels {
		w.equal("the claim's label "+key, pod.Labels[key], value)
	}
	w.answerRestoreOf(pod.Name)
	w.claimIs("job", "Ready=True", "FilesKept=True/Restored")
	w.settle()
	w.equal("pods created", len(w.writes("POST", "/pods")), created)
	w.equal("pods", len(w.pods()), 1)
}

func TestAPodWhoseTakeoverWasNeverAnsweredIsFoundByTheNextLeader(t *testing.T) {
	var armed atomic.Bool
	w, _, waiting := suspendedBesideAPod(t, faults{loseAnswer: func(write string) bool {
		return armed.Load() && strings.HasPrefix(write, "PATCH") && strings.Contains(write, "/pods/")
	}})
	armed.Store(true)
	w.patch("Sandbox", "job", spec("operatingMode: Running"))
	w.takenOver(waiting.Name)
	w.restart(faults{lag: time.Second, lagging: "/pods"}, withWaitingPods...)
	w.answerRestoreOf(waiting.Name)
	w.claimIs("job", "Ready=True", "FilesKept=True/Restored")
	w.settle()
	w.equal("pods", len(w.pods()), 1)
}

func TestAWaitingPodIsNotUsedOnceItsFenceIsAnothers(t *testing.T) {
	w, _, waiting := suspendedBesideAPod(t, faults{})
	w.create("SandboxPolicy", "other", spec())
	w.patch("Sandbox", "job", underPolicy("other")+spec("operatingMode: Running"))
	pod := w.answerRestore()
	w.equal("the same fence", pod.Labels[api.LabelFence] == waiting.Labels[api.LabelFence], false)
}

func TestWaitingPodsLeaveACordonedNodeAndGoWithTime(t *testing.T) {
	w, node, first := suspendedBesideAPod(t, faults{})
	w.must(admin.Patch(ctx, node, client.RawPatch("application/merge-patch+json", w.json("spec: {unschedulable: true}"))))
	w.waitingPods(0)
	w.must(admin.Patch(ctx, node, client.RawPatch("application/merge-patch+json", w.json("spec: {unschedulable: false}"))))
	w.skip(2*time.Minute, "job")
	w.equal("the same pod", w.waitingPods(1)[0].UID == first.UID, false)
	w.skip(time.Hour, "job")
	w.waitingPods(0)
}

func TestForksOfASnapshotEachTakeAWaitingPodOfTheirOwn(t *testing.T) {
	w := exclusive(t)
	w.start(faults{lag: 200 * time.Millisecond, lagging: "/pods"}, withWaitingPods...)
	node := w.node()
	w.advertise(node.Name)
	w.guestTemplate(node)
	w.coldClaim("job")
	w.served("job")
	w.create("SandboxSnapshot", "prepared", spec("sandboxName: job"))
	w.eventually(func() error {
		saved := w.snapshotIs("prepared", "Ready=Unknown/Saving")
		meta.SetStatusCondition(&saved.Status.Conditions, metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: api.ReasonSaved})
		return admin.Status().Update(ctx, saved)
	})
	waiting := w.waitingPods(2)
	w.settle()
	w.inParallel(4, 4, func(i int) error {
		fields := "metadata: {annotations: {" + api.AnnotationSnapshot + ": prepared}}, " + spec("warmPoolRef: {name: shadow-pool-base}")
		return admin.Create(ctx, w.object("SandboxClaim", fmt.Sprint("fork-", i), fields))
	})
	names := map[string]bool{}
	for i := range 4 {
		fork := await(w, fmt.Sprint("fork-", i), func(s *agents.Sandbox) bool { return s.Status.Replicas == 1 })
		name := fork.Annotations[api.AnnotationPodName]
		names[name] = true
		w.equal("the owner of "+name, ownership.Sandbox(w.takenOver(name)).UID, fork.UID)
		w.forkedFrom(fork, w.sandboxIs("job"), w.takenOver(name))
	}
	w.equal("pods", len(names), 4)
	w.equal("both waiting pods were used", names[waiting[0].Name] && names[waiting[1].Name], true)
	w.remove("SandboxSnapshot", "prepared")
	w.skip(time.Minute, "job")
	w.waitingPods(0)
}

func TestWaitingPodsMakeWayWhenAQuotaIsFull(t *testing.T) {
	w, _, _ := suspendedBesideAPod(t, faults{})
	w.fillQuota()
	w.sandbox("box", plainPod)
	w.waitingPods(0)
	w.remove("ResourceQuota", "none")
	w.sandboxIs("box", "Ready=True")
}

func TestNoPodWaitsOnANodeWhoseAgentWouldRefuseIt(t *testing.T) {
	w, node, _ := suspendedBesideAPod(t, faults{})
	var advert coordinationv1.Lease
	w.must(admin.Get(ctx, client.ObjectKey{Namespace: release, Name: sleepwire.AdvertName(node.Name)}, &advert))
	older := strings.Replace(advert.Annotations[sleepwire.AnnotationAdvert], `"waitingPods":true,`, "", 1)
	w.must(admin.Patch(ctx, &advert, client.RawPatch("application/merge-patch+json", w.json(fmt.Sprintf("metadata: {annotations: {%s: %q}}", sleepwire.AnnotationAdvert, older)))))
	w.waitingPods(0)
	w.patch("Sandbox", "job", spec("operatingMode: Running"))
	w.equal("the pod", w.answerRestore().Name, "job")
}
