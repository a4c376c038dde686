package admit

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
)

// askFor is how long a sandbox gets to fall asleep. One that has not is in use or busy, and another is asked.
const askFor = 25 * time.Second

// decline is what is remembered of a sandbox that was idle when asked, and stayed awake. Each ask restarts its own idle
// timeout, so the rests between asks double until that has time to run out.
type decline struct {
	askedAt time.Time
	rest    time.Duration
}

// Asked reports whether a Sandbox should sleep as soon as it is idle, and for how much longer that holds.
func (a *Admission) Asked(sandbox *agents.Sandbox) (left time.Duration, asked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	since, asked := a.asked[sandbox.UID]
	if last := a.declined[sandbox.UID]; asked && last.askedAt != since && meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionKeptAwake) {
		a.declined[sandbox.UID] = decline{since, 2 * max(last.rest, askFor)}
	}
	left = askFor - a.clock.Since(since)
	return left, asked && left > 0
}

// Stopped is for a Sandbox that has no pod. It has made its room, so it need not sleep again when it next wakes.
func (a *Admission) Stopped(sandbox *agents.Sandbox) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.asked, sandbox.UID)
	delete(a.declined, sandbox.UID)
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
	maps.DeleteFunc(a.asked, func(_ types.UID, since time.Time) bool { return now.Sub(since) >= askFor })
	// One that could have been asked for another whole rest, and was not, has gone or is no longer in anyone's way.
	maps.DeleteFunc(a.declined, func(_ types.UID, last decline) bool { return now.Sub(last.askedAt) > 2*last.rest })
	var idle []*agents.Sandbox
	lastUse := map[*agents.Sandbox]time.Time{}
	for _, sandbox := range awake {
		used := api.ActiveUntil(sandbox.Annotations)
		conditions, last := sandbox.Status.Conditions, a.declined[sandbox.UID]
		// The routers report a sandbox's use only if it has this annotation, which it has if its policy lets it sleep.
		if sandbox.Annotations[api.AnnotationIdleTimeout] != "" && !used.After(now) && !a.leaving(sandbox, now) && now.Sub(last.askedAt) >= last.rest &&
			api.PhaseOf(conditions) == api.PhaseRunning && meta.IsStatusConditionTrue(conditions, api.ConditionSavable) {
			idle, lastUse[sandbox] = append(idle, sandbox), used
		}
	}
	slices.SortFunc(idle, func(a, b *agents.Sandbox) int { return lastUse[a].Compare(lastUse[b]) })
	idle = idle[:min(count, len(idle))]
	for _, sandbox := range idle {
		a.asked[sandbox.UID] = now
		a.sandboxes.Ring(client.ObjectKeyFromObject(sandbox))
	}
	return idle
}
