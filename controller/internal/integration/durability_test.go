package integration

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// keeping returns a world with the claim "job", whose files can be saved, and its node. The test plays the node's agent.
func keeping(t *testing.T) (*world, *corev1.Node) {
	w := exclusive(t)
	node := w.node()
	w.start(faults{}, "--file-sleep")
	w.guestTemplate(node)
	w.coldClaim("job")
	w.served("job")
	await(w, "job", func(p *corev1.Pod) bool { return p.Annotations[api.AnnotationSafeToEvict] == "false" })
	return w, node
}

func (w *world) guestTemplate(node *corev1.Node) {
	w.create("SandboxTemplate", "base", "metadata: {annotations: {"+api.AnnotationGuest+": inject}}, "+
		spec(`podTemplate: {spec: {nodeSelector: {node: `+node.Name+`}, containers: [{name: main, image: "app:1"}]}}`))
}

func (w *world) editSnapshot(edit func(*v1alpha1.SandboxSnapshotStatus), wanted ...string) {
	w.Helper()
	w.eventually(func() error {
		saved := w.snapshotIs(snapshot.SleepName(w.sandboxIs("job")), wanted...)
		edit(&saved.Status)
		return admin.Status().Update(ctx, saved)
	})
}

func (w *world) answerSave(message string) {
	w.Helper()
	w.editSnapshot(func(status *v1alpha1.SandboxSnapshotStatus) {
		status.Image = "app@sha256:0123"
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionTrue, Reason: api.ReasonSaved, Message: message})
	}, "Ready=Unknown/Saving")
}

func (w *world) answerRestore() *corev1.Pod { return w.answerRestoreOf("job") }

func (w *world) answerRestoreOf(name string) *corev1.Pod {
	w.Helper()
	pod := await(w, name, func(p *corev1.Pod) bool { return podspec.RestoresFrom(p) != "" && p.Status.Phase == corev1.PodRunning })
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":"True"}]}}`, sleepwire.ConditionRestored)
	w.must(admin.Status().Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, patch)))
	return pod
}

func (w *world) advertise(node string) *coordinationv1.Lease {
	public, _, err := ed25519.GenerateKey(nil)
	w.must(err)
	advert, err := json.Marshal(sleepwire.Advert{WaitingPods: true, Address: "127.0.0.1", PublicKey: public})
	w.must(err)
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &node}, ObjectMeta: metav1.ObjectMeta{
		Namespace: release, Name: sleepwire.AdvertName(node),
		Labels: map[string]string{sleepwire.LabelNode: sleepwire.NodeLabel(node)}, Annotations: map[string]string{sleepwire.AnnotationAdvert: string(advert)},
	}}
	w.must(admin.Create(ctx, lease))
	w.Cleanup(func() { w.must(admin.Delete(ctx, lease)) })
	return lease
}

func (w *world) nodeIsSpared(node *corev1.Node, want bool) {
	w.Helper()
	w.eventually(func() error {
		var now corev1.Node
		w.must(admin.Get(ctx, client.ObjectKeyFromObject(node), &now))
		spared := now.Annotations[api.AnnotationScaleDownDisabled] == "true" && now.Annotations[api.AnnotationDoNotDisrupt] == "true"
		return unless(spared == want, "the node's annotations are %v", now.Annotations)
	})
}

func TestAnIdleSandboxSleepsOnlyOnceNoProcessWouldDieAndWakesOnItsImage(t *testing.T) {
	w, node := keeping(t)
	w.controller.activity.Store(&guestwire.Activity{Processes: 1, Commands: []string{"train"}})
	w.create("SandboxPolicy", "default", spec("idleTimeout: 1h"))
	await(w, "job", func(s *agents.Sandbox) bool { return s.Annotations[api.AnnotationIdleTimeout] != "" })
	w.skip(2*time.Hour, "job")
	w.says(w.claimIs("job", "Ready=True", "KeptAwake=True/ProcessesRunning").Status.Conditions, api.ConditionKeptAwake, "train")

	w.controller.activity.Store(&guestwire.Activity{})
	w.skip(time.Hour, "job")
	w.claimIs("job", "Phase=True/FallingAsleep")
	w.equal("pod deletions before the save", w.writes("DELETE", "/pods/"), []string{})
	w.answerSave("")
	w.claimIs("job", "Phase=True/Asleep", "FilesKept=True/Saved", "MemoryKept=False/FilesOnly")
	w.nodeIsSpared(node, true)

	w.patch("Sandbox", "job", "metadata: {annotations: {"+api.AnnotationActiveUntil+": "+in(4*time.Hour)+"}}")
	main := w.answerRestore().Spec.Containers[0]
	w.equal("the image", main.Image, "app@sha256:0123")
	w.equal("the guest waits for its files", slices.Contains(main.Command, "--await-files"), true)
	w.equal("a loss", has(w.claimIs("job", "Ready=True", "FilesKept=True/Restored").Status.Conditions, "Lost=True"), false)
	w.nodeIsSpared(node, false)
}

