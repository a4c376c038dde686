package api

// Condition types. The controller copies (mirrors) a Sandbox's conditions to its claim, except Suspended and
// PodScheduled.
const (
	ConditionReady        = "Ready"
	ConditionSuspended    = "Suspended"
	ConditionPodScheduled = "PodScheduled"
	ConditionFinished     = "Finished"
	// ConditionStuck is present only while a sandbox is blocked by a problem that a person has to fix. Its reason names
	// the kind of problem.
	ConditionStuck = "Stuck"
	// ConditionIsolated is present while the sandbox has a pod. It is True if the pod has its own kernel (gVisor or
	// Kata) and is fenced by network policies.
	ConditionIsolated = "Isolated"
	// ConditionPolicyMissing is present while the SandboxPolicy that a sandbox names does not exist. All of the
	// sandbox's outbound traffic is denied in the meantime.
	ConditionPolicyMissing = "PolicyMissing"
	// ConditionNetworkApplied is present on a claim that has AnnotationNetwork. While it is False, the sandbox keeps
	// its previous network settings.
	ConditionNetworkApplied = "NetworkApplied"
)

// ReasonNetworkRefused is the reason when NetworkApplied is False. It is also the reason why a claim gets no sandbox if
// it asks for more network access than its policy offers.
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
