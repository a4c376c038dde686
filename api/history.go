package api

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionPhaseHistory holds a Sandbox's latest PhaseChanges as JSON in its message, and is always True.
// A sandbox that has only started and run has none. Claims do not mirror it.
const ConditionPhaseHistory = "PhaseHistory"

// ReasonRecorded is the reason of PhaseHistory.
const ReasonRecorded = "Recorded"

// PhaseChange is a sandbox's entry into a phase.
type PhaseChange struct {
	Phase Phase     `json:"phase"`
	Time  time.Time `json:"time"`
	// Node is set for Running.
	Node string `json:"node,omitempty"`
}

// PhaseHistoryOf reads a Sandbox's history, oldest first. It is nil if the condition is absent or unreadable.
func PhaseHistoryOf(conditions []metav1.Condition) []PhaseChange {
	var history []PhaseChange
	condition := meta.FindStatusCondition(conditions, ConditionPhaseHistory)
	if condition == nil || json.Unmarshal([]byte(condition.Message), &history) != nil {
		return nil
	}
	return history
}

// ConditionServed says how a claim first became Ready. It is always True, is set once, and has the wait as its message,
// in the form of a Go duration.
const ConditionServed = "Served"

// The reasons of Served.
const (
	// ReasonWarm means that the claim got a pool's spare.
	ReasonWarm = "Warm"
	// ReasonCold means that a sandbox was made for the claim.
	ReasonCold = "Cold"
)

// ServedOf reads how a claim was served. It is not ok for one that has never been Ready, or was served by an earlier release.
func ServedOf(conditions []metav1.Condition) (warm bool, took time.Duration, ok bool) {
	served := meta.FindStatusCondition(conditions, ConditionServed)
	if served == nil {
		return false, 0, false
	}
	took, err := time.ParseDuration(served.Message)
	if err != nil {
		return false, 0, false
	}
	return served.Reason == ReasonWarm, took, true
}

// A fork's Sandbox says where it came from. Its pod does not.
const (
	// AnnotationForkedFrom is the name of the Sandbox that the fork's snapshot was taken of.
	AnnotationForkedFrom = PaddockPrefix + "forked-from"
	// LabelForkedFromUID is that Sandbox's UID, which selects its forks and not those of another of the same name.
	LabelForkedFromUID = PaddockPrefix + "forked-from-uid"
)
