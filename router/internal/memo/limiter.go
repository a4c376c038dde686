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
	// A party's reserve is what it still gets once the total is used up. It
	// covers a new caller's first checks, or renewing a pod's identity.
	reservePerSecond, reserveBurst = 1, 10
	// reservesPerSecond bounds all reserves together.
	reservesPerSecond = 1000
)

// Limiter gives each party a rate, and all parties together five times that rate, so that one party cannot starve the
// others. Once the total is used up, each party still has a small reserve, so that a few parties together cannot
// either.
type Limiter struct {
	perSecond, burst int
	total, reserves  *rate.Limiter

	mu      sync.Mutex // makes "get or add" on parties one step
	parties *lru.Cache
}

type share struct{ own, reserve *rate.Limiter }

// NewLimiter takes one party's rate and burst.
func NewLimiter(perSecond, burst int) *Limiter {
	return &Limiter{
		perSecond: perSecond,
		burst:     burst,
		total:     rate.NewLimiter(rate.Limit(perSecond*sharesInTotal), burst*sharesInTotal),
		reserves:  rate.NewLimiter(reservesPerSecond, 2*reservesPerSecond),
		parties:   lru.New(maxParties),
	}
}

// Allow reports whether party may go ahead now, and charges it if so.
func (l *Limiter) Allow(party string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, ok := l.parties.Get(party)
	if !ok {
		found = share{rate.NewLimiter(rate.Limit(l.perSecond), l.burst), rate.NewLimiter(reservePerSecond, reserveBurst)}
		l.parties.Add(party, found)
	}
	s := found.(share)
	return s.own.Allow() && (l.total.Allow() || s.reserve.Allow() && l.reserves.Allow())
}
