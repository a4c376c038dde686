package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Suspend saves the sandbox and stops it until Resume; requests don't wake it. If that would lose
// files or running processes, it changes nothing and returns a *LossyError. It waits until
// the pod has gone, for three minutes if ctx has no deadline. If ctx ends first,
// the suspension carries on. If the save fails, Suspend takes its
// request back, so that the sandbox serves again, and returns a *SaveError.
func (s *Sandbox) Suspend(ctx context.Context) (Memory, error) {
	return s.suspendWith(ctx, s.suspendLosslessly)
}

// SuspendAndDiscard is Suspend for a caller who accepts a loss: it saves what can be saved, and stops the sandbox
// either way. To stop one whose save fails takes patch on its claim or, if it has none, on the Sandbox.
func (s *Sandbox) SuspendAndDiscard(ctx context.Context) (Memory, error) {
	return s.suspendWith(ctx, s.suspendDiscarding)
}

func (s *Sandbox) suspendWith(ctx context.Context, suspend func(context.Context, *agents.Sandbox) (Memory, error)) (Memory, error) {
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	var memory Memory
	before, err := s.object(ctx)
	if err == nil {
		err = s.losses.report(routerwire.LossOf(before.Status.Conditions))
	}
	if err == nil {
		memory, err = suspend(ctx, before)
	}
	if err != nil {
		return Memory{}, fmt.Errorf("suspend sandbox %s: %w", s.displayName(), err)
	}
	return memory, nil
}

func (s *Sandbox) suspendLosslessly(ctx context.Context, before *agents.Sandbox) (Memory, error) {
	if !before.Spec.Suspended() {
		if err := s.checkLossless(ctx, before); err != nil {
			return Memory{}, err
		}
	}
	return s.suspendUnlessSaveFails(ctx, before)
}

func (s *Sandbox) suspendUnlessSaveFails(ctx context.Context, before *agents.Sandbox) (Memory, error) {
	ours := !before.Spec.Suspended()
	if ours {
		if err := s.scale(ctx, before, 0); err != nil {
			return Memory{}, err
		}
	}
	memory, err := s.untilSuspended(ctx, saveFailure)
	if _, failed := errors.AsType[*SaveError](err); !failed {
		return memory, err
	}
	if ours {
		return Memory{}, errors.Join(err, s.withdrawSuspension(ctx, before))
	}
	return Memory{}, errors.Join(err, errors.New("an earlier request to suspend it stands, so it serves nothing until it is resumed"))
}

// suspendDiscarding names the suspension in api.AnnotationDiscard, by the generation that the Sandbox will have.
func (s *Sandbox) suspendDiscarding(ctx context.Context, before *agents.Sandbox) (Memory, error) {
	var allowed int64
	allow := func(generation int64) error {
		if generation == allowed {
			return nil
		}
		allowed = generation
		return s.annotate(ctx, api.AnnotationDiscard, new(strconv.FormatInt(generation, 10)))
	}
	generation := before.Generation
	if !before.Spec.Suspended() {
		generation++
	}
	if denied := allow(generation); apierrors.IsForbidden(denied) {
		// Only a failed save needs the annotation, so the suspension may well succeed without it.
		memory, err := s.suspendUnlessSaveFails(ctx, before)
		if _, failed := errors.AsType[*SaveError](err); failed {
			err = errors.Join(err, fmt.Errorf("discard what cannot be saved: %w", denied))
		}
		return memory, err
	} else if denied != nil {
		return Memory{}, denied
	}
	if !before.Spec.Suspended() {
		if err := s.scale(ctx, before, 0); err != nil {
			// Left in place, the annotation would let someone else's suspension lose work.
			cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), liftTimeout)
			defer cancel()
			_ = s.annotate(cleanup, api.AnnotationDiscard, nil) // The first error is the one that explains.
			return Memory{}, err
		}
	}
	// SaveFailed does not end this wait, since the controller may see the annotation after the suspension.
	return s.untilSuspended(ctx, func(now *agents.Sandbox) error { return allow(now.Generation) })
}

// untilSuspended shows check each state in which the pod is still there, and gives up if check fails.
func (s *Sandbox) untilSuspended(ctx context.Context, check func(*agents.Sandbox) error) (memory Memory, err error) {
	var status ClaimStatus
	err = s.follow(ctx, func(sandbox *agents.Sandbox) (bool, error) {
		if !sandbox.Spec.Suspended() {
			return false, errors.New("someone resumed it meanwhile")
		}
		suspended := currentCondition(sandbox, api.ConditionSuspended)
		if suspended == nil {
			return false, nil
		}
		if suspended.Status == metav1.ConditionTrue {
			memory = memoryOf(sandbox.Status.Conditions)
			return true, nil
		}
		if err := check(sandbox); err != nil {
			status = ClaimStatus{}
			return false, err
		}
		status = ClaimStatus{Reason: suspended.Reason, Message: suspended.Message}
		return false, nil
	})
	return memory, status.explain(err)
}

// saveFailure passes over an earlier attempt's failure, which keeps that attempt's generation.
func saveFailure(sandbox *agents.Sandbox) error {
	if kept := currentCondition(sandbox, api.ConditionMemoryKept); kept != nil && kept.Reason == api.ReasonSaveFailed {
		return &SaveError{Reason: kept.Reason, Message: kept.Message}
	}
	return nil
}

func (s *Sandbox) withdrawSuspension(ctx context.Context, sandbox *agents.Sandbox) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	defer cancel()
	err := s.scale(ctx, sandbox, 1)
	if err == nil {
		_, err = s.untilRunning(ctx)
	}
	if err != nil {
		return fmt.Errorf("put it back in service (try `paddock resume -n %s %s`): %w", s.namespace, s.displayName(), err)
	}
	return nil
}
