package policy

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// ResponseTo returns what a sandbox's policy says of an alert. If that policy is missing, the default one answers.
func (r *Reconciler) ResponseTo(ctx context.Context, sandbox *agents.Sandbox, priority v1alpha1.Priority) (v1alpha1.Response, error) {
	name, err := r.policyNamedBy(ctx, sandbox)
	if err != nil {
		return v1alpha1.ResponseRecord, err
	}
	spec, err := r.specBeside(ctx, sandbox, cmp.Or(name, v1alpha1.DefaultPolicy))
	if apierrors.IsNotFound(err) {
		spec, err = r.specBeside(ctx, sandbox, v1alpha1.DefaultPolicy)
	}
	if err != nil || priority.Rank() < cmp.Or(spec.OnAlert.MinPriority, v1alpha1.PriorityCritical).Rank() {
		return v1alpha1.ResponseRecord, err
	}
	return cmp.Or(spec.OnAlert.Response, v1alpha1.ResponseRecord), nil
}
