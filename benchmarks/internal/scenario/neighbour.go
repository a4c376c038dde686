package scenario

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

const quietSpares, burstClaims = 2, 300

// neighbour measures how much a burst of claims in another namespace slows a small pool's refill. It times refills
// first with no other load, and then until the burst has been served and its pool is full again.
func neighbour(ctx context.Context, s *stage) (run report.Run, err error) {
	noisy := &stage{Cluster: s.Cluster, options: s.options, nodes: s.nodes, note: s.note}
	defer func() { err = errors.Join(err, noisy.close(context.WithoutCancel(ctx))) }()
	if err := noisy.open(ctx); err != nil {
		return run, err
	}
	if _, err := noisy.fill(ctx, noisy.idle(), burstClaims); err != nil {
		return run, err
	}
	if _, err := s.fill(ctx, s.idle(), quietSpares); err != nil {
		return run, err
	}
	alone, err := s.refills(ctx, func(taken int) bool { return taken == 5 })
	if err != nil {
		return run, err
	}
	burst := make(chan []load.Sample, 1)
	go func() { burst <- noisy.claims(ctx, burstClaims, 0) }()
	began := time.Now()
	beside, err := s.refills(ctx, func(int) bool {
		spares, _ := noisy.readySpares(ctx, warmPool) // An error counts as no spares, and the time limit still holds.
		return len(burst) > 0 && (len(spares) >= burstClaims || time.Since(began) > s.options.ClaimTimeout)
	})
	if err := errors.Join(err, load.FirstError(<-burst)); err != nil {
		return run, err
	}
	usual, slowest := report.Percentile(alone, 50)/1000, slices.Max(beside)/1000
	run.Latencies = beside
	run.Figures = []report.Figure{report.RefillAlone.Of(usual), report.RefillBeside.Of(slowest), report.RefillAdded.Of(max(slowest-usual, 0))}
	return run, nil
}

// refills returns, in milliseconds, the time from each claim until the pool has replaced the spare that it took.
func (s *stage) refills(ctx context.Context, enough func(taken int) bool) (times []float64, err error) {
	// The cache starts its watch on Sandboxes at the first read, so do that before the timing begins.
	if _, err := s.readySpares(ctx, warmPool); err != nil {
		return nil, err
	}
	for len(times) == 0 || !enough(len(times)) {
		// The pause keeps this namespace's load light, and lets a burst get going before the first claim.
		time.Sleep(time.Second / 2)
		sample := s.claimer.Claim(ctx, warmPool, time.Now())
		if sample.Err != nil {
			return nil, sample.Err
		}
		if err := s.awaitPromptly(ctx, "the small pool to refill", func(ctx context.Context) (bool, error) {
			spares, err := s.readySpares(ctx, warmPool)
			return len(spares) >= quietSpares && !slices.Contains(spares, sample.Sandbox), err
		}); err != nil {
			return nil, err
		}
		times = append(times, load.Milliseconds(time.Since(sample.Due)))
	}
	return times, nil
}
