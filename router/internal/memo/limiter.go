package memo

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

const (
	// sharesInTotal is how many parties at full rate it takes to use up a Limiter.
	sharesInTotal = 5
	maxParties    = 4096
)

// Limiter gives each party a rate, and all parties together five times that,
// so that no one party can starve the others.
type Limiter struct {
	perSecond, burst int
	total            *rate.Limiter

	mu      sync.Mutex // makes "get or add" on parties one step
	parties *lru.Cache
}

// NewLimiter takes one party's rate and burst.
func NewLimiter(perSecond, burst int) *Limiter {
	return &Limiter{
		perSecond: perSecond,
		burst:     burst,
		total:     rate.NewLimiter(rate.Limit(perSecond*sharesInTotal), burst*sharesInTotal),
		parties:   lru.New(maxParties),
	}
}

// Allow reports whether party may go ahead now, and charges it if so.
func (l *Limiter) Allow(party string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	share, ok := l.parties.Get(party)
	if !ok {
		share = rate.NewLimiter(rate.Limit(l.perSecond), l.burst)
		l.parties.Add(party, share)
	}
	return share.(*rate.Limiter).Allow() && l.total.Allow()
}
