package claim

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// suspendIfDue acts on api.AnnotationSuspendAt, and then removes it so that the sandbox can be resumed.
func (p *pass) suspendIfDue(ctx context.Context, sandbox *agents.Sandbox) error {
	at, err := time.Parse(time.RFC3339, p.claim.Annotations[api.AnnotationSuspendAt])
	if err != nil || sandbox == nil {
		return nil
	}
	if p.now.Before(at) {
		p.again(at.Sub(p.now))
		return nil
	}
	// The cache may lack a later time that the owner has just set.
	var live extensions.SandboxClaim
	if err := p.Kube.Live.Get(ctx, client.ObjectKeyFromObject(p.claim), &live); err != nil ||
		live.ResourceVersion != p.claim.ResourceVersion {
		return client.IgnoreNotFound(err)
	}
	if sandbox = sandbox.DeepCopy(); !sandbox.Spec.Suspended() {
		if err := p.Kube.Edit(ctx, sandbox, func() { sandbox.Spec.Replicas = new(int32(0)) }); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return client.IgnoreNotFound(p.Kube.Edit(ctx, p.claim, func() { delete(p.claim.Annotations, api.AnnotationSuspendAt) }))
}
