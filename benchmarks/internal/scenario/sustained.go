package scenario

import (
	"context"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// sustained shows whether refill keeps up with a steady stream of claims that uses up the pool several times. The claim
// rate is share times the rate at which the cluster can start and delete plain pods.
func sustained(share float64) func(context.Context, *stage) (report.Run, error) {
	return func(ctx context.Context, s *stage) (report.Run, error) {
		limit, err := s.barePodRate(ctx, s.options.StreamTime/3)
		if err != nil {
			return report.Run{}, err
		}
		// Stop watching pods, because decoding their events would take CPU from a cluster on the same machine.
		if err := s.watched.RemoveInformer(ctx, &corev1.Pod{}); err != nil {
			return report.Run{}, err
		}
		rate := share * limit
		s.note(fmt.Sprintf("bare pods come and go at %.1f a second, so claims come at %.1f", limit, rate))
		if _, err := s.fill(ctx, s.idle(), 100); err != nil {
			return report.Run{}, err
		}
		// Also track the pool's lowest count of Ready spares. The share of warm claims would not reveal an empty pool,
		// because a claim that waits for a starting spare counts as warm too.
		fewest := math.MaxInt
		stop := follow("Ready spares", 50*time.Millisecond, func() int {
			pool, _ := s.pool(ctx) // If the pool can't be read, it counts as having no spares.
			fewest = min(fewest, int(pool.Status.ReadyReplicas))
			return int(pool.Status.ReadyReplicas)
		})
		count := int(math.Ceil(rate * s.options.StreamTime.Seconds()))
		samples := load.OpenLoop(ctx, count, time.Duration(float64(time.Second)/rate), func(due time.Time) load.Sample {
			sample := s.claimer.Claim(ctx, warmPool, due)
			time.Sleep(time.Second)
			if err := s.claimer.Release(ctx, sample.Claim); err != nil {
				sample.Err = err
			}
			return sample
		})
		spares, _ := stop()
		run := s.summary(samples)
		run.Series = []report.Series{spares}
		run.Figures = append(run.Figures, report.BarePodRate.Of(limit), report.StreamRate.Of(rate),
			report.ServedWarm.Of(load.PercentWarm(samples)), report.Depth.Of(float64(fewest)))
		return run, nil
	}
}
