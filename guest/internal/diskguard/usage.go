package diskguard

import (
	"maps"
	"sync"
	"time"
)

// usage caches the latest result of Guard.Usage.
type usage struct {
	mu    sync.Mutex
	used  int64
	until time.Time
}

// Usage returns how many bytes count towards Options.Limit, and that limit. It does a separate walk, so that calling it
// does not affect the guard's state. The result is cached for long enough that these walks take at most 5% of the time.
func (g *Guard) Usage() (used, limit int64) {
	g.usage.mu.Lock()
	defer g.usage.mu.Unlock()
	if began := time.Now(); began.After(g.usage.until) {
		g.mu.Lock()
		w := g.newWalk(g.whole)
		w.before = maps.Clone(w.before) // The guard may change its map while this walk reads it.
		g.mu.Unlock()
		for _, f := range g.whole.folders {
			w.add(f)
		}
		g.usage.used, g.usage.until = w.total, time.Now().Add(restAfterAlarm*time.Since(began))
	}
	return g.usage.used, g.whole.limit
}
