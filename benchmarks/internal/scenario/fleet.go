package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// hopeless is the number of consecutive failed calls that ends a phase early. Each failure may take the whole timeout,
// so finishing the phase could take hours.
const hopeless = 25

// fleetRun is the state of one run.
type fleetRun struct {
	*stage
	awake, mostAwake atomic.Int64

	// mu guards the fields below while workers run.
	mu         sync.Mutex
	members    []member
	wakes      []load.Sample
	wrongState int
}

// tally counts a phase's calls. Calls that Ctrl-C interrupted are left out.
type tally struct{ done, failed int }

// fleet claims many more sandboxes than maxAwake allows to be awake. It then sends requests to random ones, and checks
// that each has kept its file and its process.
func fleet(ctx context.Context, s *stage) (report.Run, error) {
	f := &fleetRun{stage: s}
	if err := f.prepare(ctx); err != nil {
		return report.Run{}, err
	}
	diskBefore, _ := s.SnapshotDisk(ctx) // If the gauge is missing, the read at the end says so.
	stop := follow("awake", 5*time.Second, func() int { return int(f.awake.Load()) })
	claims, err := f.phase(ctx, "claims", s.options.FleetSize, f.addMember)
	var requests tally
	if err == nil && len(f.members) > 0 {
		random, picks := rand.New(rand.NewPCG(s.options.Seed, 0)), make([]member, s.options.FleetRequests)
		for i := range picks {
			picks[i] = f.members[random.IntN(len(f.members))]
		}
		requests, err = f.phase(ctx, "requests", len(picks), func(ctx context.Context, i int) error { return f.request(ctx, picks[i], &f.wakes) })
	}
	awake, _ := stop()
	run := f.results(claims, requests)
	run.Series = []report.Series{awake}
	if err == nil {
		var alone []report.Figure
		alone, err = f.wakeAlone(ctx)
		run.Figures = append(run.Figures, alone...)
	}
	run.Figures = append(run.Figures, s.footprint(ctx, diskBefore)...)
	return run, err
}

// prepare creates the policy and the pool, and starts counting awake sandboxes by their pods. The pool has no spares,
// so every pod that a Sandbox owns belongs to an awake member of the fleet.
func (f *fleetRun) prepare(ctx context.Context) error {
	if err := f.Kube.Create(ctx, f.policy()); err != nil {
		return err
	}
	if err := f.limitAwake(ctx, f.options.FleetAwake); err != nil {
		return err
	}
	if _, err := f.fill(ctx, f.withMemorySleep(), 0); err != nil {
		return err
	}
	if _, err := f.watched.GetInformer(ctx, &agents.Sandbox{}); err != nil {
		return err
	}
	owned := map[types.UID]bool{}
	return f.watchPods(ctx, func(pod *corev1.Pod, gone bool) {
		if gone || controllerName(pod, "Sandbox") == "" {
			delete(owned, pod.UID)
		} else {
			owned[pod.UID] = true
		}
		f.awake.Store(int64(len(owned)))
		f.mostAwake.Store(max(f.mostAwake.Load(), int64(len(owned))))
	})
}

// phase makes count calls, FleetWorkers at a time. It counts failures and carries on, unless too many come in a row.
func (f *fleetRun) phase(ctx context.Context, what string, count int, call func(context.Context, int) error) (tally, error) {
	var calls tally
	var failedInARow int
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(f.options.FleetWorkers)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error {
			err := call(ctx, i)
			if err != nil && ctx.Err() != nil {
				return ctx.Err()
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			if calls.done++; err == nil {
				failedInARow = 0
			} else {
				calls.failed, failedInARow = calls.failed+1, failedInARow+1
				f.note(err.Error())
			}
			if calls.done%100 == 0 || calls.done == count {
				f.note(fmt.Sprintf("%d of %d %s after %s: %d failed, %d awake",
					calls.done, count, what, time.Since(began).Round(time.Second), calls.failed, f.awake.Load()))
			}
			if failedInARow >= hopeless {
				return fmt.Errorf("%d %s in a row failed, the last with: %w", failedInARow, what, err)
			}
			return nil
		})
	}
	err := group.Wait()
	return calls, err
}

func (f *fleetRun) addMember(ctx context.Context, _ int) error {
	m, err := f.newMember(ctx)
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.members = append(f.members, m)
	}
	return err
}

// request checks a member's state. If the member was asleep, the time that it took is added to wakes.
func (f *fleetRun) request(ctx context.Context, m member, wakes *[]load.Sample) error {
	call, cancel := context.WithTimeout(ctx, f.options.ClaimTimeout)
	defer cancel()
	asleep, _ := f.isAsleep(call, m.sandbox.Name()) // If the Sandbox is gone, the command fails too.
	var output timedOutput
	began := time.Now()
	err := m.check(call, &output)
	if err != nil && ctx.Err() != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.Is(err, errWrongState) {
		f.wrongState++
	}
	if asleep {
		*wakes = append(*wakes, load.Sample{Due: began, Done: output.first, Err: err})
	}
	return err
}

// wakeAlone times wakes one at a time. In the concurrent phase before it, a wake can spend most of its time waiting for
// CPU on the node.
func (f *fleetRun) wakeAlone(ctx context.Context) ([]report.Figure, error) {
	// The pause gives the previous sandbox time to fall asleep, and the used waiting pod time to be replaced.
	const rest = 5 * time.Second
	var wakes []load.Sample
	for i := 0; i < len(f.members) && len(wakes) < f.options.Samples; i++ {
		if asleep, _ := f.isAsleep(ctx, f.members[i].sandbox.Name()); !asleep {
			continue
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
		if err := f.request(ctx, f.members[i], &wakes); err != nil {
			return nil, err
		}
	}
	if len(wakes) == 0 {
		return nil, nil
	}
	return []report.Figure{report.WakeAlone.Of(report.Percentile(load.Summary(wakes, f.options.ClaimTimeout).Latencies, 50))}, nil
}

func (f *fleetRun) results(claims, requests tally) (run report.Run) {
	most := float64(f.mostAwake.Load())
	run.Figures = []report.Figure{
		report.Held.Of(float64(len(f.members))), report.Failed.Of(float64(claims.failed)),
		report.MostAwake.Of(most), report.AwakeRatio.Of(most / float64(f.options.FleetAwake)),
	}
	if requests.done > 0 {
		run.Figures = append(run.Figures, report.Requests.Of(float64(requests.done)),
			report.FailedRequests.Of(float64(requests.failed)), report.WrongState.Of(float64(f.wrongState)))
	}
	if len(f.wakes) > 0 {
		run.Latencies = load.Summary(f.wakes, f.options.ClaimTimeout).Latencies
		run.Figures = append(run.Figures,
			report.Wake.Of(report.Percentile(run.Latencies, 50)), report.WakeP99.Of(report.Percentile(run.Latencies, 99)))
	}
	return run
}
