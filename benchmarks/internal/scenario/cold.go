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

// cold takes turns between one image without the guest and with it, so that a busy spell weighs on both.
// Only Paddock has a guest.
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
			// The last pod went just after the kubelet looked at its containers. Claims made at once would all come at the
			// same point of its period, and a start that is slightly slower would always cost a whole period more.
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
