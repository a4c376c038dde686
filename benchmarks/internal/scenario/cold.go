package scenario

import (
	"context"
	"errors"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

const plainPool, guestPool = "plain", "guest"

// relistPeriod is how often the kubelet looks for containers that have started or ended.
const relistPeriod = time.Second

// cold times cold starts of one image without the guest and with it. It alternates between the two, so that background
// load affects both equally. The guest is measured only if Paddock is installed.
func cold(ctx context.Context, s *stage) (report.Run, error) {
	plain := s.idle()
	container := &plain.Spec.PodTemplate.Spec.Containers[0]
	container.Image, container.Command = s.options.ShellImage, []string{"sleep", "86400"}
	pools, err := []string{plainPool}, s.createOwnPool(ctx, plainPool, plain, 0, 0)
	if s.SDK != nil {
		pools, err = append(pools, guestPool), errors.Join(err, s.createOwnPool(ctx, guestPool, s.withGuest(), 0, 0))
	}
	if err != nil {
		return report.Run{}, err
	}
	time.Sleep(calm)
	samples := map[string][]load.Sample{}
	for i := range s.options.Samples {
		for _, pool := range pools {
			// Spread the claims evenly over the kubelet's relist period. The previous pod disappeared just after a
			// relist, so without this pause every claim would come at the same point in the period, and a slightly
			// slower start would always cost a whole extra period.
			time.Sleep(relistPeriod * time.Duration(i) / time.Duration(s.options.Samples))
			sample := s.claimer.Claim(ctx, pool, time.Now())
			samples[pool] = append(samples[pool], sample)
			// A cold sandbox has its claim's name.
			if err := errors.Join(s.claimer.Release(ctx, sample.Claim), s.awaitNoPod(ctx, sample.Claim)); err != nil {
				return report.Run{}, err
			}
		}
	}
	run := s.summary(samples[plainPool])
	if s.SDK != nil {
		with := report.Percentile(s.summary(samples[guestPool]).Latencies, 50)
		run.Figures = append(run.Figures, report.WithGuest.Of(with), report.GuestRatio.Of(with/report.Percentile(run.Latencies, 50)))
	}
	return run, load.FirstError(samples[guestPool])
}
