// Package state sums up a claim's or a Sandbox's conditions in one word.
package state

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
	readiness := Condition(conditions, api.ConditionReady)
	switch {
	case readiness.Status == metav1.ConditionTrue:
		return Ready
	case readiness.Reason == api.ReasonQuarantined:
		return Quarantined
	case meta.IsStatusConditionTrue(conditions, api.ConditionStuck):
		return Stuck
	}
	switch readiness.Reason {
	case api.ReasonAsleep:
		return Asleep
	case api.ReasonSandboxSuspended:
		return Suspended
	case api.ReasonSandboxExpired, api.ReasonClaimExpired, api.ReasonPodSucceeded, api.ReasonPodFailed, api.ReasonSandboxMissing:
		return Ended
	default:
		return Starting
	}
}
