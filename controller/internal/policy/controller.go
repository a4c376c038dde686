package policy

import (
	"context"
	"errors"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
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
	"github.com/paddock-sandbox/paddock/controller/internal/cilium"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// Reconciler keeps one namespace's policies at a time.
type Reconciler struct {
	Settings
	Kube   *kubeapi.Client
	Events kubestatus.Events
	// ReleaseNamespace is where the router and egress run.
	ReleaseNamespace string
	// Cilium is set in ModeCilium.
	Cilium *cilium.Policies

	retries        kubestatus.Retries
	egress         egressService
	recentServices *cache.Expiring
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	r.retries, r.recentServices = kubestatus.NewRetries(), cache.NewExpiring()
	namespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: object.GetNamespace()}}}
	})
	newWithoutTemplate := predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return e.Object.GetAnnotations()[api.AnnotationTemplate] == "" },
		UpdateFunc: func(event.UpdateEvent) bool { return false },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	}
	watches := builder.ControllerManagedBy(mgr).Named("policy").
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: kubestatus.Backoff()}).
		Watches(&extensions.SandboxTemplate{}, namespace).
		Watches(&v1alpha1.SandboxPolicy{}, namespace).
		Watches(&v1alpha1.CompiledPolicy{}, namespace).
		Watches(&networkingv1.NetworkPolicy{}, namespace).
		Watches(&agents.Sandbox{}, namespace, builder.WithPredicates(newWithoutTemplate))
	if r.Cilium != nil {
		watches = watches.Watches(cilium.Object(), namespace)
	}
	return watches.Complete(r)
}

// Reconcile brings the network policies of the namespace request.Name in line with its templates and SandboxPolicies.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if r.Kube.NamespaceTerminating(ctx, request.Name) {
		return r.retries.Result(request, 0, nil)
	}
	var (
		templates extensions.SandboxTemplateList
		policies  v1alpha1.SandboxPolicyList
		sandboxes agents.SandboxList
		existing  networkingv1.NetworkPolicyList
		here      = client.InNamespace(request.Name)
	)
	if err := errors.Join(r.Kube.List(ctx, &templates, here), r.Kube.List(ctx, &policies, here),
		r.Kube.List(ctx, &sandboxes, here, client.Limit(1)), r.Kube.List(ctx, &existing, here)); err != nil {
		return reconcile.Result{}, err
	}
	if len(templates.Items)+len(policies.Items)+len(sandboxes.Items)+len(existing.Items) == 0 {
		return r.retries.Result(request, 0, nil)
	}

	p := &pass{
		Reconciler: r, namespace: request.Name, compiled: map[string]rules{},
		wanted: map[string]bool{}, fences: map[string]bool{}, compiledFences: map[string]bool{},
	}
	// A fence whose rules cannot be worked out must not be mistaken for one that is no longer wanted.
	if err := p.compilePolicies(ctx, policies.Items); err != nil {
		return r.retries.Result(request, 0, err)
	}
	errs := []error{
		p.keep(ctx, r.baseline(request.Name)),
		p.keepPolicies(ctx, policies.Items),
		p.keepTemplates(ctx, templates.Items),
		p.pruneCompiled(ctx),
	}
	for i := range existing.Items {
		if policy := &existing.Items[i]; !p.wanted[policy.Name] && policy.Spec.PodSelector.MatchLabels[api.LabelFence] != "" {
			errs = append(errs, r.Kube.Remove(ctx, policy))
		}
	}
	if r.Cilium != nil {
		errs = append(errs, r.Cilium.Prune(ctx, request.Name, p.fences), p.replaceUnproxiedSpares(ctx))
	}
	return r.retries.Result(request, p.wait, errors.Join(errs...))
}
