package scenario

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// starter imitates a new user's shell loop of claim, command and release, which empties a small pool faster than its
// pods can start.
func starter(ctx context.Context, s *stage) (run report.Run, err error) {
	if err := s.createOwnPool(ctx, warmPool, s.withGuest(), 2, 8); err != nil {
		return run, err
	}
	if _, err := s.rest(ctx); err != nil {
		return run, err
	}
	for i := range 6 {
		began := time.Now()
		sandbox, err := s.claimBySDK(ctx)
		if err != nil {
			return run, err
		}
		_, err = s.echo(ctx, sandbox)
		if err := errors.Join(err, sandbox.Release(ctx)); err != nil {
			return run, err
		}
		figure := report.WholeRun.Of(load.Milliseconds(time.Since(began)))
		figure.At = i + 1
		run.Figures, run.Latencies = append(run.Figures, figure), append(run.Latencies, figure.Value)
	}
	run.Figures = append(run.Figures, report.Slowest.Of(slices.Max(run.Latencies)))
	return run, nil
}
