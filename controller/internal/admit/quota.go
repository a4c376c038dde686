package admit

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
)

const (
	// fullFor is how long a namespace counts as full. It is longer than the pause between retries of a refused pod.
	fullFor = 30 * time.Second
	// quotaLag is how long Kubernetes gets to subtract a deleted pod from the quota's usage.
	quotaLag = 2 * time.Second
	// surplusPatience is how long a Sandbox waits for waiting pods and surplus spares to make way.
	surplusPatience = 10 * time.Second
	// At most maxAsked sandboxes are asked to sleep for one Sandbox in each askPeriod, since its pod may never fit.
	maxAsked, askPeriod = 8, 5 * time.Minute
)

// quota is what is known of a namespace that has lately had no room for a pod.
type quota struct {
	// fullAt is when any sandbox's pod last found no room. crowdedAt is the same, but ignores spares.
	fullAt, crowdedAt time.Time
	// surplusAt is when waiting pods or surplus spares were last being removed to make room.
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

// Crowded reports whether a quota has lately refused the pod of a sandbox other than a spare.
func (a *Admission) Crowded(namespace string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := a.quotas[namespace]
	return q != nil && a.clock.Since(q.crowdedAt) < fullFor
}

// NoteFull records that a pod found no room, so that waiting pods and surplus spares are removed. wanted means that
// someone is waiting for the pod.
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

// MakeRoom asks an idle sandbox to sleep, on behalf of a Sandbox whose pod a quota has refused. It reports whether room
// is expected soon, from that sleep or from surplus pods being removed, and how long the Sandbox has waited.
func (a *Admission) MakeRoom(sandbox *agents.Sandbox, surplus bool) (coming bool, waited time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key, now, q := client.ObjectKeyFromObject(sandbox), a.clock.Now(), a.quotaOf(sandbox.Namespace)
	if q.refused[key] == nil {
		q.refused[key] = &refused{since: now}
	}
	r, awake := q.refused[key], a.kube.Awake(sandbox.Namespace, "")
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
