package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/routerconn"
	"github.com/paddock-sandbox/paddock/internal/routerwire"
)

// Resume starts a sandbox that is suspended or asleep. It waits until the sandbox
// is ready, for three minutes if ctx has no deadline. Lost memory is a result, not an error.
func (s *Sandbox) Resume(ctx context.Context) (Memory, error) {
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	memory, err := s.resume(ctx)
	if err != nil {
		return Memory{}, fmt.Errorf("resume sandbox %s: %w", s.name, err)
	}
	return memory, nil
}

func (s *Sandbox) resume(ctx context.Context) (Memory, error) {
	before, err := s.client.sandboxes.get(ctx, s.namespace, s.name)
	if err != nil {
		return Memory{}, err
	}
	if before.Spec.OperatingMode == agents.ModeSuspended {
		if err := s.patch(ctx, fmt.Sprintf(`{"spec":{"operatingMode":%q}}`, agents.ModeRunning)); err != nil {
			return Memory{}, fmt.Errorf("it was suspended by its operatingMode, and changing that takes patch on sandboxes: %w", err)
		}
	}
	if replicas := before.Spec.Replicas; replicas != nil && *replicas == 0 {
		if err := s.scale(ctx, 1); err != nil {
			return Memory{}, err
		}
	}
	after, err := s.untilRunning(ctx)
	if err != nil {
		return Memory{}, err
	}
	ranAllAlong := !before.Spec.Suspended() && meta.IsStatusConditionTrue(before.Status.Conditions, api.ConditionReady)
	if ranAllAlong && meta.FindStatusCondition(after.Status.Conditions, api.ConditionMemoryKept) == nil {
		return Memory{Kept: true}, nil
	}
	memory := memoryOf(after.Status.Conditions)
	memory.Kept = memory.Kept || memory.Reason == api.ReasonSaveFailed // A failed save leaves the pod running.
	return memory, nil
}

// untilRunning wakes the sandbox if it sleeps, and returns it once it is ready and its memory's fate is known.
func (s *Sandbox) untilRunning(ctx context.Context) (last *agents.Sandbox, err error) {
	var wait readyWait
	err = s.client.sandboxes.follow(ctx, s.namespace, s.name, "", func(sandbox *agents.Sandbox) (bool, error) {
		last = sandbox
		if sandbox.Spec.Suspended() {
			return false, errSuspended
		}
		if currentCondition(sandbox, api.ConditionReady) == nil {
			return false, nil
		}
		conditions := sandbox.Status.Conditions
		ready, err := wait.observe(conditions)
		if err == nil && meta.IsStatusConditionTrue(conditions, api.ConditionAsleep) {
			return false, s.wake(ctx)
		}
		return ready && !meta.IsStatusConditionPresentAndEqual(conditions, api.ConditionMemoryKept, metav1.ConditionUnknown), err
	})
	return last, wait.status.explain(err)
}

var errSuspended = errors.New("it is suspended; resume it first")

// wake sends a request, which also restarts the idle timer. What the sandbox answers doesn't matter.
func (s *Sandbox) wake(ctx context.Context) error {
	// The router may hear of a resume after we do.
	err := retry(ctx, func(error) bool { return true }, func() error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, routerconn.BaseURL+"/", nil)
		if err != nil {
			return err
		}
		req.Header = s.header(ctx)
		resp, err := s.client.router.Do(req)
		if err != nil {
			return withoutURL(err)
		}
		defer resp.Body.Close()
		switch routerwire.Code(resp.Header.Get(routerwire.HeaderError)) {
		case "", routerwire.CodeUnreachable, routerwire.CodeConnectionLost, routerwire.CodeNotReady, routerwire.CodeTimeout:
			return nil // The wake has begun, and the status will tell the rest.
		default:
			return refusal(resp)
		}
	})
	if err != nil {
		return fmt.Errorf("wake it through the router: %w", err)
	}
	return nil
}
