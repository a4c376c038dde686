package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// historyOf gives each change as its phase, followed by its node if it has one.
func historyOf(sandbox *agents.Sandbox) (changes []string) {
	for _, change := range api.PhaseHistoryOf(sandbox.Status.Conditions) {
		changes = append(changes, strings.TrimSpace(string(change.Phase)+" "+change.Node))
	}
	return changes
}

func (w *world) suspendAndResume(sandbox string) *agents.Sandbox {
	w.Helper()
	w.patch("Sandbox", sandbox, spec("operatingMode: Suspended"))
	w.sandboxIs(sandbox, "Phase=True/Suspended")
	w.patch("Sandbox", sandbox, spec("operatingMode: Running"))
	return w.sandboxIs(sandbox, "Phase=True/Running")
}

func TestTheHistoryHasEachInterruptionAndTheReturnFromIt(t *testing.T) {
	w := shared(t)
	w.template(plainPod)
	w.coldClaim("job")
	w.equal("a history after a plain start", has(w.served("job").Status.Conditions, "PhaseHistory=True"), false)

	w.create("SandboxPolicy", "default", spec("idleTimeout: 2s, suspendMode: Volumes"))
	w.sandboxIs("job", "Phase=True/Asleep")
	w.patch("Sandbox", "job", "metadata: {annotations: {"+api.AnnotationActiveUntil+": "+in(time.Hour)+"}}")
	w.sandboxIs("job", "Phase=True/Running")
	w.equal("the history", historyOf(w.suspendAndResume("job")), []string{"Asleep", "Running node", "Suspended", "Running node"})
	w.equal("the claim has it", has(w.claimIs("job", "Ready=True").Status.Conditions, "PhaseHistory=True"), false)
}

func TestTheHistoryHasTheReturnFromACrash(t *testing.T) {
	w := shared(t)
	w.sandbox("box", plainPod)
	w.sandboxIs("box", "Phase=True/Running")
	w.report("box", "containerStatuses: [{name: main, restartCount: 1, ready: true, state: {running: {}}}]")
	w.equal("the history", historyOf(w.sandboxIs("box", "Lost=True", "Phase=True/Running")), []string{"Running node"})
}

func TestTheHistoryKeepsTheLatestTwentyWhole(t *testing.T) {
	w := shared(t)
	w.sandbox("box", plainPod)
	old := api.PhaseChange{Phase: api.PhaseRunning, Time: time.Now(), Node: strings.Repeat("n", 253)}
	text, _ := json.Marshal(slices.Repeat([]api.PhaseChange{old}, 20))
	w.eventually(func() error {
		box := w.sandboxIs("box", "Phase=True/Running")
		meta.SetStatusCondition(&box.Status.Conditions, metav1.Condition{
			Type: api.ConditionPhaseHistory, Status: metav1.ConditionTrue, Reason: api.ReasonRecorded, Message: string(text),
		})
		return admin.Status().Update(ctx, box)
	})
	want := append(slices.Repeat([]string{"Running " + old.Node}, 18), "Suspended", "Running node")
	w.equal("the history", historyOf(w.suspendAndResume("box")), want)
}

func TestAClaimSaysOnceHowItWasServed(t *testing.T) {
	w := exclusive(t)
	w.start(faults{})
	w.template(plainPod)
	w.pool(1)
	w.warm(1)
	w.claim("warm")
	w.create("SandboxClaim", "cold", spec("sandboxTemplateRef: {name: base}, warmpool: none"))
	for _, name := range []string{"warm", "cold"} {
		warm, _, ok := api.ServedOf(w.claimIs(name, "Ready=True").Status.Conditions)
		w.equal(name+": served, and warm", []bool{ok, warm}, []bool{true, name == "warm"})
	}
	served := func(claim *extensions.SandboxClaim) *metav1.Condition {
		return meta.FindStatusCondition(claim.Status.Conditions, api.ConditionServed)
	}
	servedAfterAStop := func(claim string) *metav1.Condition {
		box := w.served(claim).Name
		w.patch("Sandbox", box, spec("operatingMode: Suspended"))
		w.claimIs(claim, "Phase=True/Suspended")
		w.patch("Sandbox", box, spec("operatingMode: Running"))
		return served(w.claimIs(claim, "Ready=True"))
	}
	first := served(w.claimIs("warm"))
	w.equal("Served after a stop", servedAfterAStop("warm"), first)

	// An earlier release served its claims without the condition.
	w.eventually(func() error {
		claim := w.claimIs("cold")
		meta.RemoveStatusCondition(&claim.Status.Conditions, api.ConditionServed)
		return admin.Status().Update(ctx, claim)
	})
	w.restart(faults{})
	w.equal("Served on an older claim", servedAfterAStop("cold"), (*metav1.Condition)(nil))
}

// forkedFrom checks that a fork names its source, and that its pod does not.
func (w *world) forkedFrom(fork, source *agents.Sandbox, pod *corev1.Pod) {
	w.Helper()
	origin := func(object metav1.Object) []string {
		return []string{object.GetAnnotations()[api.AnnotationForkedFrom], object.GetLabels()[api.LabelForkedFromUID]}
	}
	w.equal("the origin of "+fork.Name, origin(fork), []string{source.Name, string(source.UID)})
	w.equal("the origin of its pod", origin(pod), []string{"", ""})
}
