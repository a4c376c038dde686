package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

const (
	defaultGraceSeconds = 300
	// finishedGrace is the least age at which a member whose pod has ended is replaced.
	finishedGrace = 30 * time.Second
	maxDoublings  = 4
)

// offLimits reports whether the pool must leave a member alone, because it is terminating, stale in the cache or
// quarantined.
func (p *pass) offLimits(member *agents.Sandbox) bool {
	return member.DeletionTimestamp != nil || p.Kube.Stale(member) ||
		meta.IsStatusConditionTrue(member.Status.Conditions, api.ConditionQuarantined)
}

// unfit returns the members that no claim will take: outdated, stopped, on a cordoned node, or unready for too long.
func (p *pass) unfit(ctx context.Context, members []*agents.Sandbox) []*agents.Sandbox {
	return slices.DeleteFunc(slices.Clone(members), func(member *agents.Sandbox) bool {
		otherTemplate := member.Annotations[api.AnnotationTemplate] != p.pool.Spec.SandboxTemplateRef.Name
		// An old member that is stuck would otherwise keep its place after the template was corrected.
		superseded := kubestatus.StuckOn(member.Status.Conditions) != nil && !blueprint.MadeAt(member, p.revision)
		stopped := member.Spec.Suspended() || member.Spec.ShutdownTime != nil
		cordoned := p.Kube.Node(ctx, member.Status.NodeName).Cordoned && !ignoresCordons(&member.Spec.PodTemplate.Spec)
		outdated := blueprint.Outdated(member, p.pool, p.revision) ||
			meta.IsStatusConditionTrue(member.Status.Conditions, api.ConditionOutdated)
		if otherTemplate || stopped || cordoned || superseded || outdated {
			return p.offLimits(member)
		}
		return isReady(member) || p.offLimits(member) || !p.overdue(member)
	})
}

// ignoresCordons reports whether a replacement might land on the same cordoned node, again and again.
func ignoresCordons(pod *corev1.PodSpec) bool {
	return pod.NodeName != "" || slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// overdue reports whether a member has used up its grace period for becoming Ready. Each round of replacements doubles
// the period, so that a slow template eventually starts and a broken one is not replaced constantly.
func (p *pass) overdue(member *agents.Sandbox) bool {
	conditions := member.Status.Conditions
	readiness := meta.FindStatusCondition(conditions, api.ConditionReady)
	scheduled := meta.FindStatusCondition(conditions, api.ConditionPodScheduled)
	// A replacement for a member that has no pod or no node would fare no better.
	if readiness == nil || readiness.Status == metav1.ConditionTrue || scheduled == nil || scheduled.Status != metav1.ConditionTrue {
		return false
	}
	grace := time.Duration(ptr.Deref(p.pool.Spec.ReadinessGracePeriodSeconds, defaultGraceSeconds)) * time.Second
	if meta.IsStatusConditionTrue(conditions, api.ConditionFinished) {
		grace = finishedGrace
	}
	// Members created before the last doubling keep the earlier, shorter grace period.
	newRound := !member.CreationTimestamp.Time.Before(p.doubledAt.Truncate(time.Second))
	if newRound {
		grace <<= p.doublings
	} else {
		grace <<= max(p.doublings-1, 0)
	}
	age := p.now.Sub(scheduled.LastTransitionTime.Time)
	if age < grace {
		p.again(grace - age)
		return false
	}
	// An old member that has only now failed says nothing about the template.
	if newRound && age < 2*grace && p.doublings < maxDoublings {
		p.doublings, p.doubledAt = p.doublings+1, p.now
	}
	return true
}

// surplus returns the members beyond the pool's size: unready ones first, then old revisions, then the youngest.
func (p *pass) surplus(members []*agents.Sandbox) []*agents.Sandbox {
	if len(members) <= p.size {
		return nil
	}
	members = slices.DeleteFunc(slices.Clone(members), p.offLimits)
	if len(members) <= p.size {
		return nil
	}
	worth := func(member *agents.Sandbox) (worth int) {
		if isReady(member) {
			worth += 2
		}
		if blueprint.MadeAt(member, p.revision) {
			worth++
		}
		return worth
	}
	slices.SortFunc(members, func(a, b *agents.Sandbox) int {
		return cmp.Or(worth(a)-worth(b), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return members[:len(members)-p.size]
}

// remove deletes members only if they are unchanged, so one that a claim has just bound survives.
func (p *pass) remove(ctx context.Context, members []*agents.Sandbox) error {
	for _, member := range members[:min(len(members), batch)] {
		if err := p.Kube.RemoveUnchanged(ctx, member); err != nil {
			return err
		}
		p.Kube.SawDeleted(member)
		p.again(time.Millisecond)
	}
	return nil
}
