package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// ClaimStatus says why a claim or a fork is not ready.
type ClaimStatus struct {
	// Reason is that of the claim's Ready condition; package api lists them.
	Reason  string
	Message string
}

// finalPhases are those that waiting won't change.
var finalPhases = []api.Phase{api.PhaseFinished, api.PhaseExpired, api.PhaseQuarantined}

// finalReasons are the other failures that waiting won't mend. They have no phase, mostly because no sandbox was made.
var finalReasons = []string{
	api.ReasonTemplateNotFound, api.ReasonWarmPoolNotFound, api.ReasonInvalidMetadata,
	api.ReasonEnvVarsInjectionRejected, api.ReasonVolumeClaimTemplatesError, api.ReasonInvalidConfiguration,
	api.ReasonClaimExpired, api.ReasonSnapshotUnavailable, api.ReasonNetworkRefused, api.ReasonVolumeRefused,
}

var errFinalStatus = errors.New("the status is final")

// readyWait decides from a claim's or a Sandbox's conditions whether to keep waiting. It keeps the last status for errors.
type readyWait struct {
	progress func(ClaimStatus)
	status   ClaimStatus
}

func (w *readyWait) observe(conditions []metav1.Condition) (ready bool, err error) {
	condition := meta.FindStatusCondition(conditions, api.ConditionReady)
	if condition == nil || condition.Status == metav1.ConditionTrue {
		return condition != nil, nil
	}
	now := ClaimStatus{Reason: condition.Reason, Message: condition.Message}
	if stuck := meta.FindStatusCondition(conditions, api.ConditionStuck); stuck != nil {
		// A sandbox that is waking keeps trying for its snapshot, which may only be slow to come.
		if stuck.Reason == api.ReasonSnapshotUnavailable && api.PhaseOf(conditions) != api.PhaseWaking {
			now = ClaimStatus{Reason: stuck.Reason, Message: stuck.Message}
		} else if !strings.Contains(now.Message, stuck.Message) {
			now.Message = strings.TrimPrefix(now.Message+"; "+stuck.Message, "; ")
		}
	}
	if now != w.status && w.progress != nil {
		w.progress(now)
	}
	w.status = now
	if slices.Contains(finalPhases, api.PhaseOf(conditions)) || slices.Contains(finalReasons, now.Reason) {
		return false, errFinalStatus
	}
	return false, nil
}

// explain adds the last status to the error that ended a wait.
func (s ClaimStatus) explain(err error) error {
	switch {
	case err == nil || s.Reason == "":
		return err
	case errors.Is(err, errFinalStatus):
		return fmt.Errorf("%s: %s", s.Reason, s.Message)
	default:
		return fmt.Errorf("%w; its last status was %s: %s", err, s.Reason, s.Message)
	}
}
