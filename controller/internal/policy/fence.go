// Package policy keeps every sandbox behind network policies.
//
// One baseline policy in each namespace closes all its sandboxes. Other policies
// only open things, each for the pods that carry its value of the fence label,
// so a policy that is late or missing leaves a sandbox closed.
package policy

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
)

// Values of the fence label, beside those of templates.
const (
	fenceDefault   = "default"
	fenceUnmanaged = "unmanaged"
)

// Fence is the network side of one sandbox.
type Fence struct {
	// Label is the value of the pod's fence label.
	Label string
	// Refusal is why no new pod may start, if so. A running pod stays, fenced.
	Refusal *report.Problem
}

func templateFence(name string) string { return "template-" + naming.Digest(name) }

// FenceOf returns a sandbox's fence. Once it returns, the namespace's baseline policy exists.
func (r *Reconciler) FenceOf(ctx context.Context, sandbox *agents.Sandbox) (Fence, error) {
	if err := r.apply(ctx, r.baseline(sandbox.Namespace)); err != nil {
		return Fence{}, err
	}
	name := sandbox.Annotations[api.AnnotationTemplate]
	if name == "" {
		return Fence{Label: fenceDefault}, nil
	}
	fence := Fence{Label: templateFence(name)}
	var template extensions.SandboxTemplate
	if err := r.Store.Get(ctx, store.Beside(sandbox, name), &template, client.UnsafeDisableDeepCopy); err != nil {
		return fence, client.IgnoreNotFound(err)
	}
	if template.Spec.NetworkPolicyManagement != extensions.Unmanaged {
		return fence, nil
	}
	var namespace corev1.Namespace
	if err := r.Store.Get(ctx, types.NamespacedName{Name: sandbox.Namespace}, &namespace); err != nil {
		return fence, err
	}
	if namespace.Labels[api.LabelAllowUnmanaged] == "true" {
		return Fence{Label: fenceUnmanaged}, nil
	}
	fence.Refusal = report.Problemf(api.ReasonRefused,
		"Template %q has networkPolicyManagement: Unmanaged, which leaves its sandboxes unfenced. Set it to Managed, or have an operator run: kubectl label namespace %s %s=true",
		name, sandbox.Namespace, api.LabelAllowUnmanaged)
	return fence, nil
}
