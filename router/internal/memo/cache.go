// Package memo reduces the router's load on the API server, with a cache for lookups and a rate limiter for cache
// misses.
package memo

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	// LoadTimeout bounds one lookup, which outlives the caller who began it
	// because others may be waiting for it.
	LoadTimeout = 10 * time.Second
	// Grace is how long an expired value may still be served while the API server does not answer.
	Grace = 10 * time.Minute

	// patience is how long a caller waits for an answer while there is an old value to fall back on.
	patience = 2 * time.Second
	// outageMemory is how long after a failed or slow load the key's old value is served without waiting for a new
	// load.
	outageMemory = 3 * LoadTimeout
	// reloadPause spaces out the loads of a key whose last load failed.
	reloadPause = time.Second
)

// Loader looks up a value, and returns how long to cache the result. An error with a lifetime is a refusal, and is
// cached. An error without one is a failure, and is not. known is true if the cache holds an expired value for the key.
type Loader[V any] func(ctx context.Context, known bool) (V, time.Duration, error)

// Cache holds a bounded number of results. Concurrent callers for one key share one load.
type Cache[V any] struct {
	// Refusals are kept apart, so that a flood of them evicts no value.
	values, refusals *lru.Cache
	flights          singleflight.Group
	// maxIdle is zero for a cache that never serves an old value.
	maxIdle time.Duration
}

type entry[V any] struct {
	value  V
	err    error
	expiry time.Time
	// failed means that the load got no answer, as opposed to a refusal.
	failed bool

	mu sync.Mutex
	// stoodIn is when the value was last served past its expiry, and unanswered is when a load last failed or was slow.
	stoodIn, unanswered time.Time
}

// NewCache makes a cache of size values and as many refusals.
func NewCache[V any](size int) *Cache[V] {
	return &Cache[V]{values: lru.New(size), refusals: lru.New(size)}
}

// NewLastingCache makes a cache that serves an old value while its load fails, for up to Grace.
// A value that nobody has used for maxIdle is not served.
func NewLastingCache[V any](size int, maxIdle time.Duration) *Cache[V] {
	c := NewCache[V](size)
	c.maxIdle = maxIdle
	return c
}

// Get returns the remembered answer for key, or loads one.
func (c *Cache[V]) Get(ctx context.Context, key string, load Loader[V]) (V, error) {
	old, fresh := c.lookup(key)
	if fresh {
		return old.value, old.err
	}
	var tooSlow <-chan time.Time
	canStandIn, sinceUnanswered := c.fallback(old)
	if canStandIn {
		// A load failed a moment ago, so serve the old value at once and retry in the background.
		if sinceUnanswered < outageMemory {
			if sinceUnanswered >= reloadPause {
				c.startLoad(ctx, key, load)
			}
			return old.standIn(), nil
		}
		tooSlow = time.After(patience)
	}
	select {
	case result := <-c.startLoad(ctx, key, load):
		e := result.Val.(*entry[V])
		if e.failed && canStandIn {
			return old.standIn(), nil
		}
		return e.value, e.err
	case <-tooSlow:
		old.noteUnanswered()
		return old.standIn(), nil
	case <-ctx.Done():
		var zero V
		return zero, ctx.Err()
	}
}

// Knows reports whether the key's last answer was a value, however old.
func (c *Cache[V]) Knows(key string) bool {
	_, ok := c.values.Get(key)
	return ok
}

func (c *Cache[V]) lookup(key string) (e *entry[V], fresh bool) {
	found, ok := c.values.Get(key)
	if !ok {
		if found, ok = c.refusals.Get(key); !ok {
			return nil, false
		}
	}
	e = found.(*entry[V])
	return e, time.Now().Before(e.expiry)
}

// fallback reports whether an expired entry, which may be nil, can still be served, and how long ago its load last
// failed.
func (c *Cache[V]) fallback(old *entry[V]) (canStandIn bool, sinceUnanswered time.Duration) {
	if old == nil || old.err != nil {
		return false, 0
	}
	old.mu.Lock()
	defer old.mu.Unlock()
	age := time.Since(old.expiry)
	return age < Grace && min(age, time.Since(old.stoodIn)) < c.maxIdle, time.Since(old.unanswered)
}

func (e *entry[V]) standIn() V {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stoodIn = time.Now()
	return e.value
}

func (e *entry[V]) noteUnanswered() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unanswered = time.Now()
}

func (c *Cache[V]) startLoad(ctx context.Context, key string, load Loader[V]) <-chan singleflight.Result {
	return c.flights.DoChan(key, func() (any, error) { return c.load(ctx, key, load), nil })
}

func (c *Cache[V]) load(ctx context.Context, key string, load Loader[V]) *entry[V] {
	old, fresh := c.lookup(key)
	// Another load has finished since Get looked.
	if fresh {
		return old
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), LoadTimeout)
	defer cancel()
	began := time.Now()
	value, lifetime, err := load(ctx, old != nil && old.err == nil)
	e := &entry[V]{value: value, err: err, expiry: began.Add(lifetime)}
	switch {
	case err == nil:
		c.values.Add(key, e)
		c.refusals.Remove(key)
	case lifetime > 0:
		c.refusals.Add(key, e)
		c.values.Remove(key)
	case errors.As(err, new(*routerwire.Error)):
		// Do not treat the router's own rate limit as an outage. A caller could otherwise keep a revoked grant by
		// exceeding it.
	case old != nil:
		e.failed = true
		old.noteUnanswered()
	}
	return e
}
