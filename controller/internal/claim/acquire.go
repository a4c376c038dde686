package claim

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/snapshot"
)

// patience is how long a claim waits for a starting spare, or for a template or
// pool that is being applied together with it.
const patience = 2 * time.Second

// headStartPatience is how long a claim waits for a spare whose pod was scheduled before the claim arrived.
const headStartPatience = 10 * time.Second

// acquire gets a sandbox for a claim that has none: a warm one if it can, else a new one.
func (p *pass) acquire(ctx context.Context) (*agents.Sandbox, error) {
	if p.claim.Annotations[api.AnnotationSnapshot] != "" {
		return p.fork(ctx)
	}
	// Try the cache first, but read from the API server when a stale answer would do harm: SDKs give up at the first
	// refusal, and a pool with the Recreate strategy promises the current template.
	from, err := p.resolve(ctx, p.Kube)
	live := err != nil || slices.ContainsFunc(from.pools,
		func(pool extensions.SandboxWarmPool) bool { return blueprint.Recreates(&pool) })
	if live {
		if from, err = p.resolve(ctx, p.Kube.Live); err != nil {
			return nil, p.holdIfMissing(err)
		}
	}
	if sandbox, err := p.takeSpare(ctx, from); sandbox != nil || err != nil {
		return sandbox, err
	}
	if !live {
		if from, err = p.resolve(ctx, p.Kube.Live); err != nil {
			return nil, err
		}
	}
	return p.startCold(ctx, from.template)
}

// hold reports whether the claim has waited less than limit. If so, it requeues the claim for when the limit is
// reached.
func (p *pass) hold(limit time.Duration) bool {
	left := limit - p.now.Sub(p.entry.firstSeen)
	p.again(left)
	return left > 0
}

func (p *pass) holdIfMissing(err error) error {
	problem := kubestatus.AsProblem(err)
	if problem != nil && (problem.Reason == api.ReasonTemplateNotFound || problem.Reason == api.ReasonWarmPoolNotFound) &&
		p.hold(patience) {
		return errWaiting
	}
	return err
}

func (p *pass) startCold(ctx context.Context, template *extensions.SandboxTemplate) (*agents.Sandbox, error) {
	sandbox, err := blueprint.Cold(template, p.claim)
	if err != nil {
		return nil, err
	}
	return p.create(ctx, sandbox)
}

func (p *pass) fork(ctx context.Context) (*agents.Sandbox, error) {
	from, err := snapshot.ToFork(ctx, p.Kube, p.claim, true)
	if err != nil {
		return nil, err
	}
	sandbox, err := blueprint.Fork(from, p.claim, p.Metadata)
	if err != nil {
		return nil, err
	}
	fence, err := p.Policies.FenceOf(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	if _, err := p.checkNetwork(ctx, p.Kube.Live, fence.Policy,
		from.Status.Origin.Fork.Annotations[api.AnnotationNetwork]); err != nil {
		return nil, err
	}
	return p.create(ctx, sandbox)
}

func (p *pass) create(ctx context.Context, sandbox *agents.Sandbox) (*agents.Sandbox, error) {
	if err := p.Kube.CheckVolumes(ctx, sandbox); err != nil {
		return nil, err
	}
	// Record the pick before creating it. If the response is lost, the next pass must look for this Sandbox before it
	// takes a spare.
	p.entry.pick = sandbox.DeepCopy()
	err := p.Kube.Create(ctx, sandbox)
	if err == nil {
		return sandbox, nil
	}
	if !apierrors.IsAlreadyExists(err) {
		return nil, kubestatus.Refusal("Sandbox", err)
	}
	if sandbox, err = p.readOwned(ctx, sandbox.Name); sandbox != nil || err != nil {
		return sandbox, err
	}
	return nil, kubestatus.Transientf(api.ReasonNameTaken,
		"A Sandbox named %q exists and is not this claim's. Delete it, or give the claim another name. "+
			"To see whose it is, run `kubectl describe sandbox -n %s %[1]s`.", p.claim.Name, p.claim.Namespace)
}
