package alert

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

const (
	maxAge          = 7 * 24 * time.Hour
	maxPerNamespace = 1000
)

func (r *Reconciler) registerPruner(mgr manager.Manager) error {
	namespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, alert client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: alert.GetNamespace()}}}
	})
	return builder.ControllerManagedBy(mgr).Named("alert-pruner").WithOptions(controller.Options{RateLimiter: kubestatus.Backoff()}).
		Watches(&v1alpha1.SandboxAlert{}, namespace).Complete(reconcile.Func(r.prune))
}

// prune deletes one namespace's old and surplus alerts, but none that a sandbox still depends on.
func (r *Reconciler) prune(ctx context.Context, namespace reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.SandboxAlertList
	if err := r.Kube.List(ctx, &list, client.InNamespace(namespace.Name), client.UnsafeDisableDeepCopy); err != nil ||
		len(list.Items) == 0 {
		return reconcile.Result{}, err
	}
	// Low priorities go first, so that noise cannot push out what matters.
	slices.SortFunc(list.Items, func(a, b v1alpha1.SandboxAlert) int {
		return cmp.Or(a.Spec.Priority.Rank()-b.Spec.Priority.Rank(), a.Spec.Time.Compare(b.Spec.Time.Time))
	})
	surplus := len(list.Items) - maxPerNamespace
	for i := range list.Items {
		alert := &list.Items[i]
		if (surplus <= 0 && r.Clock.Since(alert.CreationTimestamp.Time) < maxAge) || r.needed(ctx, alert) {
			continue
		}
		if surplus--; r.Kube.Stale(alert) {
			continue
		}
		if err := r.Kube.Remove(ctx, alert); err != nil {
			return reconcile.Result{}, err
		}
		r.Kube.SawDeleted(alert)
	}
	return reconcile.Result{RequeueAfter: time.Hour}, nil
}

func (r *Reconciler) needed(ctx context.Context, alert *v1alpha1.SandboxAlert) bool {
	if !alert.Quarantines() && alert.Status.Response != v1alpha1.ResponseDelete {
		return alert.Status.Response == ""
	}
	sandbox, err := r.sandbox(ctx, r.Kube, alert)
	return sandbox != nil || err != nil
}
