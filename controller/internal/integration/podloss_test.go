package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

func TestDeletedPodReturnsOnTheSameVolumeAndNeverBesideTheOld(t *testing.T) {
	w := shared(t)
	w.template(plainPod, volume)
	w.coldClaim("job")
	w.served("job")
	old, data := await[corev1.Pod](w, "job"), await[corev1.PersistentVolumeClaim](w, "data-job")
	w.patch("Pod", "job", "metadata: {finalizers: [example.com/hold]}")
	w.remove("Pod", "job")
	w.equal("addresses", len(w.claimIs("job", "Ready=False/PodTerminating").Status.Sandbox.PodIPs), 0)
	w.equal("pods created", len(w.writes("POST", "/pods")), 1)
	w.patch("Pod", "job", "metadata: {finalizers: null}")
	claim, pod := w.claimIs("job", "Ready=True"), await[corev1.Pod](w, "job")
	w.equal("same pod", pod.UID == old.UID, false)
	w.equal("address", claim.Status.Sandbox.PodIPs, []string{pod.Status.PodIP})
	w.equal("volume", await[corev1.PersistentVolumeClaim](w, pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName).UID, data.UID)
}

func TestEvictedPodIsReplacedOnlyByOptIn(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod)
		w.coldClaim("job")
		w.served("job")
		old := await[corev1.Pod](w, "job")
		w.report("job", "phase: Failed, reason: Evicted")
		status := w.claimIs("job", "Ready=False/PodFailed", "Finished=True/PodFailed").Status
		w.equal("addresses", len(status.Sandbox.PodIPs), 0)
		w.equal("cause named", strings.Contains(meta.FindStatusCondition(status.Conditions, api.ConditionReady).Message, "Evicted"), true)
		w.settle()
		w.equal("pod", await[corev1.Pod](w, "job").UID, old.UID)

		w.patch("Sandbox", "job", spec("failedPodPolicy: Recreate"))
		w.claimIs("job", "Ready=True", "Finished=False/NotFinished")
		w.equal("same pod", await[corev1.Pod](w, "job").UID == old.UID, false)
	})
}

func TestLostNodeTakesTheAddressUntilItReturns(t *testing.T) {
	w := shared(t)
	node := w.node()
	w.template(`podTemplate: {spec: {nodeSelector: {node: ` + node.Name + `}, containers: [{name: main, image: app}]}}`)
	w.coldClaim("job")
	w.served("job")
	node.Status.Conditions[0].Status = corev1.ConditionUnknown
	w.must(admin.Status().Update(ctx, node))
	w.stuck("job", api.ReasonNodeLost, node.Name)
	w.equal("addresses", len(w.claimIs("job").Status.Sandbox.PodIPs), 0)
	node.Status.Conditions[0].Status = corev1.ConditionTrue
	w.must(admin.Status().Update(ctx, node))
	w.served("job")
	w.equal("pods created", len(w.writes("POST", "/pods")), 1)
}

func TestClaimWhoseSandboxIsDeletedGetsNoSecond(t *testing.T) {
	w := shared(t)
	w.template(plainPod)
	w.pool(1)
	w.warm(1)
	w.claim("job")
	first := w.served("job").Name
	w.remove("Sandbox", first)
	w.claimIs("job", "Ready=False/SandboxMissing")
	w.warm(1)
	w.equal("name", w.claimIs("job", "Ready=False/SandboxMissing").Status.Sandbox.Name, first)
}

func TestLaggingPodWatchNeverTakesReadyBack(t *testing.T) {
	w := exclusive(t)
	w.start(faults{lag: 2 * time.Second, lagging: "/pods"})
	wasReady := false
	w.observe(&agents.SandboxList{}, func(object client.Object, _ bool) {
		ready := has(object.(*agents.Sandbox).Status.Conditions, "Ready=True")
		if wasReady && !ready {
			t.Error("a serving sandbox was reported not Ready")
		}
		wasReady = ready
	})
	w.sandbox("box", manualPod)
	w.sandboxIs("box", "Ready=False")
	time.Sleep(500 * time.Millisecond) // so that the pod's versions reach the cache apart
	w.runPod("box")
	w.poke("Sandbox", "box")
	w.sandboxIs("box", "Ready=True")
	time.Sleep(2500 * time.Millisecond)
}
