// Package load sends claims on a schedule and summarises their latencies and failures.
package load

import (
	"context"
	"sync"
	"time"
)

// OpenLoop starts count calls, gap apart, without waiting for earlier ones to finish, and returns when all have ended.
// Each call is given the time when it was due, so that a late start counts as part of its latency.
func OpenLoop(ctx context.Context, count int, gap time.Duration, call func(due time.Time) Sample) []Sample {
	offsets := make([]time.Duration, count)
	for i := range offsets {
		offsets[i] = time.Duration(i) * gap
	}
	return Replay(ctx, time.Now(), offsets, call)
}

// Replay is like OpenLoop, but each call is due at its own offset from began. The offsets must be in ascending order.
func Replay(ctx context.Context, began time.Time, offsets []time.Duration, call func(due time.Time) Sample) []Sample {
	samples := make([]Sample, len(offsets))
	var calls sync.WaitGroup
	for i := range samples {
		due := began.Add(offsets[i])
		select {
		case <-time.After(time.Until(due)):
			calls.Go(func() { samples[i] = call(due) })
		case <-ctx.Done():
			samples[i] = Sample{Due: due, Done: due, Err: ctx.Err()}
		}
	}
	calls.Wait()
	return samples
}
