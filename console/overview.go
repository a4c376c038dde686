package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/admin/why"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

const (
	// maxTroubles bounds the stuck sandboxes that are shown, and the pools that are looked into.
	maxTroubles = 8
	maxPools    = 24
	// slowStart is how long a sandbox may be starting before it counts as needing attention.
	slowStart = time.Minute
)

type overview struct {
	// Problems concern the sandboxes, whose counts then cannot be trusted.
	Problems     []error
	Counts       map[string]int
	Service      service
	Troubles     []trouble
	MoreTroubles int
	Pools        []poolView
	MorePools    int
	PoolsErr     error
}

type trouble struct {
	why.Explanation
	Namespace string
	// Path is empty for a pool.
	Path string
}

type poolView struct {
	*extensions.SandboxWarmPool
	Service service
	Chart   chart
}

// Wanted is the pool's size, which demand may have raised above its replicas.
func (p poolView) Wanted() int32 { return max(ptr.Deref(p.Spec.Replicas, 1), p.Status.Replicas) }

func (c *Console) overviewPage(ctx context.Context, _ *http.Request) (page, error) {
	now := time.Now()
	entries, problems := c.inventory.entries()
	claims := c.demand.recent(now)
	o := overview{Problems: problems, Counts: map[string]int{}, Service: serviceOf(slices.Concat(slices.Collect(maps.Values(claims))...))}
	for _, e := range entries {
		if o.Counts[e.State]++; !needsAttention(e, now) {
			continue
		} else if len(o.Troubles) < maxTroubles {
			o.Troubles = append(o.Troubles, trouble{e.Why(), e.GetNamespace(), e.Path()})
		} else {
			o.MoreTroubles++
		}
	}
	var pools []*extensions.SandboxWarmPool
	pools, o.PoolsErr = c.inventory.pools.list()
	for _, pool := range pools {
		own := slices.DeleteFunc(slices.Clone(claims[pool.Namespace]), func(claim seenClaim) bool {
			return claim.pool != pool.Name && (claim.pool != "" || claim.template != pool.Spec.SandboxTemplateRef.Name)
		})
		o.Pools = append(o.Pools, poolView{pool, serviceOf(own), chartOf(own, now)})
	}
	slices.SortFunc(o.Pools, func(a, b poolView) int {
		return cmp.Or(b.Service.Claims-a.Service.Claims, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	if o.PoolsErr == nil {
		o.Troubles = append(o.Troubles, c.stuckPools(ctx, o.Pools)...)
	}
	o.Pools, o.MorePools = o.Pools[:min(len(o.Pools), maxPools)], max(len(o.Pools)-maxPools, 0)
	return page{Template: "overview", Title: "Overview", Section: "overview", Refresh: refreshRead, Data: o}, nil
}

func needsAttention(e entry, now time.Time) bool {
	since := sandboxstate.Condition(e.conditions, api.ConditionPhase).LastTransitionTime.Time
	if since.IsZero() {
		since = e.Created()
	}
	return e.State == sandboxstate.Stuck || e.State == sandboxstate.Quarantined || (e.State == sandboxstate.Starting && now.Sub(since) > slowStart)
}

// stuckPools asks the cluster about the first few pools that are short of spares.
func (c *Console) stuckPools(ctx context.Context, pools []poolView) (troubles []trouble) {
	short := slices.DeleteFunc(slices.Clone(pools), func(p poolView) bool { return p.Status.ReadyReplicas >= ptr.Deref(p.Spec.Replicas, 1) })
	// A busy pool is always a few spares short, so the emptiest come first.
	slices.SortStableFunc(short, func(a, b poolView) int { return cmp.Compare(a.Status.ReadyReplicas, b.Status.ReadyReplicas) })
	for _, pool := range short[:min(len(short), maxTroubles)] {
		explanation, err := why.ExplainPool(ctx, c.kube, pool.SandboxWarmPool)
		if err != nil {
			explanation.Notes = append(explanation.Notes, "Its spares could not be read: "+err.Error())
		}
		// The notes are the pool's warnings, such as a quota's refusal.
		if explanation.State == sandboxstate.Stuck || (len(explanation.Notes) > 0 && pool.Status.ReadyReplicas == 0) {
			troubles = append(troubles, trouble{Explanation: explanation, Namespace: pool.Namespace})
		}
	}
	return troubles
}
