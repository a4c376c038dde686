package api

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionPhase holds a Sandbox's Phase as its reason, and is always True. Claims mirror it.
// It is a condition because a new status field would be dropped by agent-sandbox's typed clients.
const ConditionPhase = "Phase"

// Phase is where a Sandbox is in its life. The controller decides it, and everything else only reads it.
type Phase string

// The phases. A Sandbox that the controller has not reported on yet has the empty Phase.
const (
	// PhaseStarting means that the sandbox has not been ready yet.
	PhaseStarting Phase = "Starting"
	// PhaseRunning means that the sandbox serves requests.
	PhaseRunning Phase = "Running"
	// PhaseUnready means that a sandbox which was running fails its readiness probe, or that its node has stopped
	// reporting.
	PhaseUnready Phase = "Unready"
	// PhaseFallingAsleep means that the sandbox was idle, and is being saved and stopped.
	PhaseFallingAsleep Phase = "FallingAsleep"
	// PhaseAsleep means that the sandbox has no pod, and that a request wakes it.
	PhaseAsleep Phase = "Asleep"
	// PhaseMoving means that the pod is being evicted or deleted. The sandbox is saved, and then wakes in a new pod.
	PhaseMoving Phase = "Moving"
	// PhaseWaking means that the sandbox is on its way back to Running, after a stop or a crash. Forks start here too.
	PhaseWaking Phase = "Waking"
	// PhaseSuspending means that the owner has suspended the sandbox, and that its pod is still there.
	PhaseSuspending Phase = "Suspending"
	// PhaseSuspended means that the sandbox has no pod until its owner resumes it.
	PhaseSuspended Phase = "Suspended"
	// PhaseQuarantined means that the sandbox is kept stopped because of an alert.
	PhaseQuarantined Phase = "Quarantined"
	// PhaseFinished means that the pod has exited and will not be replaced.
	PhaseFinished Phase = "Finished"
	// PhaseExpired means that the sandbox has reached its end of life.
	PhaseExpired Phase = "Expired"
)

// PhaseOf reads the phase from the conditions of a Sandbox or a claim.
func PhaseOf(conditions []metav1.Condition) Phase {
	if phase := meta.FindStatusCondition(conditions, ConditionPhase); phase != nil {
		return Phase(phase.Reason)
	}
	return ""
}
