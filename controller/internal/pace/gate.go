// Package pace makes background writes yield to claims that are waiting for a sandbox.
package pace

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// Retry is how long background work waits before it asks the gate again.
	Retry = 50 * time.Millisecond
	// linger bridges the gaps between the claims of one burst.
	linger = 15 * time.Millisecond
	// longestYield keeps an endless burst from starving the refills it depends on.
	longestYield = 3 * time.Second
)

// Gate knows whether claims are being served.
type Gate struct {
	clock clock.PassiveClock

	mu        sync.Mutex
	serving   int
	busySince time.Time
	lastDone  time.Time
}

// NewGate returns an idle gate.
func NewGate(clock clock.PassiveClock) *Gate { return &Gate{clock: clock} }

// Serve marks a claim as being served until done is called.
func (g *Gate) Serve() (done func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now := g.clock.Now(); !g.active(now) {
		g.busySince = now
	}
	g.serving++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.serving--
		g.lastDone = g.clock.Now()
	}
}

// Busy reports whether background work should wait.
func (g *Gate) Busy() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.clock.Now()
	return g.active(now) && now.Sub(g.busySince) < longestYield
}

func (g *Gate) active(now time.Time) bool {
	return g.serving > 0 || now.Sub(g.lastDone) < linger
}
