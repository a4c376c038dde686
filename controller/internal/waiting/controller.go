package waiting

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/kube/podstate"
)

const (
	// keepFor is how long waiting pods are kept after a sandbox of their shape was last saved or started. They use node
	// capacity, which is wasted on sandboxes that sleep for days.
	keepFor = 30 * time.Minute
	// retryPause is the time between attempts at a pod that the cluster refuses or cannot start.
	retryPause = time.Minute
	// startupGrace is how long a new leader keeps pods that nobody has asked for, while it reconciles the Sandboxes.
	startupGrace = 30 * time.Second
	// resyncEvery is how often a namespace that has or wants waiting pods is reconciled, to catch changes that raise no
	// event.
	resyncEvery = 5 * time.Second
)

// Register adds the keeper to a manager. It reconciles one namespace at a time.
func (k *Keeper) Register(mgr manager.Manager) error {
	k.shapes, k.digests = map[string]map[string]*shape{}, map[User]string{}
	k.reserved, k.retries = cache.NewExpiring(), kubestatus.NewRetries()
	k.Admission.OnFull(func(namespace string) { k.bell.Ring(types.NamespacedName{Name: namespace}) })
	ofPod := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []reconcile.Request {
		if !podstate.Waiting(pod.(*corev1.Pod)) {
			return nil
		}
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: pod.GetNamespace()}}}
	})
	return builder.ControllerManagedBy(mgr).Named("waiting").
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: kubestatus.Backoff()}).
		Watches(&corev1.Pod{}, ofPod).WatchesRawSource(&k.bell).Complete(k)
}

// Reconcile gives one namespace the waiting pods that it should have.
func (k *Keeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace := request.Name
	noRoom := k.Admission.Full(namespace) || k.Kube.NamespaceTerminating(ctx, namespace)
	create, remove, wait := k.plan(ctx, namespace, noRoom)
	var errs []error
	for _, pod := range remove {
		// The delete is conditional, so it spares a pod that an earlier leader gave to a Sandbox.
		errs = append(errs, k.Kube.RemoveUnchanged(ctx, pod.DeepCopy(), client.GracePeriodSeconds(1)))
	}
	for pod, s := range create {
		if err := k.Kube.Create(ctx, pod); err != nil {
			slog.Info("a waiting pod cannot be created, so wakes get new pods", "namespace", namespace, "error", err)
			k.mu.Lock()
			s.pausedUntil = k.Clock.Now().Add(retryPause)
			k.mu.Unlock()
		}
	}
	return k.retries.Result(request, wait, errors.Join(errs...))
}

func (k *Keeper) plan(
	ctx context.Context, namespace string, noRoom bool,
) (create map[*corev1.Pod]*shape, remove []*corev1.Pod, wait time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now, shapes := k.Clock.Now(), k.shapes[namespace]
	if k.began.IsZero() {
		k.began = now
	}
	pods, kept := k.Kube.WaitingPods(namespace), map[*shape]int{}
	slices.SortFunc(pods, byAge)
	for _, pod := range pods {
		wait = resyncEvery
		s := shapes[podspec.ShapeOf(pod)]
		if s != nil {
			delete(s.unseen, pod.Name)
		}
		holder, reserved := k.reserved.Get(pod.UID)
		switch usable := k.isUsable(ctx, pod); {
		case pod.DeletionTimestamp != nil || (reserved && holder != types.UID("")):
			continue
		case reserved || noRoom:
		case !usable && s != nil:
			s.pausedUntil = now.Add(retryPause)
		case usable && (kept[s] < k.wanted(s, now) || (s == nil && now.Sub(k.began) < startupGrace)):
			kept[s]++
			continue
		}
		k.reserved.Set(pod.UID, types.UID(""), reservedFor)
		remove = append(remove, pod)
	}

	create = map[*corev1.Pod]*shape{}
	for digest, s := range shapes {
		maps.DeleteFunc(s.unseen, func(_ string, end time.Time) bool { return now.After(end) })
		if s.sleepers+s.snapshots == 0 {
			delete(shapes, digest)
		} else if k.wanted(s, now) > 0 {
			wait = kubestatus.Sooner(wait, kubestatus.Sooner(resyncEvery, s.pausedUntil.Sub(now)))
		}
		for !noRoom && now.After(s.pausedUntil) && kept[s]+len(s.unseen) < k.wanted(s, now) {
			pod := s.NewPod()
			create[pod], s.unseen[pod.Name] = s, now.Add(resyncEvery)
		}
	}
	if len(shapes) == 0 {
		delete(k.shapes, namespace)
	}
	return create, remove, wait
}

// wanted returns how many pods of a shape should wait. One snapshot can have any number of forks.
func (k *Keeper) wanted(s *shape, now time.Time) int {
	if s == nil || now.Sub(s.usedAt) > keepFor {
		return 0
	}
	return min(s.sleepers+s.snapshots*k.PerShape, k.PerShape)
}
