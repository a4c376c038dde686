// Package load sends claims on a schedule and sums up how they fared.
package load

import (
	"context"
	"sync"
	"time"
)

// OpenLoop starts count calls, gap apart, however long earlier ones take, and waits for them all.
// Each is told when it was due, so that a late start counts against it.
func OpenLoop(ctx context.Context, count int, gap time.Duration, call func(due time.Time) Sample) []Sample {
	offsets := make([]time.Duration, count)
	for i := range offsets {
		offsets[i] = time.Duration(i) * gap
	}
	return Replay(ctx, time.Now(), offsets, call)
}

// Replay is OpenLoop for calls that are due at the given rising offsets from a start.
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
