package claim

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// workers bounds the claims being served at once. They mostly wait on the API server.
const workers = 64

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries, r.ledger = kubestatus.NewRetries(), newLedger()

	unserved := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return r.ledger.unservedIn(object.GetNamespace())
	})
	spareWithIP := builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
		return ownership.Pool(object) != nil && len(object.(*agents.Sandbox).Status.PodIPs) > 0
	}))
	claimsInNamespace := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return r.Kube.Requests(ctx, &extensions.SandboxClaimList{}, client.InNamespace(object.GetNamespace()))
	})
	edited := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: kubestatus.Backoff()}).
		For(&extensions.SandboxClaim{}).
		Watches(&agents.Sandbox{}, kubeapi.Owner(ownership.Claim)).
		Watches(&agents.Sandbox{}, unserved, spareWithIP).
		Watches(&extensions.SandboxTemplate{}, unserved, edited).
		Watches(&extensions.SandboxWarmPool{}, unserved, edited).
		Watches(&v1alpha1.SandboxPolicy{}, claimsInNamespace, builder.WithPredicates(policy.AffectsSandboxes)).
		WatchesRawSource(&r.bell).
		Complete(pace.InTurns(r, &r.bell))
}
