// Package queue starts builds in the order of their creation, stops those that are deleted, and removes old ones.
package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/builder/internal/job"
)

const (
	// keepFinished is how long a finished build is kept, so that its log can still be read.
	keepFinished = 24 * time.Hour
	// keepEmpty is how long a build without a recipe is kept. E2B's SDKs send the recipe only after their uploads.
	keepEmpty = 2 * time.Hour
)

// Queue is the reconciler that schedules builds. Each Reconcile call looks at all the builds in the cluster.
type Queue struct {
	Runner *job.Runner
	// Most is the maximum number of builds that run at once.
	Most int

	cache client.Reader
	// lifetime ends when the builder stops. Builds run under it because they outlive the Reconcile call that starts
	// them.
	lifetime context.Context
	jobs     sync.WaitGroup
	// running needs no lock: only Reconcile uses it, and its calls never overlap.
	running map[types.UID]*turn
}

// turn is a running attempt at a build, with the place that it holds.
type turn struct {
	place
	// ended is closed once the job has returned.
	ended  chan struct{}
	cancel context.CancelFunc
}

// Trim is a cache transform that drops a build's log, recipe contents and managed fields, to save memory.
func Trim(object any) (any, error) {
	if build, ok := object.(*v1alpha1.SandboxBuild); ok {
		build.ManagedFields, build.Status.Log = nil, nil
		if build.Spec.Recipe != nil {
			build.Spec.Recipe = &v1alpha1.Recipe{}
		}
	}
	return object, nil
}

// Register adds the queue to a manager.
func (q *Queue) Register(ctx context.Context, mgr manager.Manager) error {
	q.cache, q.lifetime, q.running = mgr.GetClient(), ctx, map[types.UID]*turn{}
	// Every event maps to the same empty request, so Reconcile calls never run in parallel.
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return make([]reconcile.Request, 1) })
	return builder.ControllerManagedBy(mgr).Named("builds").Watches(&v1alpha1.SandboxBuild{}, all).Complete(q)
}

// Wait blocks until every running job has removed its sandboxes and returned.
func (q *Queue) Wait() { q.jobs.Wait() }

// Reconcile deletes expired builds, cancels the jobs of deleted builds, and starts the builds that can get a place.
func (q *Queue) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.SandboxBuildList
	if err := q.cache.List(ctx, &list); err != nil {
		return reconcile.Result{}, err
	}
	var errs []error
	var unfinished []*v1alpha1.SandboxBuild
	exists := map[types.UID]bool{}
	for i := range list.Items {
		build := &list.Items[i]
		switch exists[build.UID] = build.DeletionTimestamp == nil; {
		case !exists[build.UID]:
		case build.Spec.Recipe != nil && !build.Status.Finished():
			unfinished = append(unfinished, build)
		case build.Status.Ended != nil && time.Since(build.Status.Ended.Time) > keepFinished,
			build.Spec.Recipe == nil && time.Since(build.CreationTimestamp.Time) > keepEmpty:
			errs = append(errs, client.IgnoreNotFound(q.Runner.Kube.Delete(ctx, build, client.Preconditions{UID: &build.UID})))
		}
	}
	taken := map[types.UID]place{}
	for uid, t := range q.running {
		select {
		case <-t.ended:
			delete(q.running, uid)
		default:
			if taken[uid] = t.place; !exists[uid] {
				t.cancel()
			}
		}
	}
	slices.SortFunc(unfinished, func(a, b *v1alpha1.SandboxBuild) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for build, p := range assign(unfinished, taken, q.Most) {
		q.start(build, p)
	}
	// No watch event arrives when a job returns, so poll while any build is unfinished.
	if len(unfinished) > 0 {
		return reconcile.Result{RequeueAfter: time.Second}, errors.Join(errs...)
	}
	return reconcile.Result{RequeueAfter: time.Minute}, errors.Join(errs...)
}

func (q *Queue) start(build *v1alpha1.SandboxBuild, p place) {
	ctx, cancel := context.WithCancel(q.lifetime)
	t := &turn{p, make(chan struct{}), cancel}
	q.running[build.UID] = t
	q.jobs.Go(func() {
		defer close(t.ended)
		defer cancel()
		q.Runner.Run(ctx, client.ObjectKeyFromObject(build), p.slot)
	})
}
