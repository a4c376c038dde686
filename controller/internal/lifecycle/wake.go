package lifecycle

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paddock-sandbox/paddock/api"
)

// withoutPod records anything that was lost with the last pod, and starts a new pod if the sandbox should run.
func (s *step) withoutPod() {
	facts, stored := s.facts, s.facts.Stored
	source := s.checkSnapshot()
	asleep := stored.Phase == api.PhaseFallingAsleep || stored.Phase == api.PhaseAsleep
	switch {
	case facts.Quarantined:
		s.Phase = api.PhaseQuarantined
	case facts.Suspended:
		s.Phase = api.PhaseSuspended
	case asleep && !facts.Requested:
		s.Phase = api.PhaseAsleep
	default:
		s.Phase = s.phaseBeforeNewPod()
		// Store a loss before creating the new pod. Otherwise a later step would see a healthy pod and never report it.
		if !s.NewLoss {
			s.start(cmp.Or(source, facts.Fork))
		}
	}
}

// checkSnapshot returns the sleep snapshot if a pod can start from it. Otherwise it records what is lost.
func (s *step) checkSnapshot() *Snapshot {
	stored, snapshot := s.facts.Stored, s.facts.Snapshot
	switch {
	case s.facts.Spare || !stored.holdsWork():
		s.DropSnapshot = snapshot != nil
	case snapshot == nil && (stored.Files.Reason == api.ReasonSaved || stored.Files.Reason == api.ReasonRestoring):
		s.loseFiles("The snapshot was deleted.")
	case snapshot == nil || snapshot.State != Saved || stored.Files.Reason == api.ReasonRestored:
		s.loseFiles(s.whyPodIsGone())
	case snapshot.GoneWith != "":
		s.loseFiles(fmt.Sprintf("The snapshot was only on node %q, which is gone.", snapshot.GoneWith))
	case snapshot.Used && !snapshot.givesFiles():
		s.loseFiles("The pod ended as it woke.")
	case snapshot.Used && stored.Memory.Reason != api.ReasonMemoryLost:
		s.loseMemory("The pod ended as it woke.")
	default:
		s.noteSaved(snapshot)
		return snapshot
	}
	return nil
}

func (s *step) whyPodIsGone() string {
	switch stored := s.facts.Stored; {
	case s.facts.LostNode != "":
		return fmt.Sprintf("Node %q was lost while the sandbox ran on it.", s.facts.LostNode)
	case stored.Phase == api.PhaseFinished:
		return "The pod had ended, and was deleted."
	case stored.Files.Reason == api.ReasonSaveFailed && stored.Stopping():
		return "The pod was evicted or deleted and could not be saved. " + stored.Files.Message
	default:
		return "The pod was deleted before it could be saved."
	}
}

// start asks for a pod that restores as much of a snapshot as possible. With no snapshot, the pod starts cold.
func (s *step) start(from *Snapshot) {
	wantsMemory := from != nil && from.HasMemory && s.Memory.Reason != api.ReasonMemoryLost
	switch {
	case from == nil:
	case wantsMemory && from.WhyNotMemory == "":
		s.Level, s.Memory = LevelMemory, Note{api.ReasonRestoring, "The sandbox's processes and files are being restored."}
	case !from.givesFiles():
		why := from.WhyNotFiles
		if wantsMemory {
			why = from.WhyNotMemory + " The files cannot be restored without the memory."
		}
		s.Blocked = why + " The snapshot is kept, and the sandbox starts once that is fixed. To give it up, delete the snapshot."
		return
	case wantsMemory:
		s.loseMemory(from.WhyNotMemory)
		return
	case from != s.facts.Fork && from.Dropped != "" && !strings.HasPrefix(s.Lost.Message, from.Dropped):
		// Report the loss and go on. Blocking would make it impossible ever to remove a folder from the podTemplate,
		// because every later save of that pod would contain the folder too.
		s.Lost = Note{api.ReasonFilesLost, from.Dropped + " The sandbox wakes with its other files, and without its processes."}
		s.NewLoss = true
		return
	default:
		s.Level = LevelFiles
	}
	if s.Action = StartPod; from != nil && from != s.facts.Fork {
		s.Files = Note{api.ReasonRestoring, "The sandbox's files are being restored."}
	}
}

// followRestore handles a pod that has not restored its snapshot yet. Nothing in such a pod needs saving.
func (s *step) followRestore(pod *Pod) {
	stored, restore := s.facts.Stored, pod.Restore
	from := cmp.Or(s.facts.Snapshot, s.facts.Fork)
	canFallBack := from != nil && from.givesFiles()
	s.Phase, s.Action = api.PhaseWaking, TendPod
	if s.facts.Quarantined || s.facts.Suspended {
		s.Phase = s.stopPhase(pod)
	}
	switch {
	case stored.filesGivenUp():
		s.Action = KillPod
	case restore.State == FilesFailed, restore.State == MemoryFailed && (!canFallBack || !restore.Memory):
		s.loseFiles(restore.Message)
	case restore.State == MemoryFailed, restore.State == ImageGone && canFallBack:
		s.fallBackToFiles(restore)
	case restore.State == Interrupted, s.facts.Quarantined:
		s.Action = KillPod
	case pod.Ended != "":
		s.Action = ReplacePod
	case restore.Memory && from != nil && from.Used:
		// The restored processes may be running already, so wait for the node to report the result.
	case pod.Terminating || s.waitsInVain(pod, from):
		s.Action = KillPod
	}
}

// fallBackToFiles gives up the memory after a failed restore, and also the saved image if that cannot be pulled.
func (s *step) fallBackToFiles(restore Restore) {
	cause, imageGone := restore.Message, restore.State == ImageGone
	if imageGone {
		cause += " " + templateImageMessage
	}
	switch memoryLost := s.Memory.Reason == api.ReasonMemoryLost; {
	case memoryLost && (!imageGone || s.GaveUpImage()):
		s.Action = KillPod
	case restore.Memory && !memoryLost:
		s.loseMemory(cause)
	default:
		s.Memory = Note{api.ReasonMemoryLost, cause + " Its files are kept."}
	}
}

const templateImageMessage = "The sandbox starts from its template's image."

// GaveUpImage reports whether the next pod must do without the image that the sandbox was saved with.
func (r Record) GaveUpImage() bool { return strings.Contains(r.Memory.Message, templateImageMessage) }

// waitsInVain reports whether a restoring pod should be deleted, because it is no longer wanted or its restore cannot
// succeed.
func (s *step) waitsInVain(pod *Pod, from *Snapshot) bool {
	if pod.Restore.Misplaced || (from != nil && pod.Restore.Memory && from.WhyNotMemory != "") {
		return true
	}
	if pod.Scheduled && !pod.Troubled {
		return false
	}
	return s.facts.Suspended || from == nil || from.GoneWith != ""
}
