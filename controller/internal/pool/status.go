package pool

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/naming"
)

const (
	// statusInterval coalesces the counts of a busy pool into one write.
	statusInterval = time.Second
	// slowMember is how long a member may start, with no known cause, before the pool says so.
	slowMember = 2 * time.Minute

	reasonSlowStart = "SlowStart"
)

func isReady(member *agents.Sandbox) bool {
	return meta.IsStatusConditionTrue(member.Status.Conditions, api.ConditionReady)
}

func (p *pass) saveStatus(ctx context.Context) error {
	status := extensions.SandboxWarmPoolStatus{
		Selector:           api.LabelPoolHash + "=" + naming.Hash(p.pool.Name),
		ObservedGeneration: p.pool.Generation,
	}
	for _, member := range p.members {
		if member.DeletionTimestamp == nil {
			status.Replicas++
			if isReady(member) {
				status.ReadyReplicas++
			}
		}
	}
	if status == p.pool.Status || p.Kube.Stale(p.pool) {
		return nil
	}
	interval := statusInterval
	if int(status.ReadyReplicas) == p.size {
		interval /= 10 // Someone may be waiting for this.
	}
	if left := interval - p.now.Sub(p.savedAt); left > 0 {
		p.again(left)
		return nil
	}
	p.pool.Status, p.savedAt = status, p.now
	return client.IgnoreNotFound(p.Kube.SaveStatus(ctx, p.pool))
}

// warnOfStall records an Event when the pool cannot fill for a new reason. Pools have no conditions to report it in.
func (p *pass) warnOfStall(failure error) {
	stall := cmp.Or(kubestatus.AsProblem(failure), p.misconfigured)
	if stall == nil {
		stall = p.memberStall()
	}
	if stall == nil {
		p.warned = ""
	} else if stall.Reason != p.warned {
		p.warned = stall.Reason
		p.Events.Warn(p.pool, stall)
	}
}

// memberStall returns the problem of the first stuck member, in name order.
func (p *pass) memberStall() (stall *kubestatus.Problem) {
	var first string
	for _, member := range p.members {
		readiness := meta.FindStatusCondition(member.Status.Conditions, api.ConditionReady)
		if readiness == nil || readiness.Status == "True" || (stall != nil && member.Name > first) {
			continue
		}
		problem := kubestatus.StuckOn(member.Status.Conditions)
		switch left := slowMember - p.now.Sub(readiness.LastTransitionTime.Time); {
		case problem != nil:
		case meta.IsStatusConditionTrue(member.Status.Conditions, api.ConditionFinished):
			problem = kubestatus.Problemf(readiness.Reason,
				"%s A spare must keep running: check the template's command.", readiness.Message)
		case left <= 0:
			problem = kubestatus.Problemf(reasonSlowStart, "Not ready after %v. %s", slowMember, readiness.Message)
		default:
			p.again(left)
			continue
		}
		first, stall = member.Name, kubestatus.Problemf(problem.Reason, "Member %q: %s", member.Name, problem.Message)
	}
	return stall
}
