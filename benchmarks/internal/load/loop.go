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
	samples := make([]Sample, count)
	var calls sync.WaitGroup
	began := time.Now()
	for i := range samples {
		due := began.Add(time.Duration(i) * gap)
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
