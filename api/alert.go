package api

// ConditionQuarantined is present, and True, while a SandboxAlert keeps a sandbox stopped. The controller copies it to
// the sandbox's claim.
const ConditionQuarantined = "Quarantined"

// ReasonQuarantined is the reason of ConditionQuarantined, and of the Ready condition during a quarantine.
const ReasonQuarantined = "Quarantined"
