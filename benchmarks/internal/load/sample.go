package load

import (
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// Sample is the timing and outcome of one claim.
type Sample struct {
	Claim, Sandbox string
	Due, Done      time.Time
	Warm           bool
	Err            error
}

// Summary returns the samples' latency percentiles and counts. A failed claim is not dropped: it counts as having taken
// at least the whole timeout.
func Summary(samples []Sample, timeout time.Duration) report.Run {
	var run report.Run
	var failed, cold float64
	for _, sample := range samples {
		took := sample.Done.Sub(sample.Due)
		if sample.Err != nil {
			failed, took = failed+1, max(took, timeout)
		} else if !sample.Warm {
			cold++
		}
		run.Latencies = append(run.Latencies, Milliseconds(took))
	}
	run.Figures = []report.Figure{
		report.P50.Of(report.Percentile(run.Latencies, 50)), report.P99.Of(report.Percentile(run.Latencies, 99)),
		report.Slowest.Of(slices.Max(run.Latencies)), report.Failed.Of(failed), report.Cold.Of(cold),
	}
	return run
}

// Throughput is how many claims were served a second, from the first one's due time until the last one ended.
func Throughput(samples []Sample) float64 {
	last := slices.MaxFunc(samples, func(a, b Sample) int { return a.Done.Compare(b.Done) })
	return count(samples, func(s Sample) bool { return s.Err == nil }) / last.Done.Sub(samples[0].Due).Seconds()
}

// PercentWarm is the share of all claims that were served from the pool.
func PercentWarm(samples []Sample) float64 {
	return 100 * count(samples, func(s Sample) bool { return s.Err == nil && s.Warm }) / float64(len(samples))
}

// FirstError returns the error of the first claim that failed, or nil.
func FirstError(samples []Sample) error {
	for _, sample := range samples {
		if sample.Err != nil {
			return sample.Err
		}
	}
	return nil
}

// Milliseconds converts a duration to milliseconds, the unit of latencies in reports.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func count(samples []Sample, matches func(Sample) bool) (n float64) {
	for _, sample := range samples {
		if matches(sample) {
			n++
		}
	}
	return n
}
