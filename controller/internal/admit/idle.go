package admit

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// askFor is how long a sandbox gets to fall asleep. One that has not is in use or busy, and another is asked.
const askFor = 15 * time.Second

// Asked reports whether a Sandbox should sleep as soon as it is idle, and for how much longer that holds.
func (a *Admission) Asked(sandbox *agents.Sandbox) (left time.Duration, asked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if api.PhaseOf(sandbox.Status.Conditions) == api.PhaseAsleep {
		delete(a.asked, sandbox.UID)
	}
	since, asked := a.asked[sandbox.UID]
	left = askFor - a.clock.Since(since)
	return left, asked && left > 0
}

func (a *Admission) leaving(sandbox *agents.Sandbox, now time.Time) bool {
	phase := api.PhaseOf(sandbox.Status.Conditions)
	return phase == api.PhaseFallingAsleep || now.Sub(a.asked[sandbox.UID]) < askFor
}

func (a *Admission) countLeaving(awake []*agents.Sandbox, now time.Time) (count int) {
	for _, sandbox := range awake {
		if a.leaving(sandbox, now) {
			count++
		}
	}
	return count
}

// askToSleep picks those that were used longest ago, and returns them. Only the sandbox's own pass can tell whether
// sleep would lose anything. Asking counts as a use, so one that declines goes to the back.
func (a *Admission) askToSleep(awake []*agents.Sandbox, count int, now time.Time) []*agents.Sandbox {
	if count <= 0 {
		return nil
	}
	idle := slices.DeleteFunc(slices.Clone(awake), func(sandbox *agents.Sandbox) bool {
		conditions := sandbox.Status.Conditions
		// The routers report a sandbox's use only if it has this annotation, which it has if its policy lets it sleep.
		return sandbox.Annotations[api.AnnotationIdleTimeout] == "" || lastUse(sandbox).After(now) || a.leaving(sandbox, now) ||
			api.PhaseOf(conditions) != api.PhaseRunning || !meta.IsStatusConditionTrue(conditions, api.ConditionSavable)
	})
	slices.SortFunc(idle, func(a, b *agents.Sandbox) int { return lastUse(a).Compare(lastUse(b)) })
	idle = idle[:min(count, len(idle))]
	for uid, since := range a.asked {
		if now.Sub(since) >= askFor {
			delete(a.asked, uid)
		}
	}
	for _, sandbox := range idle {
		a.asked[sandbox.UID] = now
		a.sandboxes.Ring(client.ObjectKeyFromObject(sandbox))
	}
	return idle
}

func lastUse(sandbox *agents.Sandbox) time.Time {
	until, _ := time.Parse(time.RFC3339, sandbox.Annotations[api.AnnotationActiveUntil])
	return until
}
