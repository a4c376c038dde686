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
	"github.com/paddock-sandbox/paddock/controller/internal/report"
	"github.com/paddock-sandbox/paddock/controller/internal/store"
)

const (
	// batch is how many members one pass creates or deletes before it yields to claims and other pools.
	batch = 8
	// lookAfter is how long a new member may be missing from the cache before it is looked for live.
	lookAfter = 2 * time.Second
)

// fill creates missing members. Those that are terminating or not yet cached count, so the pool never overshoots.
func (p *pass) fill(ctx context.Context, template *extensions.SandboxTemplate) error {
	missing := p.size() - len(p.members) - len(p.unseen)
	if missing <= 0 {
		return nil
	}
	spares := make([]*agents.Sandbox, min(missing, batch))
	errs := make([]error, len(spares))
	var creating sync.WaitGroup
	for i := range spares {
		spares[i] = blueprint.Spare(template, p.pool)
		creating.Go(func() { errs[i] = report.Refusal("Sandbox", p.Store.Create(ctx, spares[i])) })
	}
	creating.Wait()
	for i, spare := range spares {
		// Any other error may have come after the member was stored.
		if report.AsProblem(errs[i]) == nil && !apierrors.IsAlreadyExists(errs[i]) {
			p.unseen[spare.Name] = p.now.Add(lookAfter)
			p.again(lookAfter)
		}
	}
	err := cmp.Or(errs...)
	if err == nil && missing > batch {
		p.again(time.Millisecond)
	}
	return err
}

// settleUnseen forgets the created members that the cache now shows, or that turn out not to exist.
func (p *pass) settleUnseen(ctx context.Context) error {
	for name, lookAt := range p.unseen {
		key := store.Beside(p.pool, name)
		if p.Store.Get(ctx, key, &agents.Sandbox{}, client.UnsafeDisableDeepCopy) == nil {
			delete(p.unseen, name)
			continue
		}
		if !p.now.Before(lookAt) {
			if err := p.Store.Live.Get(ctx, key, &agents.Sandbox{}); apierrors.IsNotFound(err) {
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
