package pool

import (
	"cmp"
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubeapi"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

const (
	// batch is how many members one pass creates or deletes before it yields to claims and other pools.
	batch = 8
	// lookAfter is how long a new member may be missing from the cache before it is looked for live.
	lookAfter = 2 * time.Second
	// refusedPause is the wait after a refused create, as under a full quota. Without it, every claim would trigger
	// another round of refused creates.
	refusedPause = 2 * time.Second
)

// fill creates missing members. Those that are terminating or not yet cached count, so the pool never overshoots.
func (p *pass) fill(ctx context.Context, template *extensions.SandboxTemplate, existing int) error {
	allowed := p.missing(existing)
	count := min(allowed, batch)
	if count == 0 {
		p.refusal = nil
	}
	if p.refusal != nil {
		if left := refusedPause - p.now.Sub(p.refusedAt); left > 0 {
			p.again(left)
			return p.refusal
		}
		count = 1
	}
	if count > 0 {
		// Check that the cached template is current. The pool's new size can reach the cache before an edit of the
		// template does, and a spare made from the old template would stay. The edit's arrival requeues the pool.
		var live extensions.SandboxTemplate
		if err := p.Kube.Live.Get(ctx, client.ObjectKeyFromObject(template), &live); err != nil ||
			live.ResourceVersion != template.ResourceVersion {
			return client.IgnoreNotFound(err)
		}
	}
	spares := make([]*agents.Sandbox, count)
	errs := make([]error, len(spares))
	var creating sync.WaitGroup
	for i := range spares {
		spares[i] = blueprint.Spare(template, p.pool)
		creating.Go(func() { errs[i] = kubestatus.Refusal("Sandbox", p.Kube.Create(ctx, spares[i])) })
	}
	creating.Wait()
	for i, spare := range spares {
		// Unless the create was clearly refused, the member may have been stored, so count it.
		if kubestatus.AsProblem(errs[i]) == nil && !apierrors.IsAlreadyExists(errs[i]) {
			p.unseen[spare.Name], p.starting[spare.Name] = p.now.Add(lookAfter), p.now
			p.again(lookAfter)
		}
	}
	err := cmp.Or(errs...)
	if count > 0 {
		p.refusal, p.refusedAt = kubestatus.AsProblem(err), p.now
	}
	if err == nil && allowed > count {
		p.again(time.Millisecond)
	}
	return err
}

// timeStarts notes how long the members that have just become Ready took to start.
func (p *pass) timeStarts() {
	starting := map[string]time.Time{}
	for name := range p.unseen {
		starting[name] = p.starting[name]
	}
	for _, member := range p.members {
		created := p.starting[member.Name]
		switch {
		case member.DeletionTimestamp != nil:
		case !isReady(member):
			starting[member.Name] = created
		case !created.IsZero():
			p.sizer.Started(p.now.Sub(created))
		}
	}
	p.starting = starting
}

// settleUnseen forgets the created members that the cache now shows, or that turn out not to exist.
func (p *pass) settleUnseen(ctx context.Context) error {
	for name, lookAt := range p.unseen {
		key := kubeapi.KeyInNamespace(p.pool, name)
		if p.Kube.Get(ctx, key, &agents.Sandbox{}, client.UnsafeDisableDeepCopy) == nil {
			delete(p.unseen, name)
			continue
		}
		if !p.now.Before(lookAt) {
			if err := p.Kube.Live.Get(ctx, key, &agents.Sandbox{}); apierrors.IsNotFound(err) {
				delete(p.unseen, name)
				continue
			} else if err != nil {
				return err
			}
			p.unseen[name] = p.now.Add(lookAfter)
		}
		p.again(p.unseen[name].Sub(p.now))
	}
	return nil
}
