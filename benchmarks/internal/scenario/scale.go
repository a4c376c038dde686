package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

const (
	probeClaims = 200
	scaleSpares = 100
	// bulkClaims is how many claims are in flight at once. It is high enough that the scheduler and the controller
	// never wait for the client.
	bulkClaims = 250
	emptyPool  = "empty"
)

// scale raises the number of claimed sandboxes to three sizes in turn. At each size it times only the last probeClaims
// claims, which are warm. The other claims start cold, as fast as the cluster allows.
func scale(ctx context.Context, s *stage) (run report.Run, err error) {
	if need := s.options.ScaleSize + scaleSpares + 1; need > s.SimulatedRoom {
		return run, fmt.Errorf("it needs room for %d pods, and the simulated nodes hold %d; add nodes or lower --scale-size", need, s.SimulatedRoom)
	}
	if _, err := s.fill(ctx, s.idle(), scaleSpares); err != nil {
		return run, err
	}
	if err := s.createPool(ctx, emptyPool, 0); err != nil {
		return run, err
	}
	held, largest := 0, s.options.ScaleSize
	for _, size := range []int{500, 500 + (largest-500)*4/9, largest} {
		s.note(fmt.Sprintf("claiming up to %d sandboxes", size))
		if err := s.claimInBulk(ctx, size-probeClaims-held); err != nil {
			return run, err
		}
		probe := s.summary(s.claims(ctx, probeClaims, time.Second/5))
		if size == largest {
			// Replace the leader before reading memory, so that the figure includes a new leader's list of every
			// Sandbox.
			took, err := s.replaceLeader(ctx)
			if err != nil {
				return run, err
			}
			probe.Figures = append(probe.Figures, report.Takeover.Of(took.Seconds()))
		}
		controller, controllerErr := s.Memory(ctx, "controller")
		router, routerErr := s.Memory(ctx, "router")
		if err := errors.Join(controllerErr, routerErr); err != nil {
			return run, err
		}
		for _, figure := range append(probe.Figures, report.Controller.Of(controller), report.Router.Of(router)) {
			figure.At = size
			run.Figures = append(run.Figures, figure)
		}
		held, run.Latencies = size, probe.Latencies
	}
	return run, nil
}

func (s *stage) claimInBulk(ctx context.Context, count int) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(bulkClaims)
	for range count {
		group.Go(func() error { return s.claimer.Claim(groupCtx, emptyPool, time.Now()).Err })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := s.rest(ctx)
	return err
}

// replaceLeader simulates a crash of the leader, and returns the time until a new leader has served a claim.
func (s *stage) replaceLeader(ctx context.Context) (time.Duration, error) {
	if err := s.SilenceLeader(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	if err := await(ctx, "a new leader", 100*time.Millisecond, s.HasLeader); err != nil {
		return 0, err
	}
	sample := s.claimer.Claim(ctx, warmPool, time.Now())
	return sample.Done.Sub(began), sample.Err
}
