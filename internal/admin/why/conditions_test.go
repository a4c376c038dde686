package why

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

func explain(phase api.Phase, more ...metav1.Condition) Explanation {
	ready := metav1.Condition{Type: api.ConditionReady, Status: "False", Reason: "Any", Message: "set operatingMode"}
	if phase == api.PhaseRunning {
		ready.Status = "True"
	}
	claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "box"}}
	return FromConditions("SandboxClaim", claim, append(more, ready, holding(api.ConditionPhase, string(phase), "")))
}

func holding(kind, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: "True", Reason: reason, Message: message, LastTransitionTime: metav1.Now()}
}

func TestOnlyASandboxThatNeverRanIsToBeRemoved(t *testing.T) {
	for reason, fix := range stuckFixes {
		stuck := holding(api.ConditionStuck, reason, "cause")
		keeping := strings.ReplaceAll(fix.keeping, namespaceMark, "team")
		for _, phase := range []api.Phase{api.PhaseWaking, api.PhaseUnready, api.PhaseMoving} {
			if got := explain(phase, stuck).Fix; strings.Contains(got, "paddock rm") || !strings.HasPrefix(got, keeping) {
				t.Errorf("%s while %s: %q", reason, phase, got)
			}
		}
		if got := explain(api.PhaseStarting, stuck).Fix; fix.replacing != "" && !strings.Contains(got, "`paddock rm box -n team`") {
			t.Errorf("%s while starting: %q", reason, got)
		}
	}
}

func TestACordonIsNamed(t *testing.T) {
	got := explain(api.PhaseWaking, holding(api.ConditionStuck, api.ReasonUnschedulable, "0/1 nodes are available: 1 node(s) were unschedulable."))
	if !strings.Contains(got.Fix, "kubectl uncordon") {
		t.Errorf("got %+v", got)
	}
}

func TestASuspensionIsExplainedInTheCLIsWords(t *testing.T) {
	if got := explain(api.PhaseSuspended); got.Fix != "Run `paddock resume box -n team`." || strings.Contains(got.Cause, "operatingMode") {
		t.Errorf("got %+v", got)
	}
}

func TestAReadySandboxShowsItsLossAndWhyItIsAwake(t *testing.T) {
	const cause = "The sandbox ran out of memory."
	got := explain(api.PhaseRunning,
		holding(api.ConditionLost, api.ReasonMemoryLost, cause), holding(api.ConditionKeptAwake, api.ReasonBusy, "It is computing."),
		metav1.Condition{Type: api.ConditionMemoryKept, Status: "False", Reason: api.ReasonMemoryLost, Message: cause})
	if !strings.HasSuffix(got.Lost, " ago: "+cause) || got.KeptAwake != "It is computing." || len(got.Notes) != 0 || got.Fix != "" {
		t.Errorf("got %+v", got)
	}
}
