package sandbox

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
)

// keptStatus is the status that goes with each reason of MemoryKept and FilesKept.
var keptStatus = map[string]metav1.ConditionStatus{
	api.ReasonSaving: metav1.ConditionUnknown, api.ReasonRestoring: metav1.ConditionUnknown,
	api.ReasonSaved: metav1.ConditionTrue, api.ReasonRestored: metav1.ConditionTrue, api.ReasonNotStopped: metav1.ConditionTrue,
	api.ReasonFilesOnly: metav1.ConditionFalse, api.ReasonVolumesOnly: metav1.ConditionFalse, api.ReasonSaveFailed: metav1.ConditionFalse,
	api.ReasonMemoryLost: metav1.ConditionFalse, api.ReasonFilesLost: metav1.ConditionFalse,
}

func noteIn(conditions []metav1.Condition, kind string) lifecycle.Note {
	if condition := meta.FindStatusCondition(conditions, kind); condition != nil {
		return lifecycle.Note{Reason: condition.Reason, Message: condition.Message}
	}
	return lifecycle.Note{}
}

func storedRecord(status *agents.SandboxStatus) lifecycle.Record {
	conditions := status.Conditions
	record := lifecycle.Record{
		Phase:  api.PhaseOf(conditions),
		Memory: noteIn(conditions, api.ConditionMemoryKept), Files: noteIn(conditions, api.ConditionFilesKept),
		KeptAwake: noteIn(conditions, api.ConditionKeptAwake), Lost: noteIn(conditions, api.ConditionLost),
	}
	if record.Phase == "" && len(conditions) > 0 {
		// The status was stored with no phase, and with one condition for both memory and files.
		record.Phase, record.Files = inferPhase(status), record.Memory
		if record.Files.Reason == api.ReasonMemoryLost {
			record.Files.Reason = api.ReasonFilesLost
		}
	}
	return record
}

// inferPhase migrates a status that has no Phase condition.
func inferPhase(status *agents.SandboxStatus) api.Phase {
	switch conditions := status.Conditions; {
	case meta.IsStatusConditionTrue(conditions, api.ConditionReady):
		return api.PhaseRunning
	case meta.IsStatusConditionTrue(conditions, api.ConditionQuarantined):
		return api.PhaseQuarantined
	case noteIn(conditions, api.ConditionReady).Reason == api.ReasonSandboxSuspended:
		return api.PhaseSuspending
	case meta.IsStatusConditionTrue(conditions, api.ConditionAsleep):
		return api.PhaseFallingAsleep
	case meta.IsStatusConditionFalse(conditions, api.ConditionAsleep):
		return api.PhaseWaking
	case meta.IsStatusConditionTrue(conditions, api.ConditionFinished):
		return api.PhaseFinished
	case noteIn(conditions, api.ConditionStuck).Reason == api.ReasonNodeLost:
		return api.PhaseUnready
	default:
		return api.PhaseStarting
	}
}

// setRecord writes a decision into the conditions.
func setRecord(c kubestatus.Conditions, decision lifecycle.Decision) {
	for _, kept := range []struct {
		kind string
		lifecycle.Note
	}{{api.ConditionMemoryKept, decision.Memory}, {api.ConditionFilesKept, decision.Files}} {
		// Rewrite a condition only if it changed or a suspension was just refused. Its observedGeneration then tells
		// a client whether its own suspension failed.
		refused := kept.Reason == api.ReasonSaveFailed && decision.Phase == api.PhaseSuspending &&
			decision.Action == lifecycle.TendPod
		if refused || kept.Note != noteIn(*c.List, kept.kind) {
			c.Set(kept.kind, keptStatus[kept.Reason], kept.Reason, kept.Message)
		}
	}
	if decision.Phase != "" && decision.Phase != api.PhaseOf(*c.List) {
		c.Restate(api.ConditionPhase, string(decision.Phase), "")
	}
	if decision.NewLoss {
		c.Restate(api.ConditionLost, decision.Lost.Reason, decision.Lost.Message)
	}
	if decision.KeptAwake.Reason == "" {
		meta.RemoveStatusCondition(c.List, api.ConditionKeptAwake)
	} else {
		c.Set(api.ConditionKeptAwake, metav1.ConditionTrue, decision.KeptAwake.Reason, decision.KeptAwake.Message)
	}
}

// announce records the metrics and Events for a status that has just been written.
func (p *pass) announce(decision lifecycle.Decision) {
	if reason := decision.Memory.Reason; reason != p.stored.Memory.Reason && keptStatus[reason] != metav1.ConditionUnknown {
		p.Observer.Settled(reason)
	}
	var warning lifecycle.Note
	switch {
	case decision.NewLoss:
		warning = decision.Lost
		p.Observer.Lost(warning.Reason)
	case decision.Files.Reason == api.ReasonSaveFailed && p.stored.Files.Reason != api.ReasonSaveFailed:
		warning = decision.Files
	default:
		return
	}
	problem := &kubestatus.Problem{Reason: warning.Reason, Message: warning.Message}
	p.Events.Warn(p.sandbox, problem)
	if p.claim != nil {
		p.Events.Warn(p.claim, problem)
	}
}
