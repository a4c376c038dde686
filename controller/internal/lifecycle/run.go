package lifecycle

import "github.com/paddock-sandbox/paddock/api"

// withPod handles a pod that is neither being saved nor waiting to be restored.
func (s *step) withPod(pod *Pod) {
	justRestored := s.noteRestored(pod)
	stopPhase := s.stopPhase(pod)
	if snapshot := s.facts.Snapshot; snapshot != nil && !justRestored {
		// The pod has run since this snapshot was taken, so drop it. Keep only an empty one that the coming save will
		// use.
		s.DropSnapshot = snapshot.State != NotRequested || stopPhase == ""
	}
	switch {
	case pod.Ended != "":
		s.withEndedPod(pod, stopPhase)
	case pod.Crash != "" && !pod.Terminating && !s.facts.Quarantined:
		s.noteCrash(pod, justRestored)
	case stopPhase != "" && justRestored:
		s.Phase = stopPhase
	case stopPhase != "":
		s.stop(pod, stopPhase)
	default:
		s.run(pod)
	}
}

// noteRestored reports whether the pod has taken over a snapshot since the last step.
func (s *step) noteRestored(pod *Pod) bool {
	// The reason is still Saved if a leader died after creating this pod and before storing the status.
	reason := s.Files.Reason
	if pod.Restore.State != Restored || (reason != "" && reason != api.ReasonRestoring && reason != api.ReasonSaved) {
		return false
	}
	s.Files = Note{api.ReasonRestored, "The sandbox has the files that it was saved with."}
	if pod.Restore.Memory {
		s.Memory = Note{api.ReasonRestored, "The sandbox has the processes and files that it was saved with."}
		if snapshot := s.facts.Snapshot; snapshot != nil && snapshot.EndsProcesses {
			s.Memory.Message = api.MessageExecsEnded
		}
	} else if s.Memory.Reason != api.ReasonMemoryLost {
		s.Memory = Note{api.ReasonFilesOnly, filesOnlyMessage}
	}
	return true
}

func (s *step) run(pod *Pod) {
	stored := s.facts.Stored
	if s.Files.Reason == api.ReasonSaving || s.Files.Reason == api.ReasonSaved || (stored.Stopping() && stored.filesGivenUp()) {
		s.setBoth(api.ReasonNotStopped, "The sandbox was needed again before it had stopped.")
	}
	s.Phase, s.Action = api.PhaseRunning, TendPod
	if !pod.Ready {
		s.Phase = s.phaseWhileNotReady()
	} else if stored.Phase == api.PhaseRunning && s.facts.Idle {
		s.considerSleep(pod)
	}
}

// noteCrash records what was lost when the kubelet restarted the main container. The pod's emptyDirs survive a restart.
func (s *step) noteCrash(pod *Pod, justRestored bool) {
	stored := s.facts.Stored
	hadProcesses := stored.Phase == api.PhaseRunning || stored.Phase == api.PhaseUnready ||
		(stored.Stopping() && stored.holdsWork()) || (justRestored && pod.Restore.Memory)
	if s.Phase == "" {
		s.Phase = api.PhaseStarting
	}
	if before := s.Record; hadProcesses && !s.facts.Spare {
		if pod.CrashLosesFiles {
			s.loseFiles(pod.Crash)
		} else {
			s.loseMemory(pod.Crash)
			s.Files = Note{api.ReasonNotStopped, "The files outlived the container."}
		}
		if s.Lost != stored.Lost {
			s.Phase = api.PhaseWaking
			return
		}
		s.Record, s.NewLoss = before, false
	}
	s.Action = AcknowledgeCrash
}

func (s *step) withEndedPod(pod *Pod, stopPhase api.Phase) {
	// A command that ends by itself does not count as a loss while its pod stays.
	stays := stopPhase == "" && !pod.Replace
	switch {
	case stays:
		s.Phase, s.Action = api.PhaseFinished, TendPod
	case stopPhase == "":
		s.Phase, s.Action = s.phaseBeforeNewPod(), ReplacePod
	default:
		s.Phase, s.Action = stopPhase, StopPod
	}
	hadWork := s.facts.Stored.holdsWork() || s.Files.Reason == api.ReasonRestored
	if hadWork && !s.facts.Spare && (!stays || pod.CutShort) {
		s.loseFiles(pod.Ended)
		s.Action = Nothing
	}
}
