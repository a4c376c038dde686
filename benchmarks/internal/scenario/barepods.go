package scenario

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// bareWorkers is how many pods are in flight at once. It is high enough that the cluster's throughput sets the rate,
// rather than the latency of a single pod.
const bareWorkers = 50

// podEvents tells a worker when its pod has become Ready and when it is gone.
type podEvents struct{ ready, gone chan struct{} }

// barePodRate returns how many plain pods a second the cluster can create, make Ready and delete, with no sandbox
// controller involved.
func (s *stage) barePodRate(ctx context.Context, length time.Duration) (float64, error) {
	// Each worker has its own name prefix. Pod names are not reused, because a late write that was meant for one pod
	// could be applied to the next.
	workers := map[string]podEvents{}
	for i := range bareWorkers {
		workers[fmt.Sprintf("bare-%d-", i)] = podEvents{make(chan struct{}, 1), make(chan struct{}, 1)}
	}
	announced := map[string]bool{}
	if err := s.watchPods(ctx, func(pod *corev1.Pod, gone bool) {
		switch events, ours := workers[pod.GenerateName]; {
		case !ours:
		case gone:
			announced[pod.GenerateName] = false
			signal(events.gone)
		case isReady(pod) && !announced[pod.GenerateName]:
			announced[pod.GenerateName] = true
			signal(events.ready)
		}
	}); err != nil {
		return 0, err
	}
	var cycles atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for prefix, events := range workers {
		group.Go(func() error {
			for time.Since(began) < length {
				if err := s.cycleBarePod(ctx, prefix, events); err != nil {
					return fmt.Errorf("create and delete a bare pod: %w", err)
				}
				cycles.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(cycles.Load()) / time.Since(began).Seconds(), err
}

func (s *stage) cycleBarePod(ctx context.Context, prefix string, events podEvents) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, GenerateName: prefix}, Spec: s.idle().Spec.PodTemplate.Spec}
	pod.Spec.AutomountServiceAccountToken = new(false) // A sandbox's pod has no token either.
	if err := s.Kube.Create(ctx, pod); err != nil {
		return err
	}
	if err := receive(ctx, events.ready); err != nil {
		return fmt.Errorf("%s did not become Ready: %w", pod.Name, err)
	}
	if err := s.Kube.Delete(ctx, pod); err != nil {
		return err
	}
	return receive(ctx, events.gone)
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// signal never blocks, so that a worker that has given up cannot stall the watch.
func signal(event chan<- struct{}) {
	select {
	case event <- struct{}{}:
	default:
	}
}

func receive(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
