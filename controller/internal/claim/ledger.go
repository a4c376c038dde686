package claim

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// ledger is the leader's in-memory record of picks that its cache may not show yet. Losing it is safe, because a new
// leader waits until its cache has caught up.
type ledger struct {
	mu      sync.Mutex
	entries map[types.NamespacedName]*entry
	// reserved holds the spares that some entry has picked.
	reserved map[types.UID]bool
	// unserved holds, by namespace, the claims with no sandbox.
	unserved map[string]map[string]bool
}

// entry is one claim's record. Only the claim's own pass touches it, and passes of one claim never overlap.
type entry struct {
	uid       types.UID
	firstSeen time.Time
	// waitingSince is when the claim began to wait. It is zero once the claim has been Ready, or if an earlier leader
	// gave it its sandbox.
	waitingSince time.Time
	// pick is a Sandbox that was, or may have been, bound to the claim, while the cache does not show that yet.
	pick *agents.Sandbox
	// reservation is the pick's UID if it was a spare.
	reservation types.UID
	// counted means that the claim has been counted in its pools' demand.
	counted bool
}

func newLedger() *ledger {
	return &ledger{entries: map[types.NamespacedName]*entry{}, reserved: map[types.UID]bool{}, unserved: map[string]map[string]bool{}}
}

// open returns a claim's entry, and notes whether the claim still needs a sandbox.
func (l *ledger) open(claim *extensions.SandboxClaim, now time.Time) *entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := client.ObjectKeyFromObject(claim)
	e := l.entries[key]
	if e == nil || e.uid != claim.UID {
		l.dropLocked(e)
		e = &entry{uid: claim.UID, firstSeen: now}
		if claim.Status.Sandbox.Name == "" {
			// Include the time spent waiting for a worker or a leader. creationTimestamp is rounded down to whole
			// seconds, so only the part beyond one second is certain.
			e.waitingSince = now.Add(-max(now.Sub(claim.CreationTimestamp.Time)-time.Second, 0))
		}
		l.entries[key] = e
	}
	l.setUnservedLocked(key, claim.Status.Sandbox.Name == "")
	return e
}

func (l *ledger) forget(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropLocked(l.entries[key])
	delete(l.entries, key)
	l.setUnservedLocked(key, false)
}

// reserve picks the first candidate that is usable and not another claim's pick, or returns nil. It calls usable under
// the lock, so that another claim cannot bind and release a spare between the two checks.
func (l *ledger) reserve(e *entry, candidates []*agents.Sandbox, usable func(*agents.Sandbox) bool) *agents.Sandbox {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropLocked(e)
	for _, candidate := range candidates {
		if !l.reserved[candidate.UID] && usable(candidate) {
			l.reserved[candidate.UID] = true
			e.pick, e.reservation = candidate.DeepCopy(), candidate.UID
			return e.pick.DeepCopy()
		}
	}
	return nil
}

// drop forgets an entry's pick.
func (l *ledger) drop(e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropLocked(e)
}

func (l *ledger) dropLocked(e *entry) {
	if e != nil {
		delete(l.reserved, e.reservation)
		e.pick, e.reservation = nil, ""
	}
}

func (l *ledger) setUnservedLocked(key types.NamespacedName, unserved bool) {
	names := l.unserved[key.Namespace]
	switch {
	case unserved && names == nil:
		l.unserved[key.Namespace] = map[string]bool{key.Name: true}
	case unserved:
		names[key.Name] = true
	default:
		if delete(names, key.Name); len(names) == 0 {
			delete(l.unserved, key.Namespace)
		}
	}
}

func (l *ledger) unservedIn(namespace string) []reconcile.Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	var requests []reconcile.Request
	for name := range l.unserved[namespace] {
		requests = append(requests, reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}})
	}
	return requests
}
