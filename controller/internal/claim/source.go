package claim

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
)

// claimRequest is what a claim asks for, whichever API version it was written in.
type claimRequest struct {
	// template and pool are empty when the other implies them.
	template, pool string
	cold           bool
}

func requestOf(spec *extensions.SandboxClaimSpec) claimRequest {
	want := claimRequest{pool: spec.WarmPoolRef.Name, cold: len(spec.Env)+len(spec.VolumeClaimTemplates) > 0}
	if want.pool == "" {
		want.template = spec.SandboxTemplateRef.Name
		switch spec.WarmPool {
		case "", "default":
		case "none":
			want.cold = true
		default:
			want.pool = spec.WarmPool
		}
	}
	if template, shadow := strings.CutPrefix(want.pool, "shadow-pool-"); shadow &&
		(want.template == "" || want.template == template) {
		want.template, want.pool = template, ""
	}
	return want
}

// source is where a claim's sandbox can come from.
type source struct {
	template *extensions.SandboxTemplate
	pools    []extensions.SandboxWarmPool
	network  policy.Needs
}

// resolve looks up a claim's template and pools through reader, and checks the claim's metadata and network settings against them.
func (p *pass) resolve(ctx context.Context, reader client.Reader) (*source, error) {
	want, s := requestOf(&p.claim.Spec), &source{template: &extensions.SandboxTemplate{}}
	if want.pool != "" {
		var pool extensions.SandboxWarmPool
		if found, err := p.get(ctx, reader, want.pool, &pool); err != nil {
			return nil, err
		} else if !found {
			return nil, kubestatus.Problemf(api.ReasonWarmPoolNotFound,
				"There is no SandboxWarmPool %q in namespace %s. Create it, or claim from one that exists. "+
					"An operator can list them with `kubectl get sandboxwarmpools -n %[2]s`.", want.pool, p.claim.Namespace)
		}
		if want.template != "" && want.template != pool.Spec.SandboxTemplateRef.Name {
			return nil, kubestatus.Problemf(api.ReasonWarmPoolNotFound,
				"Pool %q holds sandboxes of template %q, not %q. Name a pool of the claim's template, or remove spec.warmpool. "+
					"An operator can list the pools with `kubectl get sandboxwarmpools -n %s`.",
				want.pool, pool.Spec.SandboxTemplateRef.Name, want.template, p.claim.Namespace)
		}
		want.template, s.pools = pool.Spec.SandboxTemplateRef.Name, []extensions.SandboxWarmPool{pool}
	} else {
		var pools extensions.SandboxWarmPoolList
		if err := p.Kube.List(ctx, &pools, client.InNamespace(p.claim.Namespace),
			client.MatchingFields{kubeapi.ByTemplate: want.template}); err != nil {
			return nil, err
		}
		s.pools = pools.Items
	}
	if found, err := p.get(ctx, reader, want.template, s.template); err != nil {
		return nil, err
	} else if !found {
		return nil, kubestatus.Problemf(api.ReasonTemplateNotFound,
			"There is no SandboxTemplate %q in namespace %s. Create it, or correct the reference. "+
				"An operator can list the templates with `paddock template list -n %[2]s`.", want.template, p.claim.Namespace)
	}
	var err error
	if s.network, err = p.checkNetwork(ctx, reader, blueprint.PolicyOf(s.template), ""); err != nil {
		return nil, err
	}
	// A claim that needs a narrower fence starts cold: a spare would keep its direct network access until the CNI
	// applied the change, and nothing reports when that is. So does one with volumes, which a running pod cannot gain.
	cold := want.cold || s.network.NarrowFence || p.claim.Annotations[api.AnnotationVolumes] != ""
	s.pools = slices.DeleteFunc(s.pools, func(pool extensions.SandboxWarmPool) bool { return cold || pool.DeletionTimestamp != nil })
	return s, p.Metadata.Check(s.template.Spec.PodTemplate.Metadata, p.claim.Spec.AdditionalPodMetadata)
}

func (p *pass) get(ctx context.Context, reader client.Reader, name string, object client.Object) (found bool, err error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return false, nil
	}
	if err = reader.Get(ctx, kubeapi.KeyInNamespace(p.claim, name), object); apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
