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

// decline records that a sandbox was asked to sleep and stayed awake. Each request restarts the sandbox's own idle
// timeout, so the pause between requests doubles until that timeout has time to expire.
type decline struct {
	askedAt time.Time
	pause   time.Duration
}

// Asked reports whether a Sandbox should sleep as soon as it is idle, and for how much longer that holds.
func (a *Admission) Asked(sandbox *agents.Sandbox) (left time.Duration, asked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	since, asked := a.asked[sandbox.UID]
	if last := a.declined[sandbox.UID]; asked && last.askedAt != since &&
		meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionKeptAwake) {
		a.declined[sandbox.UID] = decline{since, 2 * max(last.pause, askFor)}
	}
	left = askFor - a.clock.Since(since)
	return left, asked && left > 0
}

// Stopped withdraws the request to sleep from a Sandbox that has no pod, so that it does not sleep again as soon as it
// wakes.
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

// askToSleep asks up to count of the least recently used sandboxes to sleep, and returns them. Each may decline, since
// only its own reconcile can tell whether sleep would lose work. Being asked counts as a use, so one that declines is
// asked last next time.
func (a *Admission) askToSleep(awake []*agents.Sandbox, count int, now time.Time) []*agents.Sandbox {
	if count <= 0 {
		return nil
	}
	maps.DeleteFunc(a.asked, func(_ types.UID, since time.Time) bool { return now.Sub(since) >= askFor })
	// Forget a decline after twice its pause. By then the sandbox is gone, or its room is no longer needed.
	maps.DeleteFunc(a.declined, func(_ types.UID, last decline) bool { return now.Sub(last.askedAt) > 2*last.pause })
	var idle []*agents.Sandbox
	lastUse := map[*agents.Sandbox]time.Time{}
	for _, sandbox := range awake {
		used := api.ActiveUntil(sandbox.Annotations)
		conditions, last := sandbox.Status.Conditions, a.declined[sandbox.UID]
		// Only a sandbox whose policy lets it sleep has the idle timeout annotation, and routers report use only for
		// those.
		if sandbox.Annotations[api.AnnotationIdleTimeout] != "" && !used.After(now) &&
			!a.leaving(sandbox, now) && now.Sub(last.askedAt) >= last.pause &&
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
