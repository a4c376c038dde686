package claim

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// refusals are the Problem reasons that are also used as the reason of the claim's Ready condition.
var refusals = []string{
	api.ReasonTemplateNotFound, api.ReasonWarmPoolNotFound, api.ReasonInvalidMetadata,
	api.ReasonEnvVarsInjectionRejected, api.ReasonVolumeClaimTemplatesError, api.ReasonInvalidConfiguration, api.ReasonSnapshotUnavailable,
	api.ReasonNetworkRefused, api.ReasonVolumeRefused,
}

// mirrored are the conditions that a claim copies from its Sandbox.
var mirrored = []string{
	api.ConditionPhase, api.ConditionFinished, api.ConditionIsolated, api.ConditionPolicyMissing, api.ConditionQuarantined,
	api.ConditionAsleep, api.ConditionKeptAwake, api.ConditionMemoryKept, api.ConditionFilesKept, api.ConditionLost,
	api.ConditionPublicPreviews,
}

// blankStatus keeps the claim's conditions and its sandbox's name, and nothing else.
func (p *pass) blankStatus() (*extensions.SandboxClaimStatus, kubestatus.Conditions) {
	old := &p.claim.Status
	status := &extensions.SandboxClaimStatus{
		Conditions: slices.Clone(old.Conditions),
		Sandbox:    extensions.ClaimedSandbox{Name: old.Sandbox.Name, LegacyName: old.Sandbox.LegacyName},
	}
	return status, kubestatus.Conditions{List: &status.Conditions, Generation: p.claim.Generation, Now: p.now}
}

// status derives the claim's status from its sandbox, if it has one, and the pass's error.
func (p *pass) status(sandbox *agents.Sandbox, failure error) extensions.SandboxClaimStatus {
	status, conditions := p.blankStatus()
	problem := kubestatus.AsProblem(failure)
	present := sandbox != nil && sandbox.DeletionTimestamp == nil
	if present {
		status.Sandbox.Name = sandbox.Name
		status.Sandbox.PodIPs = slices.Clone(sandbox.Status.PodIPs)
		status.Sandbox.ServiceFQDN = sandbox.Status.ServiceFQDN
		if p.claim.Spec.SandboxTemplateRef.Name != "" {
			status.Sandbox.LegacyName = sandbox.Name
		}
		for _, kind := range mirrored {
			conditions.Mirror(kind, sandbox.Status.Conditions)
		}
		p.setNetworkApplied(conditions)
	}

	switch {
	case problem != nil:
		conditions.NotReady(readyReason(problem), problem.Message)
	case failure != nil:
		conditions.NotReady(api.ReasonReconcilerError, "Retrying after: "+failure.Error())
	case !present:
		meta.RemoveStatusCondition(conditions.List, api.ConditionPhase)
		conditions.NotReady(api.ReasonSandboxMissing,
			fmt.Sprintf("Sandbox %q is gone, and a claim never gets another. Delete the claim and make a new one. "+
				"To delete it, run `paddock rm -n %s %s`.", status.Sandbox.Name, p.claim.Namespace, p.claim.Name))
	case meta.FindStatusCondition(sandbox.Status.Conditions, api.ConditionReady) == nil:
		conditions.NotReady(api.ReasonSandboxNotReady, "The sandbox is starting.")
	default:
		source := meta.FindStatusCondition(sandbox.Status.Conditions, api.ConditionReady)
		conditions.Set(api.ConditionReady, source.Status, source.Reason, source.Message)
		problem = kubestatus.StuckOn(sandbox.Status.Conditions)
	}
	conditions.Stuck(problem)
	return *status
}

// setServed adds the Served condition to a status that is about to make the claim Ready for the first time.
func (p *pass) setServed(status *extensions.SandboxClaimStatus) {
	// The condition already exists if an earlier write stored it and the response was lost.
	if p.entry.waitingSince.IsZero() || !meta.IsStatusConditionTrue(status.Conditions, api.ConditionReady) ||
		meta.FindStatusCondition(status.Conditions, api.ConditionServed) != nil {
		return
	}
	reason := api.ReasonWarm
	if status.Sandbox.Name == p.claim.Name {
		reason = api.ReasonCold
	}
	took := p.Clock.Since(p.entry.waitingSince).Round(time.Millisecond)
	conditions := kubestatus.Conditions{List: &status.Conditions, Generation: p.claim.Generation, Now: p.now}
	conditions.Set(api.ConditionServed, metav1.ConditionTrue, reason, took.String())
}

func readyReason(problem *kubestatus.Problem) string {
	switch {
	case slices.Contains(refusals, problem.Reason):
		return problem.Reason
	case problem.Reason == api.ReasonNameTaken:
		return api.ReasonAdoptionConflict
	default:
		return api.ReasonSandboxCreatePending
	}
}
