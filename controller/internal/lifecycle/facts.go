package lifecycle

import (
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Facts is everything that Step needs to know about one Sandbox.
type Facts struct {
	// Stored is the Record in the Sandbox's status.
	Stored Record

	// Spare means that the Sandbox waits in a warm pool, and so holds nobody's work.
	Spare   bool
	Expired bool
	// Suspended is the owner's wish. Discard lets that suspension go ahead although it loses work.
	Suspended, Discard bool
	// Quarantined means that an alert holds the Sandbox, and QuarantinedFor is for how long it has.
	Quarantined    bool
	QuarantinedFor time.Duration
	// Requested means that a caller has come since the Sandbox was found idle.
	Requested bool
	// Mode is the policy's suspendMode.
	Mode v1alpha1.SuspendMode
	// Idle means that the Sandbox has had no request for its idle timeout.
	Idle bool
	// Crowded means that this timeout has been cut short to make room, which nobody chose to lose anything for.
	Crowded bool
	// Activity is the guest's recent answer, or nil if it has to be asked.
	Activity *guestwire.Activity
	// GuestSilent says why there is no answer, if the guest has been asked in vain.
	GuestSilent string
	// SinceSaveFailed is the time since the stored SaveFailed. It is negative if the spec has changed since.
	SinceSaveFailed time.Duration

	// Pods counts the Sandbox's pods, and Pod is set if there is exactly one.
	Pods int
	Pod  *Pod
	// LostNode names the node of the last pod, if that node has gone or is silent.
	LostNode string
	// Snapshot is the Sandbox's own sleep snapshot, if it has one.
	Snapshot *Snapshot
	// Fork is the snapshot that a new fork starts from. See Record.AwaitsFork.
	Fork *Snapshot
}

// Pod is what matters about a Sandbox's pod.
type Pod struct {
	Scheduled bool
	// Running means that the main container runs, and Ready that the pod serves requests.
	Running, Ready bool
	// Troubled means that something holds the pod back which needs a person.
	Troubled    bool
	NodeLost    bool
	Terminating bool
	// Ended says how the pod ended, and is empty while it has not. The kubelet deletes an ended pod's emptyDirs.
	Ended string
	// CutShort means that the kubelet or a crash ended it. Replace means that an ended pod gets a successor.
	CutShort, Replace bool
	// Crash says how the main container last ended, if that has not been acknowledged yet. It differs for each crash.
	Crash string
	// CrashLosesFiles means that the work folder is on no volume of the node's, and so ends with the container.
	CrashLosesFiles bool

	Ability Ability
	Restore Restore
}

// Restore is how far a pod is with starting from a snapshot.
type Restore struct {
	State RestoreState
	// Message is the cause of a failure.
	Message string
	// Memory means that the pod is to take over processes, and not only files.
	Memory bool
	// Misplaced means that the pod's node cannot restore that memory.
	Misplaced bool
}

// RestoreState is the outcome of a restore.
type RestoreState int

// Values of RestoreState.
const (
	// Cold means that the pod starts from no snapshot.
	Cold RestoreState = iota
	Pending
	Restored
	// Interrupted means that the pod was stopped before anything ran in it.
	Interrupted
	// ImageGone means that the image which the sandbox was saved with cannot be had.
	ImageGone
	MemoryFailed
	FilesFailed
)

// Snapshot is what matters about a SandboxSnapshot.
type Snapshot struct {
	State SaveState
	// Message is the cause of a failure, or what to say if the node does not answer.
	Message string
	// Age is the time for which it has been in this state.
	Age time.Duration
	// OfThisPod means that it holds, or is to hold, the Sandbox's present pod.
	OfThisPod bool
	HasMemory bool
	// HasFiles means that the files are apart from the memory. WhyNotFiles is set if a new pod could not take them even so.
	HasFiles    bool
	WhyNotFiles string
	// Dropped names the saved folders that a new pod has no place for, if there are any. It differs for each snapshot.
	Dropped string
	// EndsProcesses means that processes were running, and that it does not hold them. With HasMemory, those are
	// only the ones that came in through the container runtime.
	EndsProcesses bool
	// Missing describes the files that it lacks, if any.
	Missing string
	// Urgent means that its node has been told that the pod is going whatever happens.
	Urgent bool
	// Used means that a pod has been given the memory, which no other pod then gets.
	Used bool
	// WhyNotMemory is set if no node can restore the memory.
	WhyNotMemory string
	// GoneWith names the node that had the only copy and has left the cluster.
	GoneWith string
	// Leaving means that the only copy is on a node that is being drained, and is on its way off it.
	Leaving bool
}

func (s *Snapshot) givesFiles() bool { return s.HasFiles && s.WhyNotFiles == "" }

// SaveState is the outcome of a save.
type SaveState int

// Values of SaveState.
const (
	// NotRequested means that the object exists, but that no node has been asked yet.
	NotRequested SaveState = iota
	Saving
	Saved
	SaveFailed
)

// Record is the part of a Sandbox's status that Step decides, and reads again in the next step.
type Record struct {
	Phase api.Phase
	// These are the conditions MemoryKept, FilesKept, KeptAwake and Lost.
	Memory, Files, KeptAwake, Lost Note
}

// Note is a condition's reason and message. The zero Note is an absent condition.
type Note struct{ Reason, Message string }

// AwaitsFork reports whether a Sandbox that names a snapshot has yet to start from it.
// A fork gets its first FilesKept condition only once it has run, so it never goes back to where it began.
func (r Record) AwaitsFork() bool { return r.Files.Reason == "" && !r.holdsWork() }

// holdsWork reports whether the sandbox has files that would be lost if its pod and its snapshot both went.
func (r Record) holdsWork() bool {
	switch r.Phase {
	case api.PhaseRunning, api.PhaseUnready:
		return true
	case api.PhaseFinished:
		return r.Files.Reason != api.ReasonFilesLost
	default:
		return r.Files.Reason != "" && !r.filesGivenUp()
	}
}

func (r Record) filesGivenUp() bool {
	return r.Files.Reason == api.ReasonVolumesOnly || r.Files.Reason == api.ReasonFilesLost
}

// Stopping reports whether the pod, if there is one, is on its way out.
func (r Record) Stopping() bool {
	switch r.Phase {
	case api.PhaseFallingAsleep, api.PhaseAsleep, api.PhaseMoving, api.PhaseSuspending, api.PhaseSuspended, api.PhaseQuarantined:
		return true
	default:
		return false
	}
}
