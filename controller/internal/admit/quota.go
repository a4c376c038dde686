package admit

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
)

const (
	// fullFor is how long a namespace counts as full. It is longer than the pause between tries at a refused pod.
	fullFor = 30 * time.Second
	// quotaLag is how long Kubernetes gets to take a pod that has gone off the quota.
	quotaLag = 2 * time.Second
	// surplusPatience is how long a Sandbox waits for waiting pods and surplus spares to make way.
	surplusPatience = 10 * time.Second
	// One Sandbox has at most maxAsked others asked in each askPeriod, since its pod may be one that can never fit.
	maxAsked, askPeriod = 8, 5 * time.Minute
)

// quota is what is known of a namespace that has lately had no room for a pod.
type quota struct {
	// fullAt is when any sandbox's pod last found no room, and crowdedAt when one that somebody wants did.
	fullAt, crowdedAt time.Time
	// surplusAt is when pods that are only there in case were last making way.
	surplusAt time.Time
	refused   map[types.NamespacedName]*refused
}

// refused is a Sandbox whose pod a quota has refused.
type refused struct {
	since time.Time
	// sleeper is the last Sandbox that was asked to make room for it, which it waits for until dueAt.
	sleeper types.UID
	dueAt   time.Time
	asked   int
}

// OnFull has a function called when a namespace turns out to be full. It must be called before Start.
func (a *Admission) OnFull(call func(namespace string)) { a.onFull = append(a.onFull, call) }

// Full reports whether a sandbox's pod, even a spare's, has lately found no room in a namespace.
func (a *Admission) Full(namespace string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.quotas[namespace] != nil
}

// Crowded reports whether that was a pod which somebody wants.
func (a *Admission) Crowded(namespace string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := a.quotas[namespace]
	return q != nil && a.clock.Since(q.crowdedAt) < fullFor
}

// NoteFull records that a pod has found no room, so that those which are only there in case make way.
func (a *Admission) NoteFull(namespace string, wanted bool) {
	a.mu.Lock()
	q, now := a.quotaOf(namespace), a.clock.Now()
	if q.fullAt = now; wanted {
		q.crowdedAt = now
	}
	a.mu.Unlock()
	for _, call := range a.onFull {
		call(namespace)
	}
}

func (a *Admission) quotaOf(namespace string) *quota {
	if a.quotas[namespace] == nil {
		a.quotas[namespace] = &quota{fullAt: a.clock.Now(), refused: map[types.NamespacedName]*refused{}}
	}
	return a.quotas[namespace]
}

// MakeRoom asks an idle sandbox to sleep for one whose pod a quota has refused. It reports whether room is on its way,
// from that or from a surplus of pods that are leaving, and for how long the Sandbox has been refused.
func (a *Admission) MakeRoom(sandbox *agents.Sandbox, surplus bool) (coming bool, waited time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key, now, q := client.ObjectKeyFromObject(sandbox), a.clock.Now(), a.quotaOf(sandbox.Namespace)
	if q.refused[key] == nil {
		q.refused[key] = &refused{since: now}
	}
	r, awake := q.refused[key], a.store.Awake(sandbox.Namespace, "")
	if slices.ContainsFunc(awake, func(s *agents.Sandbox) bool { return s.UID == r.sleeper && a.leaving(s, now) }) {
		r.dueAt = now.Add(quotaLag)
	}
	if now.Sub(r.dueAt) > askPeriod {
		r.asked = 0
	}
	if now.After(r.dueAt) && r.asked < maxAsked {
		for _, sleeper := range a.askToSleep(awake, 1, now) {
			r.sleeper, r.dueAt, r.asked = sleeper.UID, now.Add(quotaLag), r.asked+1
		}
	}
	if waited = now.Sub(r.since); surplus && waited < surplusPatience {
		q.surplusAt = now
	}
	return now.Before(r.dueAt) || now.Sub(q.surplusAt) < quotaLag, waited
}

// leaveQuota also calls off a sleep that is no longer needed.
func (a *Admission) leaveQuota(key types.NamespacedName) {
	if q := a.quotas[key.Namespace]; q != nil && q.refused[key] != nil {
		delete(a.asked, q.refused[key].sleeper)
		delete(q.refused, key)
	}
}

func (q *quota) makesRoom(now time.Time) bool {
	if q == nil {
		return false
	}
	for _, r := range q.refused {
		if now.Before(r.dueAt) {
			return true
		}
	}
	return false
}

func (a *Admission) tendQuotas(now time.Time) {
	for namespace, q := range a.quotas {
		if now.Sub(q.fullAt) >= fullFor {
			delete(a.quotas, namespace)
		}
	}
}
