// Package sandboxstate sums up a claim's or a Sandbox's conditions in one word.
package sandboxstate

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
)

// The states, as metrics and lists name them.
const (
	Ready       = "ready"
	Starting    = "starting"
	Stuck       = "stuck"
	Asleep      = "asleep"
	Suspended   = "suspended"
	Quarantined = "quarantined"
	Ended       = "ended"
)

// All lists the states.
var All = []string{Ready, Starting, Stuck, Asleep, Suspended, Quarantined, Ended}

// Condition returns an empty condition if there is none of that type.
func Condition(conditions []metav1.Condition, kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(conditions, kind), metav1.Condition{})
}

// Of returns one of All.
func Of(conditions []metav1.Condition) string {
	readiness, phase := Condition(conditions, api.ConditionReady), api.PhaseOf(conditions)
	switch {
	case readiness.Status == metav1.ConditionTrue:
		return Ready
	case readiness.Reason == api.ReasonClaimExpired || readiness.Reason == api.ReasonSandboxMissing:
		return Ended // Such a claim has no sandbox, so any phase that it still shows is out of date.
	case phase == api.PhaseQuarantined:
		return Quarantined
	case meta.IsStatusConditionTrue(conditions, api.ConditionStuck):
		return Stuck
	}
	switch phase {
	case api.PhaseFallingAsleep, api.PhaseAsleep:
		return Asleep
	case api.PhaseSuspending, api.PhaseSuspended:
		return Suspended
	case api.PhaseFinished, api.PhaseExpired:
		return Ended
	default:
		return Starting
	}
}
