package api

// ConditionQuarantined is present, and True, while a SandboxAlert holds a sandbox stopped. Claims mirror it.
const ConditionQuarantined = "Quarantined"

// ReasonQuarantined is the reason of that condition, and of the Ready condition meanwhile.
const ReasonQuarantined = "Quarantined"
