package lifecycle

import (
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

const (
	// SavePatience is how long a node gets to save a sandbox.
	SavePatience = 10 * time.Minute
	// shortPatience is how long it gets if the sandbox is needed again, or quarantined.
	shortPatience = 30 * time.Second
	// saveRetry spaces out saves that fail, since each one pauses the sandbox.
	saveRetry = 5 * time.Minute
	// evictionRetry is the same for a pod that is being deleted, which has little time left.
	evictionRetry = 5 * time.Second

	filesOnlyMessage = "Only the files were saved."
)

// stop takes the next step towards saving the pod and then deleting it.
func (s *step) stop(pod *Pod, phase api.Phase) {
	stored := s.facts.Stored
	s.Phase = phase
	holdsWork := stored.holdsWork() || (pod.Ready && !stored.Stopping())
	if s.facts.Spare || !holdsWork {
		s.removePod()
		return
	}
	if pod.Terminating && pod.NodeLost && !s.mayDiscard() {
		// If the node comes back, its kubelet gives the pod its whole grace period, which is time enough to save it.
		s.Phase, s.Action = api.PhaseUnready, TendPod
		return
	}
	switch level, why := s.levelToStopAt(pod); {
	case level == LevelVolumes:
		s.setBoth(api.ReasonVolumesOnly, why+" Only volumes are kept.")
	case level == LevelNone && s.mustStop(pod):
		s.giveUp(why)
	case level == LevelNone:
		s.stayRunning(why)
	case !s.mustStop(pod) && s.untilNextSave() > 0:
		s.Action, s.Wait = TendPod, s.untilNextSave()
	case stored.Files.Reason == api.ReasonSaveFailed && stored.Phase == phase && pod.Terminating && s.failedWithin(evictionRetry):
		s.Wait = evictionRetry - s.facts.SinceSaveFailed
	case stored.Files.Reason != api.ReasonSaving || !stored.Stopping():
		s.setBoth(api.ReasonSaving, "The sandbox is being saved.")
	case s.facts.Snapshot == nil || s.facts.Snapshot.State == NotRequested:
		s.Action, s.Level = Save, level
	}
}

// mayDiscard reports whether a quarantine or the owner allows stopping the pod even if that loses work.
func (s *step) mayDiscard() bool {
	return s.facts.Quarantined || (s.facts.Suspended && s.facts.Discard)
}

// mustStop reports whether the pod goes even if it cannot be saved.
func (s *step) mustStop(pod *Pod) bool { return pod.Terminating || s.mayDiscard() }

func (s *step) levelToStopAt(pod *Pod) (Level, string) {
	ability, mode := pod.Ability, s.facts.Mode
	if s.Memory.Reason == api.ReasonSaveFailed && s.Files.Reason == api.ReasonSaving {
		ability.WhyNotMemory = "The memory could not be saved. " + s.Memory.Message
	}
	if s.mustStop(pod) && mode == v1alpha1.SuspendMemory {
		mode = "" // The files are better than nothing.
	}
	if s.Phase == api.PhaseMoving && mode == v1alpha1.SuspendVolumes {
		mode = v1alpha1.SuspendFiles // The owner chose what a sleep keeps, and did not ask for an eviction.
	}
	level, why := ability.Level(mode)
	if s.Phase == api.PhaseSuspending {
		level, why = ability.SuspendLevel(mode)
	}
	switch {
	case level < LevelFiles:
		return level, why
	case pod.Terminating && ability.WhyNotFiles != "":
		return LevelNone, ability.WhyNotFiles // Without a guest that waits for the save, SIGTERM has ended it already.
	case pod.NodeLost:
		return LevelNone, "The pod's node is not ready."
	case !pod.Running:
		return LevelNone, "The container is not running."
	case s.facts.Quarantined && s.facts.QuarantinedFor > shortPatience:
		return LevelNone, "The sandbox could not be saved in time."
	default:
		return level, why
	}
}

func (s *step) removePod() {
	s.Action = StopPod
	if s.facts.Quarantined {
		s.Action = KillPod
	}
}

// giveUp records that a pod which must stop is not saved.
func (s *step) giveUp(why string) {
	switch {
	case s.facts.Suspended && s.facts.Discard:
		s.setBoth(api.ReasonVolumesOnly, why+" Only volumes are kept.")
	case s.facts.Quarantined:
		s.loseFiles("The sandbox was quarantined and could not be saved. " + why)
	default:
		s.loseFiles("The pod was evicted or deleted and could not be saved. " + why)
	}
}

// stayRunning records that a sleep or a suspension does not happen.
func (s *step) stayRunning(why string) {
	s.setBoth(api.ReasonSaveFailed, why+" The sandbox keeps running. To stop it anyway, run paddock suspend --discard.")
	if s.Phase == api.PhaseFallingAsleep {
		s.Phase = api.PhaseRunning
	}
	s.Action, s.Wait = TendPod, saveRetry
}

func (s *step) failedWithin(period time.Duration) bool {
	return s.facts.SinceSaveFailed >= 0 && s.facts.SinceSaveFailed < period
}

// untilNextSave is positive for a while after a save has failed. An edit of the Sandbox ends the wait.
func (s *step) untilNextSave() time.Duration {
	if s.facts.Stored.Files.Reason != api.ReasonSaveFailed || !s.failedWithin(saveRetry) {
		return 0
	}
	return saveRetry - s.facts.SinceSaveFailed
}

// followSave waits for the node to finish a save. The node keeps a saved pod frozen until it is deleted.
func (s *step) followSave(pod *Pod, snapshot *Snapshot) {
	patience := SavePatience
	phase := s.stopPhase(pod)
	if phase == "" || s.facts.Quarantined {
		patience = shortPatience
	}
	if phase == "" {
		// The sandbox was requested during the save. Routers hold its requests until it runs again.
		if phase = api.PhaseMoving; s.facts.Stored.Phase == api.PhaseFallingAsleep {
			phase = api.PhaseFallingAsleep
		}
	}
	s.Phase = phase
	switch {
	case snapshot.State == Saved:
		s.noteSaved(snapshot)
		// Keep an evicted pod until its snapshot has left the node, so that the drain waits for the move.
		if !pod.Terminating || !snapshot.Leaving || s.facts.Quarantined {
			s.Action = KillPod
		}
	case snapshot.State == Saving && snapshot.Age < patience:
		s.Wait = patience - snapshot.Age
		if pod.Terminating && !snapshot.Urgent {
			s.Action = HurrySave
		}
	default:
		// The save failed or timed out. This delete and the node's write of a late result are both conditional, so only
		// one of them succeeds.
		s.DropSnapshot = true
		s.saveFailed(pod, snapshot.HasMemory, snapshot.Message)
	}
}

// Refused returns the decision to store when the cluster refuses a Save action, for example because of a quota.
func Refused(facts Facts, level Level, why string) Decision {
	s := &step{facts: facts, Decision: Decision{Record: facts.Stored}}
	s.Phase = s.stopPhase(facts.Pod)
	s.saveFailed(facts.Pod, level == LevelMemory, why)
	return s.Decision
}

func (s *step) saveFailed(pod *Pod, triedMemory bool, why string) {
	switch {
	case s.stopPhase(pod) == "":
		s.stayRunning(why)
		s.Phase = api.PhaseRunning
	case !s.mustStop(pod):
		s.stayRunning(why)
	case triedMemory:
		s.Memory = Note{api.ReasonSaveFailed, why} // The next try is for the files alone.
	case s.mayDiscard():
		s.giveUp(why)
	default:
		s.setBoth(api.ReasonSaveFailed, why) // It is tried again for as long as the pod lasts.
		s.Wait = evictionRetry
	}
}

// noteSaved records a save that has just succeeded.
func (s *step) noteSaved(snapshot *Snapshot) {
	stored := s.facts.Stored
	if stored.Files.Reason == api.ReasonSaved {
		return
	}
	s.Files = Note{api.ReasonSaved, "The sandbox's files are saved."}
	switch {
	case stored.Files.Reason == api.ReasonRestoring && stored.Memory.Reason != api.ReasonRestoring:
		// A wake was cancelled. MemoryKept already says what happened to the memory, so leave it.
	case snapshot.HasMemory && snapshot.EndsProcesses:
		s.Memory = Note{api.ReasonSaved, api.MessageExecsEnded}
		if stored.Phase != api.PhaseSuspending {
			s.Lost, s.NewLoss = Note{api.ReasonMemoryLost, api.MessageExecsEnded}, true
		}
	case snapshot.HasMemory:
		s.Memory = Note{api.ReasonSaved, "The sandbox's processes and files are saved."}
	case snapshot.Missing != "" && (stored.Phase == api.PhaseMoving || stored.Phase == api.PhaseQuarantined || snapshot.Urgent):
		message := "The pod had to stop at once. Its processes have ended, and some files could not be saved: " +
			snapshot.Missing + ". The others are kept."
		s.Memory, s.Lost, s.NewLoss = Note{api.ReasonMemoryLost, message}, Note{api.ReasonFilesLost, message}, true
	case snapshot.EndsProcesses && stored.Phase == api.PhaseMoving:
		s.loseMemory("The pod was evicted or deleted, and its memory could not be saved.")
	case snapshot.EndsProcesses && stored.Phase == api.PhaseQuarantined:
		s.loseMemory("The sandbox was quarantined, and its memory could not be saved.")
	default:
		s.Memory = Note{api.ReasonFilesOnly, filesOnlyMessage}
	}
}
