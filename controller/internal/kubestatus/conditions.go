package kubestatus

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// maxMessage is the limit of an Event's note, which repeats a condition's message.
const maxMessage = 1024

// Conditions edits one object's conditions.
type Conditions struct {
	List       *[]metav1.Condition
	Generation int64
	Now        time.Time
}

// Set records a condition. Its transition time moves only when its status does.
func (c Conditions) Set(kind string, status metav1.ConditionStatus, reason, message string) {
	c.SetWhole(kind, status, reason, clip(message))
}

// SetWhole is Set without truncation, for a message that programs parse. The API server accepts up to 32 KiB.
func (c Conditions) SetWhole(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(c.List, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message,
		ObservedGeneration: c.Generation, LastTransitionTime: metav1.NewTime(c.Now),
	})
}

// Restate sets a condition to True and always advances its transition time, so that the time marks the new reason or
// message. The time is stored in whole seconds, so it advances by at least one.
func (c Conditions) Restate(kind, reason, message string) {
	if old := meta.FindStatusCondition(*c.List, kind); old != nil {
		if next := old.LastTransitionTime.Add(time.Second); c.Now.Before(next) {
			c.Now = next
		}
		meta.RemoveStatusCondition(c.List, kind)
	}
	c.Set(kind, metav1.ConditionTrue, reason, message)
}

// NotReady sets Ready to False.
func (c Conditions) NotReady(reason, message string) {
	c.Set(api.ConditionReady, metav1.ConditionFalse, reason, message)
}

// Stuck sets the Stuck condition, or removes it when there is no problem.
func (c Conditions) Stuck(problem *Problem) {
	if problem == nil {
		meta.RemoveStatusCondition(c.List, api.ConditionStuck)
		return
	}
	c.Set(api.ConditionStuck, metav1.ConditionTrue, problem.Reason, problem.Message)
}

// Mirror copies a condition, with its transition time, from another object's.
func (c Conditions) Mirror(kind string, from []metav1.Condition) {
	source := meta.FindStatusCondition(from, kind)
	if source == nil {
		meta.RemoveStatusCondition(c.List, kind)
		return
	}
	copied := *source
	copied.ObservedGeneration = c.Generation
	if i := slices.IndexFunc(*c.List, func(old metav1.Condition) bool { return old.Type == kind }); i >= 0 {
		(*c.List)[i] = copied
		return
	}
	*c.List = append(*c.List, copied)
}

// StuckOn returns the Problem that conditions report, or nil.
func StuckOn(conditions []metav1.Condition) *Problem {
	stuck := meta.FindStatusCondition(conditions, api.ConditionStuck)
	if stuck == nil {
		return nil
	}
	return &Problem{Reason: stuck.Reason, Message: stuck.Message}
}

// clip shortens a message, which may quote a container's own output.
func clip(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage-3] + "..."
	}
	return strings.ToValidUTF8(message, "")
}
