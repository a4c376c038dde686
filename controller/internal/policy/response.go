package policy

import (
	"cmp"
	"context"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// ResponseTo returns what a sandbox's policy says of an alert.
func (r *Reconciler) ResponseTo(ctx context.Context, sandbox *agents.Sandbox, priority v1alpha1.Priority) (v1alpha1.Response, error) {
	spec, _, err := r.specOf(ctx, sandbox)
	if err != nil || priority.Rank() < cmp.Or(spec.OnAlert.MinPriority, v1alpha1.PriorityCritical).Rank() {
		return v1alpha1.ResponseRecord, err
	}
	return cmp.Or(spec.OnAlert.Response, v1alpha1.ResponseRecord), nil
}
