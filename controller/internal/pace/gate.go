// Package pace makes background writes yield to claims, since both wait for the same API server.
package pace

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
)

const (
	// Retry is how long background work waits before it asks the gate again.
	Retry = 50 * time.Millisecond
	// The gate stays shut after a claim for as long as that claim took, within these
	// bounds. So the slower the API server gets, the less else is asked of it.
	minLinger, maxLinger = 15 * time.Millisecond, 500 * time.Millisecond
	// longestYield keeps an endless burst from starving the work it depends on.
	longestYield = 5 * time.Second
	// While claims take longer than slowClaim, more work would only slow them further, so it yields for longer.
	slowClaim, longestSlowYield = 60 * time.Millisecond, 20 * time.Second
	// lull is the pause that ends a stream of claims.
	lull = 1200 * time.Millisecond
)

// Gate knows whether claims are being served.
type Gate struct {
	clock clock.PassiveClock
	// postponed holds when each object's work was first put off.
	postponed *cache.Expiring

	mu        sync.Mutex
	serving   int
	busySince time.Time
	lastDone  time.Time
	linger    time.Duration
}

// NewGate returns an idle gate.
func NewGate(clock clock.PassiveClock) *Gate {
	return &Gate{clock: clock, postponed: cache.NewExpiring()}
}

// Serve marks a claim as being served until done is called.
func (g *Gate) Serve() (done func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	began := g.clock.Now()
	if !g.active(began) {
		g.busySince = began
	}
	g.serving++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.serving--
		g.lastDone = g.clock.Now()
		g.linger = min(max(g.lastDone.Sub(began), minLinger), maxLinger)
	}
}

// Busy reports whether all background work should wait.
func (g *Gate) Busy() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, limit := g.clock.Now(), longestYield
	if g.linger > slowClaim {
		limit = longestSlowYield
	}
	return g.active(now) && now.Sub(g.busySince) < limit
}

// Streaming reports whether claims keep coming, so that another is likely soon.
func (g *Gate) Streaming() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.serving > 0 || g.clock.Since(g.lastDone) < lull
}

// Postpone returns how long work on an object that nobody waits for should be put off, or zero.
// It waits for a lull, but not for ever. A sandbox that is released meanwhile never needs it.
func (g *Gate) Postpone(object types.UID) time.Duration {
	if g.Streaming() {
		first, known := g.postponed.Get(object)
		if !known {
			first = g.clock.Now()
			g.postponed.Set(object, first, time.Minute)
		}
		if g.clock.Since(first.(time.Time)) < longestYield || g.Busy() {
			return lull / 4
		}
	}
	g.postponed.Delete(object)
	return 0
}

func (g *Gate) active(now time.Time) bool {
	return g.serving > 0 || now.Sub(g.lastDone) < g.linger
}
