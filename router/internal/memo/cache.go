// Package memo keeps the router's questions to the API server few: it
// remembers answers and limits how often new ones are asked for.
package memo

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"
)

// LoadTimeout bounds one lookup, which outlives the caller who began it
// because others may be waiting for it.
const LoadTimeout = 10 * time.Second

// Loader finds a value or an error, and says how long to remember it. An error
// with a lifetime is a refusal; one without is a failure, and is not remembered.
// known is true when the key's last answer was a value that has since grown old.
type Loader[V any] func(ctx context.Context, known bool) (V, time.Duration, error)

// Cache remembers a bounded number of answers and loads each key once at a time.
type Cache[V any] struct {
	// Refusals are kept apart, so that a flood of them evicts no value.
	values, refusals *lru.Cache
	flights          singleflight.Group
}

type entry[V any] struct {
	value  V
	err    error
	expiry time.Time
}

// NewCache makes a cache of size values and as many refusals.
func NewCache[V any](size int) *Cache[V] {
	return &Cache[V]{values: lru.New(size), refusals: lru.New(size)}
}

// Get returns the remembered answer for key, or loads one.
func (c *Cache[V]) Get(ctx context.Context, key string, load Loader[V]) (V, error) {
	if e, fresh := c.lookup(key); fresh {
		return e.value, e.err
	}
	flight := c.flights.DoChan(key, func() (any, error) { return c.load(ctx, key, load), nil })
	select {
	case result := <-flight:
		e := result.Val.(*entry[V])
		return e.value, e.err
	case <-ctx.Done():
		var zero V
		return zero, ctx.Err()
	}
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

func (c *Cache[V]) load(ctx context.Context, key string, load Loader[V]) *entry[V] {
	old, fresh := c.lookup(key)
	if fresh { // A flight landed since Get looked.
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
	}
	return e
}
