package e2b

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

// startError is a permanent failure to start: waiting longer will not help.
type startError struct{ error }

func (e startError) Unwrap() error { return e.error }

// hopelessReasons are the reasons in a claim's Ready or Stuck condition that will not clear without someone's action.
var hopelessReasons = []string{
	api.ReasonTemplateNotFound, api.ReasonInvalidConfiguration, api.ReasonSnapshotUnavailable, api.ReasonRefused,
	api.ReasonRuntimeClassMissing, api.ReasonClaimExpired, api.ReasonPodFailed, api.ReasonPodSucceeded, api.ReasonQuarantined,
}

// retriedReasons are the reasons in a claim's Stuck condition that may clear when the kubelet tries again.
var retriedReasons = []string{api.ReasonImageUnavailable, api.ReasonStartFailed, api.ReasonFenceCheckFailed}

// retryTime is how long a create waits for one of retriedReasons to clear. E2B's SDKs give up after 60 seconds by
// default, so the caller would never see a cause that was sent later than that.
const retryTime = 50 * time.Second

// awaitStart waits until a claim's sandbox is ready, or returns why it is not.
func (w *claimWatch) awaitStart(ctx context.Context, claim *extensions.SandboxClaim) (*extensions.SandboxClaim, error) {
	retrying, cancel := context.WithTimeout(ctx, retryTime)
	defer cancel()
	claim, err := w.await(retrying, claim, hasStarted)
	if errors.Is(err, context.DeadlineExceeded) {
		claim, err = w.await(ctx, claim, func(claim *extensions.SandboxClaim) (bool, error) {
			stuck := sandboxstate.Condition(claim.Status.Conditions, api.ConditionStuck)
			if slices.Contains(retriedReasons, stuck.Reason) {
				return false, cannotStart(stuck)
			}
			return hasStarted(claim)
		})
	}
	if errors.Is(err, context.DeadlineExceeded) {
		ready := sandboxstate.Condition(claim.Status.Conditions, api.ConditionReady)
		err = startError{refusal(http.StatusInternalServerError, "the sandbox did not start within %v: %s", patience, ready.Message)}
	}
	return claim, err
}

func cannotStart(cause metav1.Condition) error {
	return startError{refusal(http.StatusInternalServerError, "the sandbox cannot start (%s): %s", cause.Reason, cause.Message)}
}

func hasStarted(claim *extensions.SandboxClaim) (bool, error) {
	conditions := claim.Status.Conditions
	ready, stuck := sandboxstate.Condition(conditions, api.ConditionReady), sandboxstate.Condition(conditions, api.ConditionStuck)
	// A fork keeps trying for a snapshot that is on its way from another node.
	waking := api.PhaseOf(conditions) == api.PhaseWaking
	for _, condition := range []metav1.Condition{stuck, ready} {
		if slices.Contains(hopelessReasons, condition.Reason) && (!waking || condition.Reason != api.ReasonSnapshotUnavailable) {
			return false, cannotStart(condition)
		}
	}
	files := sandboxstate.Condition(conditions, api.ConditionFilesKept)
	switch {
	case ready.Reason == api.ReasonNetworkRefused:
		return false, startError{refusal(http.StatusForbidden, "%s", ready.Message)}
	case ready.Reason == api.ReasonVolumeRefused:
		return false, startError{badRequest("%s", ready.Message)}
	case stuck.Reason == api.ReasonQuotaExceeded:
		return false, startError{refusal(http.StatusTooManyRequests, "the namespace is at its quota: %s", stuck.Message)}
	case claim.Annotations[api.AnnotationSnapshot] != "" && files.Reason == api.ReasonFilesLost:
		return false, startError{refusal(http.StatusInternalServerError, "the snapshot could not be restored: %s", files.Message)}
	case api.PhaseOf(conditions) == api.PhaseAsleep: // It has been handed over before, and any request wakes it.
		return true, nil
	default:
		return meta.IsStatusConditionTrue(conditions, api.ConditionReady) && claim.Status.Sandbox.Name != "" &&
			files.Reason != api.ReasonRestoring, nil
	}
}
