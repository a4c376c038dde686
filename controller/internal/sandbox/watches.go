package sandbox

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries = kubestatus.NewRetries()
	r.podCreated, r.failures = cache.NewExpiring(), cache.NewExpiring()
	r.eventReads, r.eventsBackoff = flowcontrol.NewTokenBucketPassiveRateLimiter(2, 10), cache.NewExpiring()

	// A node matters to the sandboxes that run on it, and to those whose snapshots it keeps.
	onNode := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) []reconcile.Request {
		requests := r.Kube.Requests(ctx, &agents.SandboxList{}, client.MatchingFields{kubeapi.ByNode: node.GetName()})
		kept, _ := r.Kube.SnapshotsOn(ctx, node.GetName()) // Listing the cache fails only at shutdown.
		for i := range kept {
			requests = append(requests, reconcile.Request{NamespacedName: kubeapi.KeyInNamespace(&kept[i], kept[i].Spec.SandboxName)})
		}
		return requests
	})
	ofClaim := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, claim client.Object) (requests []reconcile.Request) {
		for _, sandbox := range r.Kube.SandboxesOf(claim) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(sandbox)})
		}
		return requests
	})
	settingsChanged := predicate.NewPredicateFuncs(func(claim client.Object) bool { return claimSettingsDiffer(nil, claim.GetAnnotations()) })
	settingsChanged.UpdateFunc = func(e event.UpdateEvent) bool {
		return claimSettingsDiffer(e.ObjectOld.GetAnnotations(), e.ObjectNew.GetAnnotations())
	}
	ofTemplate := r.sandboxes(func(template client.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(template.GetNamespace()), client.MatchingFields{kubeapi.ByTemplate: template.GetName()}}
	})
	inNamespace := r.sandboxes(func(namespace client.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(namespace.GetName())}
	})
	inPolicyNamespace := r.sandboxes(func(policy client.Object) []client.ListOption {
		return []client.ListOption{client.InNamespace(policy.GetNamespace())}
	})
	alerted := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, alert client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: kubeapi.KeyInNamespace(alert, alert.(*v1alpha1.SandboxAlert).Spec.SandboxName)}}
	})
	if err := builder.ControllerManagedBy(mgr).Named("forks").For(&v1alpha1.SandboxSnapshot{}).
		Complete(reconcile.Func(r.prepareForks)); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		WithOptions(controller.Options{MaxConcurrentReconciles: 32, RateLimiter: kubestatus.Backoff()}).
		For(&agents.Sandbox{}).
		Watches(&corev1.Pod{}, kubeapi.Owner(ownership.Sandbox)).
		Watches(&corev1.Service{}, kubeapi.Owner(ownership.Sandbox)).
		Watches(&corev1.PersistentVolumeClaim{}, kubeapi.Owner(ownership.Sandbox)).
		Watches(&v1alpha1.SandboxSnapshot{}, kubeapi.Owner(ownership.Sandbox)).
		Watches(&v1alpha1.SandboxAlert{}, alerted).
		Watches(&corev1.Node{}, onNode, builder.WithPredicates(kubeapi.NodeStateChanged)).
		Watches(&extensions.SandboxClaim{}, ofClaim, builder.WithPredicates(settingsChanged)).
		Watches(&extensions.SandboxTemplate{}, ofTemplate).
		Watches(&corev1.Namespace{}, inNamespace, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&v1alpha1.SandboxPolicy{}, inPolicyNamespace, builder.WithPredicates(policy.AffectsSandboxes)).
		WatchesRawSource(r.Bell).
		WatchesRawSource(r.Prober).
		Complete(pace.InTurns(r, r.Bell))
}

// claimSettingsDiffer compares the claim annotations that the Sandbox reconciler acts on.
func claimSettingsDiffer(was, is map[string]string) bool {
	keys := []string{api.AnnotationLeaseUntil, api.AnnotationDiscard, api.AnnotationPublicPreviews}
	return slices.ContainsFunc(keys, func(key string) bool { return was[key] != is[key] })
}

func (r *Reconciler) sandboxes(matching func(client.Object) []client.ListOption) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return r.Kube.Requests(ctx, &agents.SandboxList{}, matching(object)...)
	})
}
