package sandbox

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// maxHistory bounds what the history adds to every copy of a Sandbox.
const maxHistory = 20

// interruptions are the phases that the history notes. The others only lead to one of these or back to Running.
var interruptions = []api.Phase{
	api.PhaseAsleep, api.PhaseSuspended, api.PhaseMoving, api.PhaseUnready,
	api.PhaseQuarantined, api.PhaseFinished, api.PhaseExpired,
}

// setHistory changes the history only together with the phase, so that it never causes a write.
func (p *pass) setHistory(c kubestatus.Conditions, phase api.Phase) {
	if phase == "" || phase == p.stored.Phase {
		return
	}
	before := p.sandbox.Status.Conditions
	history := api.PhaseHistoryOf(before)
	known := len(history)
	if left := meta.FindStatusCondition(before, api.ConditionPhase); known == 0 && left != nil &&
		slices.Contains(interruptions, p.stored.Phase) {
		// The Sandbox was stored without a history, so add the interruption that it is leaving.
		history = append(history, api.PhaseChange{Phase: p.stored.Phase, Time: left.LastTransitionTime.UTC()})
	}
	change := api.PhaseChange{Phase: phase, Time: c.Now.UTC().Truncate(time.Second)}
	if slices.Contains(interruptions, phase) {
		history = append(history, change)
	} else if phase == api.PhaseRunning && p.interrupted(history) {
		if pod := p.pod(); pod != nil {
			change.Node = pod.Spec.NodeName
		}
		history = append(history, change)
	}
	if len(history) > known {
		text, _ := json.Marshal(history[max(len(history)-maxHistory, 0):]) // Strings and present times always encode.
		c.SetWhole(api.ConditionPhaseHistory, metav1.ConditionTrue, api.ReasonRecorded, string(text))
	}
}

// interrupted reports whether the sandbox has stopped or crashed since the history last had it Running.
func (p *pass) interrupted(history []api.PhaseChange) bool {
	var since time.Time
	if len(history) > 0 {
		last := history[len(history)-1]
		if last.Phase != api.PhaseRunning {
			return true
		}
		since = last.Time
	}
	// A crash has no phase of its own. It leaves the sandbox Waking, with a new loss.
	lost := meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionLost)
	return p.stored.Phase == api.PhaseWaking && lost != nil && !lost.LastTransitionTime.Time.Before(since)
}
