package pool

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/demand"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
)

// ceilingFor is how long a pool stays below the size at which the cluster had no room for a member.
const ceilingFor = time.Minute

// chooseSize sets the number of members that the pool should have now.
func (p *pass) chooseSize() {
	key, least := client.ObjectKeyFromObject(p.pool), int(ptr.Deref(p.pool.Spec.Replicas, 1))
	if p.generation == 0 {
		p.sizer.Resume(len(p.members), p.now)
	} else if p.generation != p.pool.Generation {
		// The spec was edited. Forget past demand, because whoever scales a pool expects to get exactly that size.
		p.sizer.Reset()
		p.Demand.Forget(key)
	}
	p.generation, p.claims = p.pool.Generation, p.Demand.Claims(key)

	most, problem := p.maxReplicas()
	p.misconfigured = problem
	if refused := len(slices.DeleteFunc(slices.Clone(p.members), hasRoom)); refused > 0 || p.refusal != nil {
		p.ceiling, p.ceilingEnd = len(p.members)-refused, p.now.Add(ceilingFor)
	}
	if p.now.Before(p.ceilingEnd) {
		most = min(most, p.ceiling)
	}
	if p.Admission.Crowded(p.pool.Namespace) {
		most = least
	}
	if p.size = p.sizer.Size(p.claims, p.now, least, most); p.size > least {
		p.again(demand.ShrinkEvery)
	}
}

// maxReplicas returns zero for a pool that does not size itself.
func (p *pass) maxReplicas() (int, *kubestatus.Problem) {
	text, set := p.pool.Annotations[api.AnnotationMaxReplicas]
	most, err := strconv.ParseUint(text, 10, 16)
	if set && err != nil {
		return 0, kubestatus.Problemf(api.ReasonInvalidConfiguration,
			"The annotation %s is %.40q, so the pool keeps to its replicas. Give a whole number up to 65535, such as \"10\".",
			api.AnnotationMaxReplicas, text)
	}
	return int(most), nil
}

func hasRoom(member *agents.Sandbox) bool {
	stuck := kubestatus.StuckOn(member.Status.Conditions)
	return stuck == nil || stuck.Reason != api.ReasonQuotaExceeded
}

// missing returns how many members to create now. Starting pods slows claims down, so while claims keep arriving, a
// pool with enough spares left delays its refill. A short burst of claims then competes with no refill, and a long one
// with a steady refill.
func (p *pass) missing(existing int) int {
	have := existing + len(p.unseen)
	if have >= p.size || len(p.claims) == 0 || p.now.Sub(p.claims[len(p.claims)-1]) >= pace.Lull {
		p.shortSince = time.Time{}
		return max(p.size-have, 0)
	}
	if p.shortSince.IsZero() {
		p.shortSince = p.now
	}
	reserve, known := p.sizer.Reserve(p.claims, p.now)
	if !known || reserve >= p.size || p.now.Sub(p.shortSince) >= pace.LongestDelay {
		return p.size - have
	}
	p.again(pace.Lull) // The end of a stream brings no event.
	return max(reserve-have, 0)
}
