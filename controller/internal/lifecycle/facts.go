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
	// Suspended means that the spec asks for a suspension. Discard lets it go ahead even if that loses work.
	Suspended, Discard bool
	// Quarantined means that an alert keeps the Sandbox stopped. QuarantinedFor is how long it has done so.
	Quarantined    bool
	QuarantinedFor time.Duration
	// Requested means that a request has arrived since the Sandbox was found idle.
	Requested bool
	// Mode is the policy's suspendMode.
	Mode v1alpha1.SuspendMode
	// Idle means that the Sandbox has had no request for its idle timeout.
	Idle bool
	// Crowded means that the idle timeout was shortened to make room for another sandbox. The owner did not ask for
	// such a sleep, so it must not lose anything.
	Crowded bool
	// Activity is the guest's recent answer, or nil if it has to be asked.
	Activity *guestwire.Activity
	// GuestSilent is the error, if the guest was asked and did not answer.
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
	// Troubled means that the pod has a problem that a person must fix.
	Troubled    bool
	NodeLost    bool
	Terminating bool
	// Ended says how the pod ended, and is empty while it has not. The kubelet deletes an ended pod's emptyDirs.
	Ended string
	// CutShort means that the kubelet or a crash ended the pod. Replace means that the ended pod gets a new one.
	CutShort, Replace bool
	// Crash says how the main container last ended, if that has not been acknowledged yet. It differs for each crash.
	Crash string
	// CrashLosesFiles means that the work folder is not on a volume, so it is lost when the container restarts.
	CrashLosesFiles bool

	Ability Ability
	Restore Restore
}

// Restore is a pod's progress in starting from a snapshot.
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
	// ImageGone means that the image that the sandbox was saved with cannot be pulled.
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
	// HasFiles means that the files are stored separately from the memory. WhyNotFiles is set if a new pod still could
	// not restore them.
	HasFiles    bool
	WhyNotFiles string
	// Dropped names the saved folders that a new pod has no place for, if there are any. It differs for each snapshot.
	Dropped string
	// EndsProcesses means that some running processes are not in the snapshot. With HasMemory, those are only the ones
	// started through the container runtime, as by kubectl exec.
	EndsProcesses bool
	// Missing describes the files that it lacks, if any.
	Missing string
	// Urgent means that the node has been told that the pod will stop whether or not the save succeeds.
	Urgent bool
	// Used means that a pod has been given the saved memory. No other pod can then restore it.
	Used bool
	// WhyNotMemory is set if no node can restore the memory.
	WhyNotMemory string
	// GoneWith names the node that had the only copy and has left the cluster.
	GoneWith string
	// Leaving means that the only copy is being moved off a node that is being drained.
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

// AwaitsFork reports whether a Sandbox that names a snapshot has yet to start from it. A fork gets its first FilesKept
// condition only once it has run, so it never restarts from that snapshot afterwards.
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
