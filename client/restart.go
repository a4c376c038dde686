package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	restartPause = 250 * time.Millisecond
	// statusLag is how long a sandbox may still be reported as ready after its guest has died.
	statusLag = 20 * time.Second
)

// acrossRestart repeats an attempt to start a command for as long as the sandbox is on its way back. The router holds
// requests for a sandbox that is known to be waking, but refuses them before a crash is noticed and while it is unready.
func (s *Sandbox) acrossRestart(ctx context.Context, progress func(ClaimStatus), attempt func() (repeatable bool, err error)) error {
	var shown ClaimStatus
	var firstFailure time.Time
	for {
		repeatable, err := attempt()
		if !repeatable || !isGuestAway(err) {
			return err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		sandbox, readErr := s.object(ctx)
		if readErr != nil || !isComingBack(sandbox, time.Since(firstFailure)) {
			return errors.Join(err, ctx.Err())
		}
		if status := restartStatus(sandbox); status != shown && progress != nil {
			shown = status
			progress(status)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(restartPause):
		}
	}
}

func isGuestAway(err error) bool {
	refused, answered := errors.AsType[*RequestError](err)
	if !answered {
		return false
	}
	code := routerwire.Code(refused.Reason)
	return code == routerwire.CodeNotReady || code == routerwire.CodeUnreachable || code == routerwire.CodeConnectionLost
}

func isComingBack(sandbox *agents.Sandbox, waited time.Duration) bool {
	if waited > defaultWait || sandbox.Annotations[api.AnnotationGuest] != api.GuestInject {
		return false
	}
	conditions := sandbox.Status.Conditions
	switch api.PhaseOf(conditions) {
	case api.PhaseRunning:
		return waited < statusLag
	case "", api.PhaseStarting:
		return !meta.IsStatusConditionTrue(conditions, api.ConditionStuck)
	default:
		// A crashed container counts as stuck until the kubelet restarts it. If the phase is final, the router says so next.
		return true
	}
}

func restartStatus(sandbox *agents.Sandbox) ClaimStatus {
	if meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionReady) {
		return ClaimStatus{Reason: string(routerwire.CodeUnreachable), Message: "its guest does not answer, and may be restarting"}
	}
	ready := sandboxstate.Condition(sandbox.Status.Conditions, api.ConditionReady)
	return ClaimStatus{Reason: ready.Reason, Message: ready.Message}
}
