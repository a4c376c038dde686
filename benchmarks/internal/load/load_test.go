package load

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

func TestSlowCallsDoNotDelayLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		samples := OpenLoop(t.Context(), 5, time.Second, func(due time.Time) Sample {
			time.Sleep(time.Minute)
			return Sample{Due: due, Done: time.Now()}
		})
		for i, sample := range samples {
			if due := time.Duration(i) * time.Second; sample.Due.Sub(began) != due || sample.Done.Sub(began) != due+time.Minute {
				t.Errorf("call %d was due at %v and done at %v", i, sample.Due.Sub(began), sample.Done.Sub(began))
			}
		}
	})
}

func TestCallsThatWereNeverSentFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		samples := OpenLoop(ctx, 5, time.Second, func(time.Time) Sample { return Sample{Warm: true} })
		if got := PercentWarm(samples); got != 40 || FirstError(samples) == nil {
			t.Errorf("%v%% were served, and the first error is %v; want 40%% and an error", got, FirstError(samples))
		}
	})
}

func TestArrivalsRepeatWithTheirSeedAndFollowEachRate(t *testing.T) {
	const step = 10 * time.Hour
	arrivals := Arrivals(1, step, 0.1, 0.5)
	if !slices.IsSorted(arrivals) || !slices.Equal(arrivals, Arrivals(1, step, 0.1, 0.5)) || slices.Equal(arrivals, Arrivals(2, step, 0.1, 0.5)) {
		t.Error("arrivals must rise, and depend on the seed alone")
	}
	slow, _ := slices.BinarySearch(arrivals, step)
	if fast := len(arrivals) - slow; slow < 3400 || slow > 3800 || fast < 17500 || fast > 18500 {
		t.Errorf("the steps have %d and %d arrivals, want about 3600 and 18000", slow, fast)
	}
}

func TestFailuresAndColdStartsAreCounted(t *testing.T) {
	due := time.Now()
	samples := []Sample{
		{Due: due, Done: due.Add(10 * time.Millisecond), Warm: true},
		{Due: due, Done: due.Add(2 * time.Second)},
		{Due: due, Done: due.Add(time.Millisecond), Err: errors.New("refused at once")},
	}
	want := []report.Figure{report.P50.Of(2000), report.P99.Of(60000), report.Slowest.Of(60000), report.Failed.Of(1), report.Cold.Of(1)}
	if got := Summary(samples, time.Minute).Figures; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := Throughput(samples); got != 1 {
		t.Errorf("two claims in two seconds make %v a second", got)
	}
}
