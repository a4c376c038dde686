package api

// Conditions of a Sandbox that sleeps or keeps its memory. Claims mirror both.
const (
	// ConditionAsleep is True from the moment a sandbox is found idle until its old pod is gone and
	// a request has come. It is then False until the sandbox is Ready, as it is while a
	// suspended sandbox's memory is restored. Otherwise it is absent.
	ConditionAsleep = "Asleep"
	// ConditionMemoryKept says what became of the sandbox's processes when it last stopped or was forked.
	ConditionMemoryKept = "MemoryKept"
)

// Reasons of the Asleep condition. The Ready condition has ReasonAsleep and ReasonWaking meanwhile.
const (
	ReasonAsleep = "Asleep"
	ReasonWaking = "Waking"
)

// Reasons of the MemoryKept condition. A SandboxSnapshot's Ready condition uses ReasonSaving,
// ReasonSaved, ReasonSaveFailed and ReasonRefused.
const (
	ReasonSaving    = "Saving"    // Unknown
	ReasonSaved     = "Saved"     // True
	ReasonRestoring = "Restoring" // Unknown
	ReasonRestored  = "Restored"  // True
	// ReasonNotStopped (True) means that the sandbox was needed again before it had been saved.
	ReasonNotStopped = "NotStopped"
	// ReasonVolumesOnly (False) means that memory could not be kept here, so the pod was just stopped.
	ReasonVolumesOnly = "VolumesOnly"
	// ReasonSaveFailed (False) means that the sandbox was left running.
	ReasonSaveFailed = "SaveFailed"
	// ReasonMemoryLost (False) means that the sandbox started afresh, with only its volumes.
	ReasonMemoryLost = "MemoryLost"
)

// ReasonSnapshotUnavailable is the Stuck reason of a fork whose snapshot is missing or unusable.
const ReasonSnapshotUnavailable = "SnapshotUnavailable"

const (
	// AnnotationSnapshot on a new claim or Sandbox names the SandboxSnapshot, in the same namespace, that it is a fork of.
	AnnotationSnapshot = PaddockPrefix + "snapshot"
	// AnnotationIdleTimeout on a Sandbox is its policy's idle timeout. The controller sets it for the routers.
	AnnotationIdleTimeout = PaddockPrefix + "idle-timeout"
	// AnnotationActiveUntil on a Sandbox is the time, in RFC 3339, from which it counts as idle. Moving it past the present wakes the sandbox.
	AnnotationActiveUntil = PaddockPrefix + "active-until"

	// LabelMemorySleep is set to "true" by an operator on each node whose runsc is behind Paddock's wrapper.
	LabelMemorySleep = PaddockPrefix + "memory-sleep"
)
