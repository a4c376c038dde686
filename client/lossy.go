package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// checkLossless returns a *LossyError if suspending the sandbox now would lose work.
// The controller leaves this to its clients, because agent-sandbox's suspension is allowed to end processes.
func (s *Sandbox) checkLossless(ctx context.Context, sandbox *agents.Sandbox) error {
	if !holdsUnsavedWork(sandbox) {
		return nil
	}
	savable := sandboxstate.Condition(sandbox.Status.Conditions, api.ConditionSavable)
	if savable.Reason == api.ReasonMemory {
		return s.checkNoExecs(ctx, sandbox)
	}
	if savable.Message == api.SavableByChoice(savable.Reason) {
		return nil // Whoever wrote the policy has asked for this level.
	}
	switch savable.Reason {
	case api.ReasonFiles:
		return s.checkOnlyKeptFiles(ctx, savable.Message)
	case "":
		return &LossyError{Files: true, Message: "its files and processes may be lost: the controller has not said what it can save"}
	default:
		const lost = "its processes and its files outside persistent volumes would be lost: "
		return &LossyError{Files: true, Message: lost + savable.Message}
	}
}

// holdsUnsavedWork is false of a sandbox that has not run yet, or that has been stopped already.
func holdsUnsavedWork(sandbox *agents.Sandbox) bool {
	conditions := sandbox.Status.Conditions
	hasPod := meta.FindStatusCondition(conditions, api.ConditionSavable) != nil
	switch api.PhaseOf(conditions) {
	case api.PhaseRunning, api.PhaseUnready, api.PhaseMoving, api.PhaseSuspending:
		return true
	case api.PhaseWaking:
		// A pod that is stuck before its restore has nothing that the snapshot lacks. One that has crashed has files.
		awaitsRestore := isRestoring(conditions) && meta.IsStatusConditionTrue(conditions, api.ConditionStuck)
		return hasPod && !awaitsRestore
	default:
		return meta.IsStatusConditionTrue(conditions, api.ConditionReady)
	}
}

// execsTimeout is how long a suspension waits to hear of processes that it would end.
const execsTimeout = 10 * time.Second

// checkNoExecs asks the guest for the processes that a save of the memory does not keep. Such a save needs neither the
// router nor the guest, so it goes ahead if there is no answer. The node asks too, and the result then tells.
func (s *Sandbox) checkNoExecs(ctx context.Context, sandbox *agents.Sandbox) error {
	if sandbox.Annotations[api.AnnotationGuest] != api.GuestInject || api.PhaseOf(sandbox.Status.Conditions) != api.PhaseRunning {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, execsTimeout)
	defer cancel()
	query := url.Values{guestwire.ProcessesOnlyParam: {"true"}}
	activity, _ := decode[guestwire.Activity](s.active().ignoringLosses().get(ctx, guestwire.ActivityPath, query))
	if len(activity.Execs) == 0 {
		return nil
	}
	const lost = "the processes that kubectl exec or a hook started (%.200q) would end, because gVisor does not restore those"
	return &LossyError{Message: fmt.Sprintf(lost, strings.Join(activity.Execs, ", "))}
}

// checkOnlyKeptFiles asks the guest. whyNoMemory is the controller's reason for saving only files.
func (s *Sandbox) checkOnlyKeptFiles(ctx context.Context, whyNoMemory string) error {
	activity, err := decode[guestwire.Activity](s.active().get(ctx, guestwire.ActivityPath, nil))
	refused, _ := errors.AsType[*RequestError](err)
	var lost string
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		lost = "any running processes would end, and its guest is too old to list them"
	case refused != nil && refused.Reason == string(routerwire.CodeNotReady):
		lost = "any running processes would end, and it is not ready, so it cannot list them"
	case err != nil:
		return fmt.Errorf("check what a suspension would lose: %w", err)
	case activity.UnkeptFile != "":
		const lost = "its files outside its volumes and its work folder, such as %.200q, would be lost, and any processes would end: %s"
		return &LossyError{Files: true, Message: fmt.Sprintf(lost, activity.UnkeptFile, whyNoMemory)}
	case activity.Processes == 0:
		return nil
	case activity.Processes == 1:
		lost = fmt.Sprintf("1 running process (%.200s) would end", strings.Join(activity.Commands, ", "))
	default:
		lost = fmt.Sprintf("%d running processes (%.200s) would end", activity.Processes, strings.Join(activity.Commands, ", "))
	}
	return &LossyError{Message: lost + ". Only its files can be saved: " + whyNoMemory}
}
