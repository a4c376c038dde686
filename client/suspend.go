package client

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// Memory says what became of a sandbox's processes, and of its files outside PersistentVolumeClaims.
type Memory struct {
	Kept bool
	// Reason and Message are those of the MemoryKept condition; package api lists
	// the reasons. Both are empty for a sandbox that has never stopped.
	Reason, Message string
}

// Suspend stops the sandbox until Resume; requests don't wake it. It waits until
// the pod has gone, for three minutes if ctx has no deadline. If ctx ends first,
// the suspension carries on. If the memory can't be saved, Suspend takes its
// request back, so that the sandbox serves again, and returns a *SaveError.
func (s *Sandbox) Suspend(ctx context.Context) (Memory, error) {
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	memory, err := s.suspend(ctx)
	if err != nil {
		return Memory{}, fmt.Errorf("suspend sandbox %s: %w", s.name, err)
	}
	return memory, nil
}

func (s *Sandbox) suspend(ctx context.Context) (Memory, error) {
	before, err := s.client.sandboxes.get(ctx, s.namespace, s.name)
	if err != nil {
		return Memory{}, err
	}
	ours := !before.Spec.Suspended()
	if ours {
		if err := s.scale(ctx, 0); err != nil {
			return Memory{}, err
		}
	}
	memory, err := s.untilSuspended(ctx)
	if _, failed := errors.AsType[*SaveError](err); !failed {
		return memory, err
	}
	if ours {
		return Memory{}, errors.Join(err, s.withdrawSuspension(ctx))
	}
	return Memory{}, errors.Join(err, errors.New("an earlier request to suspend it stands, so it serves nothing until it is resumed"))
}

func (s *Sandbox) untilSuspended(ctx context.Context) (memory Memory, err error) {
	var status ClaimStatus
	err = s.client.sandboxes.follow(ctx, s.namespace, s.name, "", func(sandbox *agents.Sandbox) (bool, error) {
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
		// An earlier try's failure keeps that try's generation.
		if kept := currentCondition(sandbox, api.ConditionMemoryKept); kept != nil && kept.Reason == api.ReasonSaveFailed {
			status = ClaimStatus{}
			return false, &SaveError{Reason: kept.Reason, Message: kept.Message}
		}
		status = ClaimStatus{Reason: suspended.Reason, Message: suspended.Message}
		return false, nil
	})
	return memory, status.explain(err)
}

func (s *Sandbox) withdrawSuspension(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	defer cancel()
	err := s.scale(ctx, 1)
	if err == nil {
		_, err = s.untilRunning(ctx)
	}
	if err != nil {
		return fmt.Errorf("put it back in service (try `paddock resume -n %s %s`): %w", s.namespace, s.name, err)
	}
	return nil
}

// scale uses the subresource, which the client role may write, unlike the Sandbox itself.
func (s *Sandbox) scale(ctx context.Context, replicas int) error {
	return s.patch(ctx, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas), "scale")
}

func (s *Sandbox) patch(ctx context.Context, patch string, subresource ...string) error {
	return retry(ctx, mayHaveSucceeded, func() error { return s.client.sandboxes.patch(ctx, s.namespace, s.name, patch, subresource...) })
}

// currentCondition is nil unless the controller set it for the present spec.
func currentCondition(sandbox *agents.Sandbox, kind string) *metav1.Condition {
	if found := meta.FindStatusCondition(sandbox.Status.Conditions, kind); found != nil && found.ObservedGeneration >= sandbox.Generation {
		return found
	}
	return nil
}

// memoryOf reads the conditions of a sandbox that has stopped, now or earlier.
func memoryOf(conditions []metav1.Condition) Memory {
	kept := meta.FindStatusCondition(conditions, api.ConditionMemoryKept)
	if kept == nil {
		return Memory{Reason: api.ReasonVolumesOnly, Message: "The controller reports no saved memory."}
	}
	return Memory{Kept: kept.Status == metav1.ConditionTrue, Reason: kept.Reason, Message: kept.Message}
}
