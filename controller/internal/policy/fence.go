// Package policy keeps every sandbox behind network policies.
//
// One baseline policy in each namespace denies traffic for all its sandboxes, except with Paddock's own components.
// Other policies only allow more, each for the pods that carry its value of the fence label. So a policy that is late
// or missing leaves a sandbox closed.
package policy

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// Values of the fence label, beside those of templates and named policies.
const (
	fenceDefault   = "default"
	fenceUnmanaged = "unmanaged"
)

// Fence says which network rules apply to one sandbox.
type Fence struct {
	// Label is the value of the pod's fence label.
	Label string
	// Policy names the SandboxPolicy that applies, whether it exists or not. It is empty if none does.
	Policy string
	// OwnRules is set if the template's own networkPolicy applies. The egress proxy is not used then.
	OwnRules bool
	// MissingPolicy names a SandboxPolicy that the sandbox asks for and that does not exist.
	MissingPolicy string
	// Refusal is set if no new pod may start, and says why. A running pod keeps running behind its fence.
	Refusal *kubestatus.Problem
	// usesProxy is set if the pod needs the proxy even in Cilium mode.
	usesProxy bool
}

// Managed reports whether pods with this fence label are closed by default.
func Managed(label string) bool { return label != fenceUnmanaged }

func templateFence(name string) string { return "template-" + naming.Digest(name) }

func policyFence(name string) string {
	if name == v1alpha1.DefaultPolicy {
		return fenceDefault
	}
	return "policy-" + naming.Digest(name)
}

func narrowedFence(policy string) string { return "narrowed-" + naming.Digest(policy) }

// FenceOf returns a sandbox's fence. Once it returns, the namespace's baseline policy exists.
func (r *Reconciler) FenceOf(ctx context.Context, sandbox *agents.Sandbox) (Fence, error) {
	if err := r.apply(ctx, r.baseline(sandbox.Namespace)); err != nil {
		return Fence{}, err
	}
	fence, err := r.sharedFence(ctx, sandbox)
	if err != nil || fence.Policy == "" {
		return fence, err
	}
	spec, err := r.specInNamespace(ctx, sandbox, fence.Policy)
	if apierrors.IsNotFound(err) {
		fence.MissingPolicy = fence.Policy
	}
	fence.usesProxy = usesProxy(&spec.Egress)
	// A request that cannot be read denies everything.
	if request, _ := egresswire.ParseRequest(sandbox.Annotations[api.AnnotationNetwork]); len(request.Deny) > 0 &&
		r.opensDirectly(&spec.Egress) {
		fence.Label, fence.usesProxy = narrowedFence(fence.Policy), true
	}
	return fence, client.IgnoreNotFound(err)
}

// sharedFence returns the fence that a sandbox would have with no settings of its own.
func (r *Reconciler) sharedFence(ctx context.Context, sandbox *agents.Sandbox) (Fence, error) {
	policy, templateName := sandbox.Annotations[api.AnnotationPolicy], sandbox.Annotations[api.AnnotationTemplate]
	if policy != "" || templateName == "" {
		policy = cmp.Or(policy, v1alpha1.DefaultPolicy)
		return Fence{Label: policyFence(policy), Policy: policy}, nil
	}

	fence := Fence{Label: templateFence(templateName)}
	template, err := r.template(ctx, kubeapi.KeyInNamespace(sandbox, templateName))
	// A claimed sandbox keeps the policy that it was claimed under. If its template is gone or now names another
	// policy, use that policy's own fence instead of the template's.
	if bound := boundPolicy(sandbox); err == nil && bound != "" && (template == nil || blueprint.PolicyOf(template) != bound) {
		return Fence{Label: policyFence(bound), Policy: bound}, nil
	}
	if template == nil {
		return fence, err
	}
	if template.Spec.NetworkPolicyManagement == extensions.Unmanaged {
		return r.unmanaged(ctx, template)
	}
	fence.OwnRules, fence.Refusal = template.Spec.NetworkPolicy != nil, contradiction(template)
	fence.Policy = blueprint.PolicyOf(template)
	return fence, nil
}

// template returns a template, or nil if there is none. It confirms a cache miss with the API server, because the
// answer fixes a pod's DNS and proxy settings for its whole life.
func (r *Reconciler) template(ctx context.Context, key types.NamespacedName) (*extensions.SandboxTemplate, error) {
	var template extensions.SandboxTemplate
	err := r.Kube.Get(ctx, key, &template, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) && len(validation.IsDNS1123Subdomain(key.Name)) == 0 {
		err = r.Kube.Live.Get(ctx, key, &template)
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &template, nil
}

func (r *Reconciler) unmanaged(ctx context.Context, template *extensions.SandboxTemplate) (Fence, error) {
	closed := Fence{Label: templateFence(template.Name), Refusal: contradiction(template)}
	var namespace corev1.Namespace
	if err := r.Kube.Get(ctx, types.NamespacedName{Name: template.Namespace}, &namespace); err != nil || closed.Refusal != nil {
		return closed, err
	}
	if namespace.Labels[api.LabelAllowUnmanaged] == "true" {
		return Fence{Label: fenceUnmanaged, OwnRules: true}, nil
	}
	closed.Refusal = kubestatus.Problemf(api.ReasonRefused,
		"Template %q has networkPolicyManagement: Unmanaged, which leaves its sandboxes unfenced. "+
			"Set it to Managed, or have an operator run: kubectl label namespace %s %s=true",
		template.Name, template.Namespace, api.LabelAllowUnmanaged)
	return closed, nil
}

// contradiction refuses a template that names a policy and also brings network settings of its own.
func contradiction(template *extensions.SandboxTemplate) *kubestatus.Problem {
	if template.Annotations[api.AnnotationPolicy] == "" ||
		(template.Spec.NetworkPolicy == nil && template.Spec.NetworkPolicyManagement != extensions.Unmanaged) {
		return nil
	}
	return kubestatus.Problemf(api.ReasonRefused,
		"Template %q has the annotation %s and also its own networkPolicy or Unmanaged. Only one can apply: remove the other.",
		template.Name, api.AnnotationPolicy)
}
