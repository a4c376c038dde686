package integration

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
)

func (w *world) snapshotIs(name string, wanted ...string) *v1alpha1.SandboxSnapshot {
	w.Helper()
	return await(w, name, func(s *v1alpha1.SandboxSnapshot) bool { return has(s.Status.Conditions, wanted...) })
}

func (w *world) says(conditions []metav1.Condition, kind, detail string) {
	w.Helper()
	if message := meta.FindStatusCondition(conditions, kind).Message; !strings.Contains(message, detail) {
		w.Errorf("the message %q lacks %q", message, detail)
	}
}

func TestAnIdleSandboxSleepsWithItsSpecUntouchedAndWakes(t *testing.T) {
	inBothVersions(t, func(w *world) {
		w.template(plainPod)
		w.coldClaim("job")
		awake, pod := w.served("job"), await[corev1.Pod](w, "job")
		w.create("SandboxPolicy", "default", spec("idleTimeout: 2s, suspendMode: Volumes"))
		w.gone("Pod", "job")
		asleep := w.sandboxIs("job", "Asleep=True", "Ready=False/Asleep", "MemoryKept=False/VolumesOnly")
		w.equal("the Sandbox's generation", asleep.Generation, awake.Generation)
		w.equal("the claim's generation", w.claimIs("job", "Ready=False/Asleep").Generation, int64(1))
		w.equal("the routers' timeout", asleep.Annotations[api.AnnotationIdleTimeout], "2s")
		w.settle()
		w.equal("woke unasked", w.exists("Pod", "job"), false)

		w.patch("Sandbox", "job", "metadata: {annotations: {"+api.AnnotationActiveUntil+": "+in(time.Hour)+"}}")
		w.equal("Asleep", meta.FindStatusCondition(w.served("job").Status.Conditions, api.ConditionAsleep), (*metav1.Condition)(nil))
		w.equal("the same pod", await[corev1.Pod](w, "job").UID == pod.UID, false)
	})
}

func TestAPolicysLifetimeEndsASleepingClaim(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("idleTimeout: 2s, maxLifetime: 1h, suspendMode: Volumes"))
	w.template(plainPod)
	w.coldClaim("job")
	w.claimIs("job", "Ready=False/Asleep")
	w.patch("SandboxPolicy", "default", spec("maxLifetime: 1s"))
	w.gone("Sandbox", "job")
	w.settle()
	w.says(w.claimIs("job", "Ready=False/ClaimExpired").Status.Conditions, api.ConditionReady, "maxLifetime")
	w.equal("the sandbox came back", w.exists("Sandbox", "job"), false)
}

func TestTimersSkipSparesAndBareSandboxesThatNameNoPolicy(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("idleTimeout: 2s, maxLifetime: 1s"))
	w.create("SandboxPolicy", "sleepy", spec("idleTimeout: 2s, suspendMode: Volumes"))
	w.create("SandboxTemplate", "base", underPolicy("sleepy")+spec(plainPod))
	w.pool(1)
	w.sandbox("bare", plainPod)
	before := append(w.warm(1), *w.sandboxIs("bare", "Ready=True"))

	// These are younger, so the others' time has passed once theirs has.
	w.create("Sandbox", "idle", underPolicy("sleepy")+spec(plainPod))
	w.create("Sandbox", "old", underPolicy("default")+spec(plainPod))
	w.sandboxIs("idle", "Ready=False/Asleep")
	w.sandboxIs("old", "Ready=False/SandboxExpired")
	w.settle()
	for _, was := range before {
		is := w.sandboxIs(was.Name)
		w.equal(was.Name+" is Ready", has(is.Status.Conditions, "Ready=True"), true)
		w.equal(was.Name+"'s timeout", is.Annotations[api.AnnotationIdleTimeout], "")
	}
}

func TestAFailedSaveKeepsThePod(t *testing.T) {
	w := exclusive(t)
	node := w.node()
	node.Labels = map[string]string{api.LabelMemorySleep: "true"}
	w.must(admin.Update(ctx, node))
	w.start(faults{}, "--file-sleep", "--memory-sleep")
	w.sandbox("box", `podTemplate: {spec: {nodeSelector: {node: `+node.Name+`}, containers: [{name: main, image: "app:1"}]}}`)
	w.sandboxIs("box", "Ready=True")
	w.report("box", "containerStatuses: [{name: main, started: true, ready: true, state: {running: {}}}]")
	pod := await[corev1.Pod](w, "box")
	w.settle()

	w.create("SandboxPolicy", "sleepy", spec("idleTimeout: 2s"))
	w.patch("Sandbox", "box", underPolicy("sleepy"))
	request := w.snapshotIs(snapshot.SleepName(w.sandboxIs("box")), "Ready=Unknown/Saving")
	meta.SetStatusCondition(&request.Status.Conditions, metav1.Condition{
		Type: api.ConditionReady, Status: metav1.ConditionFalse, Reason: api.ReasonSaveFailed, Message: "The disk is full.",
	})
	w.must(admin.Status().Update(ctx, request))
	w.says(w.sandboxIs("box", "MemoryKept=False/SaveFailed").Status.Conditions, api.ConditionMemoryKept, "The disk is full.")
	w.warned("box", api.ReasonSaveFailed)
	w.settle()
	w.equal("pod deletions", w.writes("DELETE", "/pods/"), []string{})
	w.equal("saves asked for", len(w.writes("POST", "/sandboxsnapshots")), 1)
	w.equal("the pod", await[corev1.Pod](w, "box").UID, pod.UID)
	w.sandboxIs("box", "Ready=True")
}

func TestASnapshotOfASandboxWithAPersistentVolumeIsRefused(t *testing.T) {
	w := shared(t)
	w.sandbox("templated", plainPod, volume)
	w.sandbox("mounted", `podTemplate: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers: [{name: main, image: "app:1"}]}}`)
	for _, name := range []string{"templated", "mounted"} {
		w.must(admin.Create(ctx, &v1alpha1.SandboxSnapshot{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}, Spec: v1alpha1.SandboxSnapshotSpec{SandboxName: name},
		}))
		w.says(w.snapshotIs(name, "Ready=False/Refused").Status.Conditions, api.ConditionReady, "can write to a PersistentVolumeClaim")
	}
}

// A Sandbox can turn Ready from a live read of its pod, while the cache still shows that pod on no node.
func TestASnapshotWaitsForTheCacheToShowItsPodsNode(t *testing.T) {
	const lag = 4 * time.Second
	w := exclusive(t)
	w.start(faults{lag: lag, lagging: "/pods"}, "--file-sleep")
	node := w.node()
	w.advertise(node.Name)
	w.create("Sandbox", "box", "metadata: {annotations: {"+api.AnnotationGuest+": inject}}, "+
		spec(`podTemplate: {spec: {nodeSelector: {node: `+node.Name+`}, containers: [{name: main, image: "`+manual+`"}]}}`))
	await[corev1.Pod](w, "box")
	time.Sleep(lag / 2)
	w.runPod("box")
	w.poke("Sandbox", "box")
	w.sandboxIs("box", "Ready=True")
	time.Sleep(lag / 2)
	w.create("SandboxSnapshot", "early", spec("sandboxName: box"))
	w.equal("the node that is asked", w.snapshotIs("early", "Ready=Unknown/Saving").Status.Origin.NodeName, node.Name)
}
