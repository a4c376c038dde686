package policy

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// ResponseTo returns how a sandbox's policy responds to an alert of the given priority.
func (r *Reconciler) ResponseTo(ctx context.Context, sandbox *agents.Sandbox, priority v1alpha1.Priority) (v1alpha1.Response, error) {
	response, lowest, err := r.onAlert(ctx, sandbox)
	if err != nil || priority.Rank() < lowest.Rank() {
		return v1alpha1.ResponseRecord, err
	}
	return response, nil
}

// StopPriorityOf returns the lowest priority that a sandbox's policy answers with Quarantine or Delete, or "".
func (r *Reconciler) StopPriorityOf(ctx context.Context, sandbox *agents.Sandbox) (v1alpha1.Priority, error) {
	response, lowest, err := r.onAlert(ctx, sandbox)
	if err != nil || response == v1alpha1.ResponseRecord {
		return "", err
	}
	return lowest, nil
}

// onAlert returns a sandbox's response and the lowest priority that gets it. If its policy is missing, the default one answers.
func (r *Reconciler) onAlert(ctx context.Context, sandbox *agents.Sandbox) (v1alpha1.Response, v1alpha1.Priority, error) {
	name, err := r.policyNamedBy(ctx, sandbox)
	if err != nil {
		return "", "", err
	}
	spec, err := r.specInNamespace(ctx, sandbox, cmp.Or(name, v1alpha1.DefaultPolicy))
	if apierrors.IsNotFound(err) {
		spec, err = r.specInNamespace(ctx, sandbox, v1alpha1.DefaultPolicy)
	}
	return cmp.Or(spec.OnAlert.Response, v1alpha1.ResponseRecord), cmp.Or(spec.OnAlert.MinPriority, v1alpha1.PriorityCritical), err
}
