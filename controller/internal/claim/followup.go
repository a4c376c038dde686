package claim

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
)

// followUp does the work that can wait until the claim is served: it deletes extra Sandboxes and updates metadata.
func (p *pass) followUp(ctx context.Context, sandbox *agents.Sandbox) error {
	for _, surplus := range p.owned {
		// A write that seemed to fail can still succeed after another sandbox was committed. Delete the extra Sandbox.
		if p.committed() && surplus.Name != p.claim.Status.Sandbox.Name {
			if err := p.Kube.Remove(ctx, surplus); err != nil {
				return err
			}
		}
	}
	if sandbox == nil {
		return nil
	}
	if edited := p.withClaimMetadata(sandbox); edited != nil && !p.Kube.Stale(sandbox) {
		sandbox = sandbox.DeepCopy()
		if err := p.Kube.Edit(ctx, sandbox, func() { edited.DeepCopyInto(sandbox) }); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	if _, bound := sandbox.Annotations[api.AnnotationBoundPolicy]; !bound {
		return p.bindPolicy(ctx, sandbox.DeepCopy())
	}
	return p.annotate(ctx, sandbox)
}

// bindPolicy migrates a Sandbox that was stored without the record of its policy.
func (p *pass) bindPolicy(ctx context.Context, sandbox *agents.Sandbox) error {
	var template extensions.SandboxTemplate
	found, err := p.get(ctx, p.Kube, sandbox.Annotations[api.AnnotationTemplate], &template)
	if found && !p.Kube.Stale(sandbox) {
		err = client.IgnoreNotFound(p.Kube.Edit(ctx, sandbox, func() { blueprint.BindPolicy(sandbox, &template) }))
	}
	return errors.Join(err, p.annotate(ctx, sandbox))
}

// withClaimMetadata returns the Sandbox with the claim's current pod metadata, or nil if it has that already.
func (p *pass) withClaimMetadata(sandbox *agents.Sandbox) *agents.Sandbox {
	edited := sandbox.DeepCopy()
	blueprint.SetMetadata(edited, blueprint.BaseMetadata(sandbox), p.claim.Spec.AdditionalPodMetadata)
	if equality.Semantic.DeepEqual(edited.Spec.PodTemplate.Metadata, sandbox.Spec.PodTemplate.Metadata) {
		return nil
	}
	return edited
}

// checkMetadataEdit validates an edit of the claim's pod metadata by the same rules as for a new claim.
func (p *pass) checkMetadataEdit(sandbox *agents.Sandbox) error {
	if p.withClaimMetadata(sandbox) == nil {
		return nil
	}
	return p.Metadata.Check(blueprint.BaseMetadata(sandbox), p.claim.Spec.AdditionalPodMetadata)
}

func (p *pass) annotate(ctx context.Context, sandbox *agents.Sandbox) error {
	if p.claim.Annotations[api.AnnotationFirstObserved] != "" || p.Gate.Hold(p.claim, &p.bell) {
		return nil
	}
	return client.IgnoreNotFound(p.Kube.Edit(ctx, p.claim, func() {
		metav1.SetMetaDataAnnotation(&p.claim.ObjectMeta, api.AnnotationFirstObserved,
			p.entry.firstSeen.UTC().Format(time.RFC3339Nano))
		if sandbox.Labels[api.LabelLaunchType] == api.LaunchWarm {
			p.claim.Annotations[api.AnnotationSandboxName] = sandbox.Name
		}
	}))
}
