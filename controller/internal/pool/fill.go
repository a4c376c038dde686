package pool

import (
	"cmp"
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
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
	allowed := p.allowance(missing)
	if allowed == 0 {
		return nil
	}
	spares := make([]*agents.Sandbox, allowed)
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
	if err == nil && missing > allowed {
		p.again(time.Millisecond)
	}
	return err
}

// allowance returns how many members this pass may create. Among a stream of claims, a pool waits until
// it is a quarter down, so that short streams meet no refill, and then starts one at a time until it is half down.
func (p *pass) allowance(missing int) int {
	if missing <= 0 {
		p.refilling = false
		return 0
	}
	if !p.refilling && 4*missing < p.size() {
		if wait := p.Gate.Postpone(p.pool.UID); wait > 0 {
			p.again(wait)
			return 0
		}
	}
	p.refilling = true
	starting := len(p.unseen)
	for i := range p.members {
		if !meta.IsStatusConditionTrue(p.members[i].Status.Conditions, api.ConditionReady) {
			starting++
		}
	}
	switch {
	case !p.Gate.Streaming() || 2*(missing+starting) >= p.size():
		return min(missing, batch)
	case starting > 0:
		p.again(time.Second) // The end of the stream brings no event.
		return 0
	default:
		return 1
	}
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
