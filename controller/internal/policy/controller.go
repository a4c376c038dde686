package policy

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
)

// Reconciler keeps one namespace's policies at a time.
type Reconciler struct {
	Store  *store.Store
	Events report.Events
	// ReleaseNamespace is where the router runs.
	ReleaseNamespace string
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	namespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: object.GetNamespace()}}}
	})
	return builder.ControllerManagedBy(mgr).Named("policy").
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: report.Backoff()}).
		Watches(&extensions.SandboxTemplate{}, namespace).
		Watches(&networkingv1.NetworkPolicy{}, namespace).
		Complete(r)
}

// Reconcile brings the policies of the namespace request.Name in line with its templates.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var namespace corev1.Namespace
	if err := r.Store.Get(ctx, request.NamespacedName, &namespace); err == nil && namespace.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	var (
		templates extensions.SandboxTemplateList
		sandboxes agents.SandboxList
		existing  networkingv1.NetworkPolicyList
		here      = client.InNamespace(request.Name)
	)
	if err := errors.Join(r.Store.List(ctx, &templates, here), r.Store.List(ctx, &sandboxes, here, client.Limit(1)), r.Store.List(ctx, &existing, here)); err != nil {
		return reconcile.Result{}, err
	}

	var errs []error
	// The baseline is never removed: a pod can outlive its Sandbox for a while.
	wanted := map[string]bool{baselineName: true}
	if len(templates.Items)+len(sandboxes.Items) > 0 {
		errs = append(errs, r.apply(ctx, r.baseline(request.Name)))
	}
	for i := range templates.Items {
		template := &templates.Items[i]
		if template.DeletionTimestamp != nil {
			continue
		}
		errs = append(errs, r.labelTemplate(ctx, template))
		if template.Spec.NetworkPolicyManagement == extensions.Unmanaged {
			continue
		}
		policy := r.forTemplate(template)
		wanted[policy.Name] = true
		errs = append(errs, r.applyFor(ctx, template, policy))
	}
	for i := range existing.Items {
		if policy := &existing.Items[i]; !wanted[policy.Name] && ownedByTemplate(policy) {
			errs = append(errs, r.Store.Remove(ctx, policy))
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}

func ownedByTemplate(policy *networkingv1.NetworkPolicy) bool {
	owner := metav1.GetControllerOfNoCopy(policy)
	return owner != nil && owner.Kind == "SandboxTemplate"
}

func (r *Reconciler) labelTemplate(ctx context.Context, template *extensions.SandboxTemplate) error {
	hash := naming.Hash(template.Name)
	if template.Labels[api.LabelTemplateHash] == hash || r.Store.Stale(template) {
		return nil
	}
	return client.IgnoreNotFound(r.Store.Edit(ctx, template, func() {
		metav1.SetMetaDataLabel(&template.ObjectMeta, api.LabelTemplateHash, hash)
	}))
}

// applyFor applies a template's policy, and tells the template if it cannot be.
func (r *Reconciler) applyFor(ctx context.Context, template *extensions.SandboxTemplate, policy *networkingv1.NetworkPolicy) error {
	err := r.apply(ctx, policy)
	problem := report.AsProblem(err)
	if problem == nil {
		return err
	}
	r.Events.Warn(template, problem)
	if problem.Passing {
		return err
	}
	return nil
}

// apply creates a policy or puts it right. It reads only the cache when nothing is to be done.
func (r *Reconciler) apply(ctx context.Context, want *networkingv1.NetworkPolicy) error {
	var have networkingv1.NetworkPolicy
	key := client.ObjectKeyFromObject(want)
	if r.Store.Get(ctx, key, &have) == nil && matches(&have, want) {
		return nil
	}
	err := r.Store.Live.Get(ctx, key, &have)
	switch {
	case apierrors.IsNotFound(err):
		return r.create(ctx, want)
	case err != nil || matches(&have, want):
		return err
	case ownedByTemplate(want) && !ownedByTemplate(&have):
		return report.Passingf(api.ReasonNameTaken,
			"NetworkPolicy %q exists and is not this template's, so the template's rules are not applied. Delete or rename it.", want.Name)
	}
	labels := map[string]string{}
	maps.Copy(labels, have.Labels)
	maps.Copy(labels, want.Labels)
	have.Labels, have.OwnerReferences, have.Spec = labels, want.OwnerReferences, want.Spec
	return report.Refusal("NetworkPolicy", r.Store.Update(ctx, &have))
}

func matches(have, want *networkingv1.NetworkPolicy) bool {
	return have.Labels[api.LabelSandbox] == "true" &&
		equality.Semantic.DeepEqual(have.Spec, want.Spec) &&
		equality.Semantic.DeepEqual(have.OwnerReferences, want.OwnerReferences)
}

// create treats losing a race to another worker as a conflict, to be retried quietly.
func (r *Reconciler) create(ctx context.Context, policy *networkingv1.NetworkPolicy) error {
	err := r.Store.Create(ctx, policy)
	if apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(networkingv1.Resource("networkpolicies"), policy.Name, err)
	}
	return report.Refusal("NetworkPolicy", err)
}
