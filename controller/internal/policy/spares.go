package policy

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// replaceUnproxiedSpares deletes the spares that lack the proxy although their policy now needs it, so that their pools
// replace them. This happens only in Cilium mode, where a pod gets the proxy only if its policy needs it when the pod
// starts.
func (p *pass) replaceUnproxiedSpares(ctx context.Context) error {
	var sandboxes agents.SandboxList
	if err := p.Kube.List(ctx, &sandboxes, client.InNamespace(p.namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var errs []error
	for i := range sandboxes.Items {
		if spare := &sandboxes.Items[i]; ownership.Pool(spare) != nil && spare.DeletionTimestamp == nil {
			errs = append(errs, p.replaceIfUnproxied(ctx, spare))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) replaceIfUnproxied(ctx context.Context, spare *agents.Sandbox) error {
	fence, err := p.FenceOf(ctx, spare)
	if err != nil || !fence.usesProxy {
		return err
	}
	pods, err := p.Kube.PodsOf(ctx, spare)
	if err != nil || len(pods) == 0 || podspec.ProxiedBesideCilium(&pods[0]) {
		return err
	}
	// This fails if a claim has just taken the spare.
	return p.Kube.RemoveUnchanged(ctx, spare.DeepCopy())
}
