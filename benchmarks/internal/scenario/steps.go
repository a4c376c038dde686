package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

const (
	// settling is the time at the start of each step that a pool gets to adapt. Claims in that time are not counted.
	settling     = 20 * time.Second
	stepsCeiling = 10
	selfSizing   = "self-sizing"
)

var stepRates = []float64{0.1, 0.5, 0.1}

// stepPlan is the load that every pool gets.
type stepPlan struct {
	step     time.Duration
	arrivals []time.Duration
	// counted is how many of the arrivals come after their step has settled.
	counted int
}

func (p stepPlan) counts(offset time.Duration) bool { return offset%p.step >= settling }

func (p stepPlan) percentWarm(misses int) float64 {
	return 100 * float64(p.counted-misses) / float64(p.counted)
}

// busyStepFirst moves the first step to the end, so that the busy step comes first. The order does not change a fixed
// pool's result, and a pool that is too small fails sooner.
func (p stepPlan) busyStepFirst() stepPlan {
	whole := time.Duration(len(stepRates)) * p.step
	p.arrivals = slices.Clone(p.arrivals)
	for i, offset := range p.arrivals {
		p.arrivals[i] = (offset + whole - p.step) % whole
	}
	slices.Sort(p.arrivals)
	return p
}

// stepTrial is the result of running the plan on one pool.
type stepTrial struct {
	size       int
	samples    []load.Sample
	warm, idle float64
	spares     report.Series
	err        error
}

// steps compares an autoscaling pool with the smallest fixed pool that reaches report.WarmEnough under the same load.
func steps(ctx context.Context, s *stage) (report.Run, error) {
	plan := stepPlan{step: s.options.StepTime, arrivals: load.Arrivals(s.options.Seed, s.options.StepTime, stepRates...)}
	for _, offset := range plan.arrivals {
		if plan.counts(offset) {
			plan.counted++
		}
	}
	if plan.counted == 0 {
		return report.Run{}, errors.New("no claim comes after a step has settled; raise --step-time")
	}
	s.note(fmt.Sprintf("each pool gets %d claims, of which %d count", len(plan.arrivals), plan.counted))
	own := s.tryPool(ctx, plan, selfSizing, 0, stepsCeiling)
	if own.err != nil {
		return report.Run{}, own.err
	}
	run := s.summary(own.samples)
	run.Figures = append(run.Figures, report.ServedReady.Of(own.warm), report.Idle.Of(own.idle))
	run.Series = []report.Series{own.spares}
	fixed := s.smallestFixedPool(ctx, plan.busyStepFirst())
	if fixed.err == nil {
		run.Figures = append(run.Figures, report.FixedSize.Of(float64(fixed.size)), report.FixedReady.Of(fixed.warm),
			report.FixedIdle.Of(fixed.idle), report.IdleRatio.Of(own.idle/fixed.idle))
		run.Series = append(run.Series, fixed.spares)
	}
	return run, fixed.err
}

// smallestFixedPool tries pools of rising size, and returns the first that reaches report.WarmEnough. It tries one at a
// time, because pools on a small cluster slow down each other's pod starts.
func (s *stage) smallestFixedPool(ctx context.Context, plan stepPlan) stepTrial {
	for size := 1; size <= stepsCeiling; size++ {
		trial := s.tryPool(ctx, plan, fmt.Sprintf("fixed-%d", size), size, size)
		if trial.err != nil || trial.warm >= report.WarmEnough {
			return trial
		}
		s.note(fmt.Sprintf("a fixed pool of %d is under %d%% warm", size, report.WarmEnough))
	}
	return stepTrial{err: fmt.Errorf("no fixed pool of up to %d was %d%% warm", stepsCeiling, report.WarmEnough)}
}

// tryPool creates a pool, sends it the plan's claims, and deletes it. The trial of a fixed pool ends early once it has
// missed too many claims to reach report.WarmEnough.
func (s *stage) tryPool(ctx context.Context, plan stepPlan, name string, size, ceiling int) (trial stepTrial) {
	trial.size = size
	if trial.err = s.startStepPool(ctx, name, size, ceiling); trial.err != nil {
		return trial
	}
	playing, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var misses atomic.Int32
	began := time.Now()
	stop := follow(name, 100*time.Millisecond, func() int {
		spares, _ := s.readySpares(ctx, name) // The watch has synced, so this cannot fail.
		return len(spares)
	})
	played := make(chan []load.Sample, 1)
	go func() {
		played <- load.Replay(playing, began, plan.arrivals, func(due time.Time) load.Sample {
			sample := s.claimReadySpare(ctx, name, due)
			if !sample.Warm && plan.counts(due.Sub(began)) {
				if best := plan.percentWarm(int(misses.Add(1))); name != selfSizing && best < report.WarmEnough {
					giveUp()
				}
			}
			return sample
		})
	}()
	select {
	case <-time.After(time.Duration(len(stepRates)) * plan.step):
	case <-playing.Done():
	}
	trial.spares, trial.idle = stop()
	trial.samples = <-played
	trial.warm = plan.percentWarm(int(misses.Load()))
	trial.err = s.Kube.Delete(ctx, s.newPool(name, name, size))
	return trial
}

func (s *stage) startStepPool(ctx context.Context, name string, size, ceiling int) error {
	if err := s.createOwnPool(ctx, name, s.withGuest(), size, ceiling); err != nil {
		return err
	}
	return await(ctx, "the pool "+name+" to fill", 100*time.Millisecond, func(ctx context.Context) (bool, error) {
		spares, err := s.readySpares(ctx, name)
		return len(spares) >= size, err
	})
}

// claimReadySpare makes a claim and releases it. The sample counts as warm only if its sandbox was Ready before the
// claim was made.
func (s *stage) claimReadySpare(ctx context.Context, pool string, due time.Time) load.Sample {
	spares, err := s.readySpares(ctx, pool)
	sample := s.claimer.Claim(ctx, pool, due)
	sample.Warm = slices.Contains(spares, sample.Sandbox)
	sample.Err = errors.Join(err, sample.Err, s.claimer.Release(ctx, sample.Claim))
	return sample
}
