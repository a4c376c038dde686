package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Resume starts a sandbox that is suspended or asleep. It waits until the sandbox
// is ready, for three minutes if ctx has no deadline. A loss is a result here, not an
// error, and the handle's next call still reports it as a *LostError.
func (s *Sandbox) Resume(ctx context.Context) (Memory, error) {
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	memory, err := s.resume(ctx)
	if err != nil {
		return Memory{}, fmt.Errorf("resume sandbox %s: %w", s.displayName(), err)
	}
	return memory, nil
}

func (s *Sandbox) resume(ctx context.Context) (Memory, error) {
	before, err := s.object(ctx)
	if err != nil {
		return Memory{}, err
	}
	if before.Spec.OperatingMode == agents.ModeSuspended {
		if err := s.patchSpec(ctx, before, fmt.Sprintf(`{"operatingMode":%q}`, agents.ModeRunning)); err != nil {
			return Memory{}, fmt.Errorf("it was suspended by its operatingMode, and changing that takes patch on sandboxes: %w", err)
		}
	}
	if replicas := before.Spec.Replicas; replicas != nil && *replicas == 0 {
		if err := s.scale(ctx, before, 1); err != nil {
			return Memory{}, err
		}
	}
	after, err := s.untilRunning(ctx)
	if err != nil {
		return Memory{}, err
	}
	return resumedMemory(before, after, s.losses.latest()), nil
}

// resumedMemory says what a sandbox that runs again has kept. known is the latest loss that the caller knows of.
func resumedMemory(before, after *agents.Sandbox, known routerwire.Loss) Memory {
	conditions := after.Status.Conditions
	kept := sandboxstate.Condition(conditions, api.ConditionMemoryKept)
	memory := memoryOf(conditions)
	ranAllAlong := !before.Spec.Suspended() && api.PhaseOf(before.Status.Conditions) == api.PhaseRunning
	if ranAllAlong && kept.Reason == "" {
		memory = Memory{Kept: true, FilesKept: true}
	} else if memory.Reason == api.ReasonSaveFailed { // A failed save leaves the pod running.
		memory.Kept, memory.FilesKept = true, true
	}
	// A loss counts until the caller knows of it and the sandbox has been restored since.
	loss := routerwire.LossOf(conditions)
	// If only the processes from `kubectl exec` ended, the MemoryKept condition already says so.
	if !loss.Time.IsZero() && loss.Message != api.MessageExecsEnded && (loss.Time.After(known.Time) || !loss.Time.Before(kept.LastTransitionTime.Time)) {
		return Memory{FilesKept: memory.FilesKept && !loss.Files, Reason: loss.Reason(), Message: loss.Message}
	}
	return memory
}

// untilRunning wakes the sandbox if it sleeps, and returns it once it is ready and its memory's fate is known.
func (s *Sandbox) untilRunning(ctx context.Context) (last *agents.Sandbox, err error) {
	var wait readyWait
	err = s.follow(ctx, func(sandbox *agents.Sandbox) (bool, error) {
		last = sandbox
		if sandbox.Spec.Suspended() {
			return false, errSuspended
		}
		if currentCondition(sandbox, api.ConditionReady) == nil {
			return false, nil
		}
		conditions := sandbox.Status.Conditions
		ready, err := wait.observe(conditions)
		if phase := api.PhaseOf(conditions); err == nil && (phase == api.PhaseFallingAsleep || phase == api.PhaseAsleep) {
			return false, s.wake(ctx)
		}
		return ready && !isRestoring(conditions), err
	})
	return last, wait.status.explain(err)
}

var errSuspended = errors.New("it is suspended; resume it first")

// wake sends a request, which also restarts the idle timer. What the sandbox answers doesn't matter.
func (s *Sandbox) wake(ctx context.Context) error {
	// The router's watch may not show the resume yet, so any refusal is retried.
	err := retry(ctx, func(error) bool { return true }, func() error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, routerconn.BaseURL+"/", nil)
		if err != nil {
			return err
		}
		req.Header = s.active().ignoringLosses().header(ctx)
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
