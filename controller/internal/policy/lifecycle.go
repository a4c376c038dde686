package policy

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// Lifecycle is the part of a policy that a Sandbox's own controller acts on: when it stops, and whether its previews may
// be public. A zero duration means never.
type Lifecycle struct {
	IdleTimeout, MaxLifetime time.Duration
	SuspendMode              v1alpha1.SuspendMode
	PublicPreviews           bool
	// MaxAwake is zero if there is no limit.
	MaxAwake int
}

func lifecycleIn(spec *v1alpha1.SandboxPolicySpec) Lifecycle {
	return Lifecycle{spec.IdleTimeout.Value(), spec.MaxLifetime.Value(), spec.SuspendMode, spec.PublicPreviews, int(spec.MaxAwake)}
}

// LifecycleChanged passes the events of SandboxPolicies that can change a Lifecycle.
var LifecycleChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return lifecycleIn(&e.ObjectOld.(*v1alpha1.SandboxPolicy).Spec) != lifecycleIn(&e.ObjectNew.(*v1alpha1.SandboxPolicy).Spec)
}}

// LifecycleOf returns the lifecycle settings of a sandbox's policy.
func (r *Reconciler) LifecycleOf(ctx context.Context, sandbox *agents.Sandbox) (Lifecycle, error) {
	spec, named, err := r.specOf(ctx, sandbox)
	lifecycle := lifecycleIn(spec)
	// These limits do not apply to a spare, which has no user yet. A Sandbox with no claim gets them only by naming a
	// policy, because its traffic may bypass the router and so look idle.
	if ownership.Claim(sandbox) == nil && (ownership.Pool(sandbox) != nil || !named) {
		lifecycle.IdleTimeout, lifecycle.MaxLifetime, lifecycle.MaxAwake = 0, 0, 0
	}
	return lifecycle, err
}

// MaxAwake returns the limit of the named policy in an object's namespace, or zero if it has none or is missing.
func (r *Reconciler) MaxAwake(ctx context.Context, object client.Object, name string) (int, error) {
	spec, err := r.specInNamespace(ctx, object, name)
	return int(spec.MaxAwake), client.IgnoreNotFound(err)
}

// specOf returns a sandbox's policy, which is empty if it is missing, and whether the sandbox or its template names it.
func (r *Reconciler) specOf(ctx context.Context, sandbox *agents.Sandbox) (spec *v1alpha1.SandboxPolicySpec, named bool, err error) {
	name, err := r.policyNamedBy(ctx, sandbox)
	if err != nil {
		return &v1alpha1.SandboxPolicySpec{}, false, err
	}
	spec, err = r.specInNamespace(ctx, sandbox, cmp.Or(name, v1alpha1.DefaultPolicy))
	return spec, name != "", client.IgnoreNotFound(err)
}

func (r *Reconciler) policyNamedBy(ctx context.Context, sandbox *agents.Sandbox) (string, error) {
	name, templateName := sandbox.Annotations[api.AnnotationPolicy], sandbox.Annotations[api.AnnotationTemplate]
	if name = cmp.Or(name, boundPolicy(sandbox)); name != "" || templateName == "" {
		return name, nil
	}
	template, err := r.template(ctx, kubeapi.KeyInNamespace(sandbox, templateName))
	if template == nil {
		return "", err
	}
	return template.Annotations[api.AnnotationPolicy], nil
}

// boundPolicy returns the policy that a claimed sandbox keeps, whatever becomes of its template, or "".
func boundPolicy(sandbox *agents.Sandbox) string {
	if ownership.Claim(sandbox) == nil {
		return ""
	}
	return sandbox.Annotations[api.AnnotationBoundPolicy]
}

// specInNamespace returns the spec of the named policy in an object's namespace. After an error the spec is empty, not
// nil.
func (r *Reconciler) specInNamespace(ctx context.Context, object client.Object, name string) (*v1alpha1.SandboxPolicySpec, error) {
	var policy v1alpha1.SandboxPolicy
	err := r.Kube.Get(ctx, kubeapi.KeyInNamespace(object, name), &policy, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) && name == v1alpha1.DefaultPolicy {
		return &r.Defaults, nil
	}
	return &policy.Spec, err
}