func TestADrainWaitsUntilTheSnapshotHasLeftTheNode(t *testing.T) {
	w, node := keeping(t)
	other := w.nodeNamed(node.Name + "-other").Name
	lease := w.advertise(other)
	w.eventually(func() error {
		w.must(admin.Get(ctx, client.ObjectKeyFromObject(lease), lease))
		return unless(lease.Annotations[sleepwire.AnnotationCertificate] != "", "the advert has no certificate")
	})
	w.must(admin.Patch(ctx, node, client.RawPatch(types.MergePatchType, w.json(spec("unschedulable: true")))))
	old := await[corev1.Pod](w, "job")
	w.equal("the grace period", *old.Spec.TerminationGracePeriodSeconds, int64(330))
	w.remove("Pod", "job")
	w.answerSave("Saved." + sleepwire.ProcessesWereRunning)
	w.claimIs("job", "Phase=True/Moving", "FilesKept=True/Saved", "Lost=True/MemoryLost")
	w.warned("job", api.ReasonMemoryLost)
	w.settle()
	w.equal("dismissed early", await[corev1.Pod](w, "job").Annotations[sleepwire.AnnotationDismissed], "")

	w.editSnapshot(func(status *v1alpha1.SandboxSnapshotStatus) {
		w.equal("the destination", status.MoveTo, other)
		w.equal("the guest's port", status.Origin.GuestPort, int32(guestwire.Port))
		status.NodeName, status.MoveTo = other, ""
	})
	w.equal("the same pod", w.answerRestore().UID == old.UID, false)
	w.claimIs("job", "Ready=True", "FilesKept=True/Restored")
}

func TestADrainWaitsForASleeperToo(t *testing.T) {
	w, node := keeping(t)
	other := w.nodeNamed(node.Name + "-other").Name
	w.advertise(other)
	w.patch("Sandbox", "job", spec("operatingMode: Suspended"))
	w.answerSave("")
	w.claimIs("job", "Phase=True/Suspended", "FilesKept=True/Saved")
	var pods corev1.PodList
	onNode := func(want int) error {
		w.must(admin.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name}))
		return unless(len(pods.Items) == want, "the node has %d pods, want %d", len(pods.Items), want)
	}
	w.eventually(func() error { return onNode(1) })

	w.must(admin.Patch(ctx, node, client.RawPatch(types.MergePatchType, w.json(spec("unschedulable: true")))))
	w.must(admin.Delete(ctx, &pods.Items[0]))
	w.settle()
	w.must(onNode(1))
	w.editSnapshot(func(status *v1alpha1.SandboxSnapshotStatus) { status.NodeName, status.MoveTo = other, "" })
	w.eventually(func() error { return onNode(0) })
}

func TestASnapshotThatIsStuckOnACordonedNodeSaysWhy(t *testing.T) {
	w, node := keeping(t)
	w.patch("Sandbox", "job", spec("operatingMode: Suspended"))
	w.answerSave("")
	name := snapshot.SleepName(w.sandboxIs("job", "Phase=True/Suspended"))
	w.must(admin.Patch(ctx, node, client.RawPatch(types.MergePatchType, w.json(spec("unschedulable: true")))))
	w.snapshotIs(name, "Moved=False/NoDestination")
	w.warned("job", v1alpha1.ReasonNoDestination)

	other := w.nodeNamed(node.Name + "-other").Name
	w.advertise(other)
	w.snapshotIs(name, "Moved=Unknown/Moving")
	w.skip(3*time.Minute, "job")
	w.poke("SandboxSnapshot", name)
	w.says(w.snapshotIs(name, "Moved=False/MoveStalled").Status.Conditions, v1alpha1.ConditionMoved, other)
	w.warned(name, v1alpha1.ReasonMoveStalled)

	w.editSnapshot(func(status *v1alpha1.SandboxSnapshotStatus) { status.NodeName, status.MoveTo = other, "" })
	await(w, name, func(s *v1alpha1.SandboxSnapshot) bool {
		return meta.FindStatusCondition(s.Status.Conditions, v1alpha1.ConditionMoved) == nil
	})
}

func TestAFolderThatIsDroppedFromASleeperIsTold(t *testing.T) {
	w, _ := keeping(t)
	w.patch("Sandbox", "job", spec("operatingMode: Suspended"))
	w.answerSave("")
	w.claimIs("job", "Phase=True/Suspended", "FilesKept=True/Saved")
	w.patch("Sandbox", "job", spec(`operatingMode: Running, podTemplate: {spec: {containers: [{name: main, image: "app:1", workingDir: /other}]}}`))
	w.answerRestore()
	w.says(w.claimIs("job", "Ready=True", "Lost=True/FilesLost").Status.Conditions, api.ConditionLost, "/workspace")
	w.warned("job", api.ReasonFilesLost)
}

