package scenario

import (
	"context"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// warmClaims claims a whole pool, which refills meanwhile.
func warmClaims(count int, gap time.Duration) func(context.Context, *stage) (report.Run, error) {
	return func(ctx context.Context, s *stage) (report.Run, error) {
		if _, err := s.fill(ctx, s.idle(), count); err != nil {
			return report.Run{}, err
		}
		samples := s.claims(ctx, count, gap)
		run := s.summary(samples)
		if gap == 0 {
			run.Figures = append(run.Figures, report.Throughput.Of(load.Throughput(samples)))
		}
		return run, nil
	}
}

// warmClaimsAndRefill also times the first fill, and counts writes until the pool is full again.
func warmClaimsAndRefill(count int, gap time.Duration) func(context.Context, *stage) (report.Run, error) {
	return func(ctx context.Context, s *stage) (report.Run, error) {
		filling, err := s.fill(ctx, s.idle(), count)
		if err != nil {
			return report.Run{}, err
		}
		before, err := s.rest(ctx)
		if err != nil {
			return report.Run{}, err
		}
		run := s.summary(s.claims(ctx, count, gap))
		after, err := s.rest(ctx)
		if err != nil {
			return run, err
		}
		// Each claim needs at least a create and a status write. A lower count means that other API servers handled
		// some of the requests. The count is NaN if it could not be read.
		if writes := (after - before) / float64(count); writes >= 2 {
			run.Figures = append(run.Figures, report.Writes.Of(writes))
		} else {
			s.note("writes were not counted: that takes a single, quiet API server whose /metrics can be read")
		}
		if !s.options.Floor {
			run.Figures = append(run.Figures, report.Fill.Of(filling.Seconds()))
		}
		return run, nil
	}
}
