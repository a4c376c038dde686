package api

import "time"

// Conditions that say what a Sandbox keeps when its pod stops. Claims mirror all but ConditionSavable and
// ConditionOutdated.
const (
	// ConditionAsleep becomes True when a sandbox is found idle, and stays True until its old pod is gone and a request
	// has arrived. It is False while the sandbox is waking. Otherwise it is absent.
	ConditionAsleep = "Asleep"
	// ConditionMemoryKept says what became of the sandbox's processes when it last stopped or was forked.
	ConditionMemoryKept = "MemoryKept"
	// ConditionFilesKept says the same about the sandbox's files, other than those in PersistentVolumeClaims.
	ConditionFilesKept = "FilesKept"
	// ConditionSavable is present while there is a pod, and says what a suspension would keep.
	ConditionSavable = "Savable"
	// ConditionOutdated is True on a spare whose files cannot be saved, although those of a newly created pod could be.
	// The pool replaces such a spare.
	ConditionOutdated = "Outdated"
	// ConditionKeptAwake is present while a sandbox stays awake past its idle timeout, and says why.
	ConditionKeptAwake = "KeptAwake"
	// ConditionLost describes the latest loss of processes or files that the sandbox's owner did not ask for. It is
	// always True and is never removed. Each new loss has a later lastTransitionTime than the one before, so that time
	// identifies the loss.
	ConditionLost = "Lost"
)

// Reasons of the Asleep condition. The Ready condition has them too.
const (
	ReasonAsleep = "Asleep"
	ReasonWaking = "Waking"
)

// Reasons of the MemoryKept and FilesKept conditions. A SandboxSnapshot's Ready condition uses ReasonSaving,
// ReasonSaved, ReasonSaveFailed and ReasonRefused.
const (
	ReasonSaving    = "Saving"    // Unknown
	ReasonSaved     = "Saved"     // True
	ReasonRestoring = "Restoring" // Unknown
	ReasonRestored  = "Restored"  // True
	// ReasonNotStopped (True) means that the sandbox was needed again before its pod had stopped, or that its files
	// survived a crash of the container.
	ReasonNotStopped = "NotStopped"
	// ReasonFilesOnly (False, for MemoryKept) means that the files were saved and the processes ended.
	ReasonFilesOnly = "FilesOnly"
	// ReasonVolumesOnly (False) means that the pod was stopped with nothing saved, as its owner asked.
	ReasonVolumesOnly = "VolumesOnly"
	// ReasonSaveFailed (False) means that saving failed, so the sandbox was left running.
	ReasonSaveFailed = "SaveFailed"
	// ReasonMemoryLost (False, for MemoryKept) means that the sandbox's processes ended although its owner did not ask
	// for that.
	ReasonMemoryLost = "MemoryLost"
	// ReasonFilesLost (False, for FilesKept) means that the sandbox started afresh, with only its volumes.
	// For Lost it can also mean that only some files are gone, which the message then says.
	ReasonFilesLost = "FilesLost"
)

// The Lost condition has ReasonMemoryLost if all the files were kept, and otherwise ReasonFilesLost.

// MessageExecsEnded is the message of a True MemoryKept condition when the memory was kept except for the processes
// that `kubectl exec` or a hook started. If nobody asked for the sandbox to stop, the Lost condition has this message
// too.
const MessageExecsEnded = "The processes that kubectl exec or a hook started have ended, because gVisor does not restore those. " +
	"The sandbox's other processes and its files are kept."

// Reasons of the Savable condition.
const (
	ReasonMemory = "Memory" // True: processes and files
	ReasonFiles  = "Files"  // True: files only. The message says why the memory cannot be kept.
	// ReasonVolumes (False) means that a suspension just stops the pod: the policy says so, or there is no guest.
	ReasonVolumes = "Volumes"
	// ReasonUnsavable (False) means that a suspension fails, and leaves the sandbox running.
	ReasonUnsavable = "Unsavable"
)

// SavableByChoice returns the message of the Savable condition when its reason is the suspendMode that the policy asks
// for. Clients may not read policies, so they compare the message with this one to learn that a suspension loses only
// what the policy's author chose to lose.
func SavableByChoice(reason string) string { return "The policy's suspendMode is " + reason + "." }

// Reasons of the KeptAwake condition, which also uses ReasonUnsavable.
const (
	ReasonBusy             = "Busy"
	ReasonProcessesRunning = "ProcessesRunning"
)

// ReasonSnapshotUnavailable is the Stuck reason of a fork or a wake whose snapshot is missing or unusable.
const ReasonSnapshotUnavailable = "SnapshotUnavailable"

const (
	// AnnotationSnapshot on a new claim or Sandbox names the SandboxSnapshot, in the same namespace, that it is a fork
	// of.
	AnnotationSnapshot = PaddockPrefix + "snapshot"
	// AnnotationIdleTimeout on a Sandbox is its policy's idle timeout. The controller sets it for the routers.
	AnnotationIdleTimeout = PaddockPrefix + "idle-timeout"
	// AnnotationActiveUntil on a Sandbox is the time, in RFC 3339, from which it counts as idle. Moving it past the
	// present wakes the sandbox.
	AnnotationActiveUntil = PaddockPrefix + "active-until"
	// AnnotationDiscard on a claim, or on a Sandbox that has no claim, allows one suspension even though it loses work.
	// Its value identifies that suspension: it is the metadata.generation that the Sandbox has once it is suspended.
	AnnotationDiscard = PaddockPrefix + "discard"
	// AnnotationSuspendAt on a claim is a time, in RFC 3339, at which the controller suspends its sandbox and removes
	// the annotation.
	AnnotationSuspendAt = PaddockPrefix + "suspend-at"
	// AnnotationLeaseUntil on a claim is the time, in RFC 3339, at which its lease ends. The client keeps renewing it.
	// Once it has passed, the sandbox sleeps when it is idle, and the claim is deleted if nobody uses it again.
	AnnotationLeaseUntil = PaddockPrefix + "lease-until"

	// LabelMemorySleep is set to "true" by an operator on each node whose runsc is behind Paddock's wrapper.
	LabelMemorySleep = PaddockPrefix + "memory-sleep"
)

// Annotations that keep autoscalers from removing a node.
const (
	// AnnotationSafeToEvict is the cluster autoscaler's, for pods. It is "true" on spares and "false" on claimed pods.
	AnnotationSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// AnnotationScaleDownDisabled is the cluster autoscaler's, for nodes.
	AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// AnnotationDoNotDisrupt is Karpenter's, for pods and nodes.
	AnnotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	// AnnotationHoldsOnlyCopies is on a node while it has the only copy of a snapshot.
	// Its value lists the annotations that the controller has added for that reason.
	AnnotationHoldsOnlyCopies = PaddockPrefix + "holds-only-copies"
)

// ActiveUntil reads AnnotationActiveUntil from a Sandbox's annotations. It returns the zero time if the annotation is
// absent, which means that the sandbox's activity is not being reported.
func ActiveUntil(annotations map[string]string) time.Time {
	until, _ := time.Parse(time.RFC3339, annotations[AnnotationActiveUntil])
	return until
}
