package claim

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/admit"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// takeSpare binds a pool member to the claim. It returns nil if the claim should start cold.
func (p *pass) takeSpare(ctx context.Context, from *source) (*agents.Sandbox, error) {
	p.noteDemand(from)
	// At the policy's maxAwake, the claim starts cold. Its Sandbox then queues for room with those that are waking.
	if room, err := p.hasRoom(ctx, from); !room {
		return nil, err
	}
	candidates, starting := p.candidates(from)
	usable := func(spare *agents.Sandbox) bool { return !p.Kube.Stale(spare) && p.hasFitPod(ctx, spare, from) }
	for len(candidates) > 0 {
		spare := p.ledger.reserve(p.entry, candidates, usable)
		if spare == nil {
			break
		}
		if bound, err := p.bind(ctx, spare, from); bound != nil || err != nil {
			return bound, err
		}
		candidates = slices.DeleteFunc(candidates, func(c *agents.Sandbox) bool { return c.UID == spare.UID })
	}
	p.ledger.drop(p.entry)
	if len(starting) > 0 && p.hold(p.patienceFor(starting)) {
		return nil, errWaiting
	}
	return nil, nil
}

// patienceFor returns how long to wait for a starting spare. The wait is longer if a spare's pod was scheduled before
// the claim arrived, because a cold start would finish later and would slow that pod down.
func (p *pass) patienceFor(starting []*agents.Sandbox) time.Duration {
	ahead := slices.ContainsFunc(starting, func(member *agents.Sandbox) bool {
		scheduled := meta.FindStatusCondition(member.Status.Conditions, api.ConditionPodScheduled)
		return scheduled != nil && scheduled.Status == metav1.ConditionTrue && !scheduled.LastTransitionTime.After(p.entry.firstSeen)
	})
	if ahead {
		return headStartPatience
	}
	return patience
}

// noteDemand counts the claim once, for each pool that could serve it.
func (p *pass) noteDemand(from *source) {
	if p.entry.counted {
		return
	}
	p.entry.counted = true
	for i := range from.pools {
		key := client.ObjectKeyFromObject(&from.pools[i])
		p.Demand.Note(key, p.now)
		p.Pools.Ring(key)
	}
}

func (p *pass) hasRoom(ctx context.Context, from *source) (bool, error) {
	group := admit.Group{Namespace: p.claim.Namespace, Policy: cmp.Or(blueprint.PolicyOf(from.template), v1alpha1.DefaultPolicy)}
	limit, err := p.Policies.MaxAwake(ctx, p.claim, group.Policy)
	return err == nil && (limit == 0 || p.Admission.MayBind(p.claim, group, limit)), err
}

// candidates returns the pool members that could be handed out, with the Ready ones first and the oldest first among
// those. It also returns the members that are still starting.
func (p *pass) candidates(from *source) (candidates, starting []*agents.Sandbox) {
	revision := blueprint.Revision(from.template)
	var unready []*agents.Sandbox
	for i := range from.pools {
		pool := &from.pools[i]
		for _, member := range p.Kube.SandboxesOf(pool) {
			switch {
			case !isClaimable(member) || blueprint.Outdated(member, pool, revision) ||
				member.Annotations[api.AnnotationTemplate] != from.template.Name:
			case len(member.Status.PodIPs) == 0:
				starting = append(starting, member)
			case ready(member):
				candidates = append(candidates, member)
			default:
				// A member whose Ready is still on its way to the cache is skipped as stale.
				unready, starting = append(unready, member), append(starting, member)
			}
		}
	}
	byAge := func(a, b *agents.Sandbox) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }
	slices.SortFunc(candidates, byAge)
	slices.SortFunc(unready, byAge)
	return append(candidates, unready...), starting
}

func ready(sandbox *agents.Sandbox) bool {
	return meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionReady)
}

func quarantined(sandbox *agents.Sandbox) bool {
	return meta.IsStatusConditionTrue(sandbox.Status.Conditions, api.ConditionQuarantined)
}

// isClaimable reports whether a member is unused and is running or starting normally.
func isClaimable(member *agents.Sandbox) bool {
	conditions := member.Status.Conditions
	return member.DeletionTimestamp == nil && member.Labels[api.LabelClaimUID] == "" &&
		!member.Spec.Suspended() && member.Spec.ShutdownTime == nil && !quarantined(member) &&
		!meta.IsStatusConditionTrue(conditions, api.ConditionFinished) && !meta.IsStatusConditionTrue(conditions, api.ConditionStuck)
}

// hasFitPod checks the member's pod and node directly, because the member's status can lag behind them.
func (p *pass) hasFitPod(ctx context.Context, member *agents.Sandbox, from *source) bool {
	pods, err := p.Kube.PodsOf(ctx, member)
	if err != nil || len(pods) != 1 || pods[0].DeletionTimestamp != nil || !from.network.Reaches(&pods[0]) {
		return false
	}
	node := p.Kube.Node(ctx, pods[0].Spec.NodeName)
	return !node.Cordoned && !node.Lost
}

// bind makes the claim the owner of a reserved spare. It returns nil if the spare is no longer available. After an
// error the pick stays in the ledger, so that the next pass checks whether the write succeeded.
func (p *pass) bind(ctx context.Context, spare *agents.Sandbox, from *source) (*agents.Sandbox, error) {
	pool := *metav1.GetControllerOf(spare)
	for {
		attempt := spare.DeepCopy()
		blueprint.HandOver(attempt, from.template, p.claim)
		// Clear managedFields, since tracking them is nearly half of the cost of each write to a Sandbox.
		attempt.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		err := p.Kube.Save(ctx, attempt)
		if err == nil {
			p.entry.pick = attempt
			return attempt, nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return nil, kubestatus.Refusal("Sandbox", err)
		}

		var live agents.Sandbox
		if err := p.Kube.Live.Get(ctx, client.ObjectKeyFromObject(spare), &live); apierrors.IsNotFound(err) {
			p.Kube.SawDeleted(spare)
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		p.Kube.Saw(&live)
		owner := metav1.GetControllerOf(&live)
		switch {
		case metav1.IsControlledBy(&live, p.claim):
			return &live, nil
		case live.UID != spare.UID || owner == nil || owner.UID != pool.UID || !isClaimable(&live) || len(live.Status.PodIPs) == 0:
			return nil, nil
		case live.ResourceVersion == spare.ResourceVersion:
			return nil, err // The spare has not changed, so an immediate retry would fail again.
		}
		spare = &live
	}
}
