// Package lifecycle decides what happens next to a Sandbox. It does no I/O and reads no clock.
//
// One rule keeps work from being lost unreported: a pod or a snapshot that holds work is deleted only when that work is
// saved, or when the stored Record already reports the loss. So a step that gives up work changes only the Record, and
// a later step does the deletion. The controller can safely be killed between any two steps.
package lifecycle

import (
	"time"

	"github.com/paddock-sandbox/paddock/api"
)

// Decision is the result of one step.
type Decision struct {
	// Record is to be stored, once Action has succeeded.
	Record
	// NewLoss means that Record.Lost describes a loss that has not been stored yet.
	NewLoss bool

	Action Action
	// Level is what Save saves, or what StartPod restores. For a cold start it is LevelNone.
	Level Level
	// DropSnapshot deletes the sleep snapshot, before Action.
	DropSnapshot bool
	// Blocked says why no pod can start, and what a person can do about it.
	Blocked string
	// Wait is the time after which another step is due even if nothing changes, or zero.
	Wait time.Duration
}

// Action is what the controller does to a Sandbox's pod.
type Action int

// Values of Action.
const (
	Nothing Action = iota
	StartPod
	// TendPod keeps the pod's labels and fence up to date.
	TendPod
	// AcknowledgeCrash marks the pod, so that Pod.Crash is empty until its next crash.
	AcknowledgeCrash
	// AskActivity tends the pod, and has the guest asked what it is doing.
	AskActivity
	// Save asks the pod's node for a sleep snapshot.
	Save
	// HurrySave moves a save that has been asked for ahead of the node's queue.
	HurrySave
	// StopPod deletes the pod with its grace period, and KillPod with none.
	StopPod
	KillPod
	// ReplacePod deletes an ended pod, with a delay that grows if its successors end too.
	ReplacePod
)

// step is one call of Step.
type step struct {
	facts Facts
	Decision
}

// Step returns the next thing to do for a Sandbox.
func Step(facts Facts) Decision {
	s := &step{facts: facts, Decision: Decision{Record: facts.Stored}}
	s.KeptAwake = Note{}
	switch pod, snapshot := facts.Pod, facts.Snapshot; {
	case facts.Expired:
		s.expire()
	case facts.Pods == 0:
		s.withoutPod()
	case pod == nil:
		s.withSeveralPods()
	case snapshot != nil && snapshot.OfThisPod:
		s.followSave(pod, snapshot)
	case pod.Restore.State != Cold && pod.Restore.State != Restored:
		s.followRestore(pod)
	default:
		s.withPod(pod)
	}
	return s.Decision
}

func (s *step) expire() {
	if s.facts.Stored.Files.Reason != "" && !s.filesGivenUp() {
		s.setBoth(api.ReasonVolumesOnly, "The sandbox has expired.")
	}
	s.Phase, s.Action, s.DropSnapshot = api.PhaseExpired, StopPod, s.facts.Snapshot != nil
}

// withSeveralPods handles a Sandbox to which someone else has added pods. Nothing is saved, since it is unknown which
// pod holds the work.
func (s *step) withSeveralPods() {
	switch {
	case s.facts.Quarantined:
		s.Phase, s.Action = api.PhaseQuarantined, KillPod
	case s.facts.Suspended:
		s.Phase, s.Action = api.PhaseSuspending, StopPod
	default:
		s.Phase, s.Action = s.phaseWhileNotReady(), TendPod
	}
}

// stopPhase returns the phase of a sandbox whose pod must stop, or "" if the pod should keep running.
func (s *step) stopPhase(pod *Pod) api.Phase {
	switch facts := s.facts; {
	case facts.Quarantined:
		return api.PhaseQuarantined
	case facts.Suspended:
		return api.PhaseSuspending
	case facts.Stored.Phase == api.PhaseFallingAsleep && (!facts.Requested || pod.Terminating):
		return api.PhaseFallingAsleep
	case pod.Terminating:
		return api.PhaseMoving
	default:
		return ""
	}
}

// phaseWhileNotReady returns the phase of a sandbox that should be running but is not ready.
func (s *step) phaseWhileNotReady() api.Phase {
	switch s.facts.Stored.Phase {
	case "", api.PhaseStarting:
		return api.PhaseStarting
	case api.PhaseRunning, api.PhaseUnready:
		return api.PhaseUnready
	default:
		return api.PhaseWaking
	}
}

// phaseBeforeNewPod returns the phase of a sandbox that is waiting for a new pod.
func (s *step) phaseBeforeNewPod() api.Phase {
	if s.facts.Fork == nil && (s.facts.Spare || s.phaseWhileNotReady() == api.PhaseStarting) {
		return api.PhaseStarting
	}
	return api.PhaseWaking
}

func (s *step) setBoth(reason, message string) {
	s.Memory, s.Files = Note{reason, message}, Note{reason, message}
}

func (s *step) loseMemory(cause string) {
	s.Memory = Note{api.ReasonMemoryLost, cause + " The sandbox's processes have ended. Its files are kept."}
	s.Lost, s.NewLoss = s.Memory, true
}

func (s *step) loseFiles(cause string) {
	message := cause + " The sandbox's processes and files are lost. Only its volumes are kept."
	s.Memory, s.Files = Note{api.ReasonMemoryLost, message}, Note{api.ReasonFilesLost, message}
	s.Lost, s.NewLoss = s.Files, true
}
