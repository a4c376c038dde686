package demand

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// maxClaims bounds what is remembered of one pool. It is a minute of claims at over 60 a second.
const maxClaims = 4096

// Meter remembers when each pool was claimed from. The zero Meter is ready for use.
type Meter struct {
	mu     sync.Mutex
	claims map[types.NamespacedName][]time.Time
}

// Note records a claim, whether or not it found a spare.
func (m *Meter) Note(pool types.NamespacedName, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.claims == nil {
		m.claims = map[types.NamespacedName][]time.Time{}
	}
	claims := m.claims[pool]
	for len(claims) >= maxClaims || (len(claims) > 0 && now.Sub(claims[0]) > Window) {
		claims = claims[1:]
	}
	// Workers read the clock before they get here, so their times can be slightly out of order.
	if last := len(claims) - 1; last >= 0 && claims[last].After(now) {
		now = claims[last]
	}
	m.claims[pool] = append(claims, now)
}

// Claims returns a pool's recent claims, in order of time. The last one stays however old it is.
func (m *Meter) Claims(pool types.NamespacedName) []time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.claims[pool])
}

// Forget drops a pool's claims.
func (m *Meter) Forget(pool types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.claims, pool)
}
