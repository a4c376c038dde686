package diskguard

import (
	"sync"
	"time"
)

// usage is the latest answer of Guard.Usage.
type usage struct {
	mu    sync.Mutex
	used  int64
	until time.Time
}

// Usage returns how much counts towards Options.Limit, and that limit. It makes a walk of its own, so that asking
// changes nothing for the guard. Walks take at most 5% of the time, and in between the last answer stands.
func (g *Guard) Usage() (used, limit int64) {
	g.usage.mu.Lock()
	defer g.usage.mu.Unlock()
	if began := time.Now(); began.After(g.usage.until) {
		g.mu.Lock()
		w := g.newWalk(g.whole)
		g.mu.Unlock()
		for _, f := range g.whole.folders {
			w.add(f)
		}
		g.usage.used, g.usage.until = w.total, time.Now().Add(restAfterAlarm*time.Since(began))
	}
	return g.usage.used, g.whole.limit
}
