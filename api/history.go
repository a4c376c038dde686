package api

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionPhaseHistory holds a Sandbox's latest PhaseChanges as JSON in its message, and is always True. It is absent
// if the sandbox has done nothing but start and run. Claims do not mirror it.
const ConditionPhaseHistory = "PhaseHistory"

// ReasonRecorded is the reason of PhaseHistory.
const ReasonRecorded = "Recorded"

// PhaseChange records when a sandbox entered a phase.
type PhaseChange struct {
	Phase Phase     `json:"phase"`
	Time  time.Time `json:"time"`
	// Node is the name of the sandbox's node. It is set only for PhaseRunning.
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

// ConditionServed says how a claim first became Ready. It is always True and is set once. Its message is how long the
// claim waited, formatted as a Go duration.
const ConditionServed = "Served"

// The reasons of Served.
const (
	// ReasonWarm means that the claim got a pool's spare.
	ReasonWarm = "Warm"
	// ReasonCold means that a sandbox was made for the claim.
	ReasonCold = "Cold"
)

// ServedOf returns whether a claim got a warm sandbox, and how long it waited. ok is false if the claim has never been
// Ready, or was served by an earlier release that did not record this.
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

// These keys record which sandbox a fork came from. They are set on the fork's Sandbox, but not on its pod.
const (
	// AnnotationForkedFrom is the name of the Sandbox that the fork's snapshot was taken of.
	AnnotationForkedFrom = PaddockPrefix + "forked-from"
	// LabelForkedFromUID is that Sandbox's UID. Selecting by UID excludes the forks of another Sandbox that had the
	// same name.
	LabelForkedFromUID = PaddockPrefix + "forked-from-uid"
)
