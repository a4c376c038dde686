package api

// Condition types. Claims mirror those of their Sandbox, except Suspended and PodScheduled.
const (
	ConditionReady        = "Ready"
	ConditionSuspended    = "Suspended"
	ConditionPodScheduled = "PodScheduled"
	ConditionFinished     = "Finished"
	// ConditionStuck is present only while something that needs a person holds
	// a sandbox back. Its reason names the kind of cause.
	ConditionStuck = "Stuck"
	// ConditionIsolated is present while there is a pod. It is True if the pod has
	// a kernel of its own and is fenced.
	ConditionIsolated = "Isolated"
	// ConditionPolicyMissing is present while the SandboxPolicy that a sandbox
	// names does not exist. Nothing gets out meanwhile.
	ConditionPolicyMissing = "PolicyMissing"
	// ConditionNetworkApplied is present on a claim that has AnnotationNetwork. While it is
	// False, the sandbox keeps the settings that it had.
	ConditionNetworkApplied = "NetworkApplied"
)

// ReasonNetworkRefused is why NetworkApplied is False, and why a claim that asks for too much gets no sandbox.
const ReasonNetworkRefused = "NetworkRefused"

// Reasons of the Isolated condition.
const (
	ReasonGVisor             = "GVisor"
	ReasonKata               = "Kata"
	ReasonUnisolated         = "Unisolated"
	ReasonUnfenced           = "Unfenced"
	ReasonUnisolatedUnfenced = "UnisolatedUnfenced"
)

// ReasonPolicyNotFound is the reason of the PolicyMissing condition.
const ReasonPolicyNotFound = "PolicyNotFound"

// Reasons of a SandboxPolicy's Ready condition.
const (
	ReasonApplied        = "Applied"
	ReasonEntriesLeftOut = "EntriesLeftOut"
)

// Reasons of a Sandbox's conditions.
const (
	ReasonDependenciesReady    = "DependenciesReady"
	ReasonDependenciesNotReady = "DependenciesNotReady"
	ReasonSandboxSuspended     = "SandboxSuspended"
	ReasonSandboxExpired       = "SandboxExpired"
	ReasonPodSucceeded         = "PodSucceeded"
	ReasonPodFailed            = "PodFailed"
	ReasonMultiplePods         = "MultiplePods"
	ReasonInvalidConfiguration = "InvalidConfiguration"
	ReasonReconcilerError      = "ReconcilerError"

	ReasonNotSuspended    = "NotSuspended"
	ReasonPodTerminated   = "PodTerminated"
	ReasonPodTerminating  = "PodTerminating"
	ReasonPodNotOwned     = "PodNotOwned"
	ReasonPodStateUnknown = "PodStateUnknown"

	ReasonPodScheduled         = "PodScheduled"
	ReasonPodSchedulingUnknown = "PodSchedulingUnknown"
	ReasonPodAbsent            = "PodAbsent"

	ReasonNotFinished = "NotFinished"
)

// Reasons for Ready=False on a claim that make SDKs give up.
const (
	ReasonTemplateNotFound          = "TemplateNotFound"
	ReasonWarmPoolNotFound          = "WarmPoolNotFound"
	ReasonInvalidMetadata           = "InvalidMetadata"
	ReasonEnvVarsInjectionRejected  = "EnvVarsInjectionRejected"
	ReasonVolumeClaimTemplatesError = "VolumeClaimTemplatesError"
	ReasonClaimExpired              = "ClaimExpired"
)

// Other reasons for Ready=False on a claim.
const (
	ReasonSandboxMissing       = "SandboxMissing"
	ReasonSandboxNotReady      = "SandboxNotReady"
	ReasonSandboxCreatePending = "SandboxCreatePending"
	ReasonAdoptionConflict     = "AdoptionConflict"
)

// Reasons of the Stuck condition, which also uses ReasonInvalidConfiguration.
const (
	ReasonImageUnavailable    = "ImageUnavailable"
	ReasonRuntimeClassMissing = "RuntimeClassMissing"
	ReasonQuotaExceeded       = "QuotaExceeded"
	ReasonTooManyAwake        = "TooManyAwake"
	ReasonUnschedulable       = "Unschedulable"
	ReasonRefused             = "Refused"
	ReasonNameTaken           = "NameTaken"
	ReasonStartFailed         = "StartFailed"
	ReasonFenceCheckFailed    = "FenceCheckFailed"
	ReasonNodeLost            = "NodeLost"
)