func TestEachCrashAndAVanishedPodAreTold(t *testing.T) {
	w, node := keeping(t)
	var told time.Time
	for crash := range 2 {
		w.report("job", fmt.Sprintf(`containerStatuses: [{name: main, restartCount: %d, state: {running: {}},
			lastState: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: "2030-01-01T00:00:0%[1]dZ"}}}]`, crash+1))
		w.eventually(func() error {
			conditions := w.claimIs("job", "Ready=True", "Lost=True/MemoryLost", "FilesKept=True").Status.Conditions
			w.says(conditions, api.ConditionLost, "out of memory")
			before := told
			told = meta.FindStatusCondition(conditions, api.ConditionLost).LastTransitionTime.Time
			return unless(told.After(before), "the loss has the time of the last one")
		})
	}
	w.must(admin.Delete(ctx, node))
	w.must(admin.Delete(ctx, await[corev1.Pod](w, "job"), client.GracePeriodSeconds(0)))
	w.claimIs("job", "Ready=True", "Lost=True/FilesLost")
	w.warned("job", api.ReasonFilesLost)
}

func TestAClaimWhoseClientIsAwaySleepsAndGoesOnlyAfterAWeek(t *testing.T) {
	w, _ := keeping(t)
	w.patch("SandboxClaim", "job", "metadata: {annotations: {"+api.AnnotationLeaseUntil+": "+in(5*time.Minute)+"}}")
	w.skip(10*time.Minute, "job")
	await(w, "job", func(s *agents.Sandbox) bool { return s.Annotations[api.AnnotationIdleTimeout] != "" })
	w.skip(2*time.Minute, "job")
	w.answerSave("")
	w.skip(6*24*time.Hour, "job")
	w.settle()
	w.claimIs("job", "Phase=True/Asleep", "FilesKept=True/Saved")
	w.skip(25*time.Hour, "job")
	w.gone("SandboxClaim", "job")
}

func TestSparesThatCannotBeSavedOrAreOnACordonedNodeAreReplaced(t *testing.T) {
	w := exclusive(t)
	node := w.node()
	w.start(faults{})
	w.guestTemplate(node)
	w.pool(1)
	unsavable := w.warm(1)[0].Name
	w.restart(faults{}, "--file-sleep")
	w.gone("Sandbox", unsavable)
	savable := w.members(1, "Ready=True", "Savable=True/Files")[0].Name
	w.must(admin.Patch(ctx, node, client.RawPatch(types.MergePatchType, w.json(spec("unschedulable: true")))))
	w.gone("Sandbox", savable)
	w.remove("SandboxWarmPool", "pool") // This kubelet would put each replacement on the same node.
}

func TestAClaimKeepsThePolicyThatItBoundWith(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("maxLifetime: 1s"))
	w.create("SandboxPolicy", "lasting", spec("idleTimeout: 1h"))
	w.create("SandboxTemplate", "base", underPolicy("lasting")+spec(plainPod))
	w.coldClaim("job")
	w.served("job")
	w.settle()
	w.remove("SandboxTemplate", "base")
	w.poke("SandboxClaim", "job")
	w.settle()
	w.equal("the idle timeout", w.served("job").Annotations[api.AnnotationIdleTimeout], "1h0m0s")
}

func TestAnIdleSandboxThatCannotBeSavedStaysAwakeAndSaysWhy(t *testing.T) {
	w := shared(t)
	w.create("SandboxPolicy", "default", spec("idleTimeout: 2s"))
	w.template(plainPod)
	w.coldClaim("job")
	w.says(w.claimIs("job", "Ready=True", "KeptAwake=True/Unsavable").Status.Conditions, api.ConditionKeptAwake, "no guest")
	w.equal("pod deletions", w.writes("DELETE", "/pods/"), []string{})
}

func TestTheControllerMayOnlyAnnotateNodesForAutoscalers(t *testing.T) {
	w := shared(t)
	node := w.node()
	controller, err := client.New(asController, client.Options{})
	w.must(err)
	for _, change := range []string{spec("unschedulable: true"), "metadata: {labels: {a: b}}", "metadata: {annotations: {a: b}}"} {
		w.eventually(func() error {
			err := controller.Patch(ctx, node.DeepCopy(), client.RawPatch(types.MergePatchType, w.json(change)), client.DryRunAll)
			return unless(err != nil, "the controller may write %s", change)
		})
	}
}
