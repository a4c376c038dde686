package admit

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// Group names the sandboxes under one policy.
type Group struct{ Namespace, Policy string }

// room is the queue for a Group's maxAwake. It exists only while sandboxes wait, hold grants or need to be put to
// sleep.
type room struct {
	queue
	limit int
	// askedAt rate-limits the search for idle sandboxes, which repeats for as long as all are busy.
	askedAt time.Time
}

// occupant returns the UID under which a sandbox holds a slot. That is its claim's, if it has one, because a claim gets
// its slot before it has a sandbox.
func occupant(sandbox *agents.Sandbox) types.UID {
	if claim := ownership.Claim(sandbox); claim != nil {
		return claim.UID
	}
	return sandbox.UID
}

// MayWake reports whether a Sandbox may have a pod under its policy's limit. If not, it says for how long it has
// waited, and gets another pass when it may.
func (a *Admission) MayWake(sandbox *agents.Sandbox, group Group, limit int) (ok bool, waited time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key, now, r := client.ObjectKeyFromObject(sandbox), a.clock.Now(), a.roomOf(group, limit)
	awake := a.kube.Awake(group.Namespace, group.Policy)
	for _, other := range awake {
		if other.UID == sandbox.UID {
			return true, 0 // It only replaces its pod.
		}
	}
	if !r.enter(key, occupant(sandbox), a.freeIn(r, awake, now), now) {
		return false, a.join(&r.queue, key, now)
	}
	if a.places[key].queue == &r.queue {
		a.leaveQueue(key)
	}
	return true, 0
}

// MayBind reports whether a claim may take a spare under its policy's limit.
func (a *Admission) MayBind(claim *extensions.SandboxClaim, group Group, limit int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, r := a.clock.Now(), a.roomOf(group, limit)
	return r.enter(types.NamespacedName{}, claim.UID, a.freeIn(r, a.kube.Awake(group.Namespace, group.Policy), now), now)
}

// Enforce has sandboxes put to sleep if a Group has too many awake, as after its limit was lowered.
func (a *Admission) Enforce(group Group, limit int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if limit > 0 {
		a.roomOf(group, limit)
	} else if r := a.rooms[group]; r != nil {
		r.limit = 0
	}
}

func (a *Admission) roomOf(group Group, limit int) *room {
	if a.rooms[group] == nil {
		a.rooms[group] = &room{}
	}
	a.rooms[group].limit = limit
	return a.rooms[group]
}

func (a *Admission) freeIn(r *room, awake []*agents.Sandbox, now time.Time) int {
	shown := map[types.UID]bool{}
	if len(r.grants) > 0 {
		for _, sandbox := range awake {
			shown[occupant(sandbox)] = true
		}
	}
	return r.limit - len(awake) - r.unseen(now, a.places, func(uid types.UID) bool { return shown[uid] })
}

func (a *Admission) tendRooms(now time.Time) {
	const searchEvery = 250 * time.Millisecond
	for group, r := range a.rooms {
		if r.limit == 0 {
			delete(a.rooms, group) // The change of the policy brings those that wait another pass.
			continue
		}
		awake := a.kube.Awake(group.Namespace, group.Policy)
		free := a.freeIn(r, awake, now)
		a.ring(r.next(free))
		// A tenth is kept free, so that most wakes and claims need not wait for another sandbox to be saved.
		lacking := len(r.waiting) + r.limit/10 - free
		if lacking <= 0 && r.empty() {
			delete(a.rooms, group)
		} else if lacking > 0 && now.Sub(r.askedAt) >= searchEvery {
			r.askedAt = now
			a.askToSleep(awake, lacking-a.countLeaving(awake, now), now)
		}
	}
}
