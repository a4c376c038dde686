package claim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

type expiry struct {
	at  time.Time
	why string
}

// policyExpiry returns the expiry that follows from the maxLifetime of the sandbox's policy, if there is one.
func (p *pass) policyExpiry(ctx context.Context) ([]expiry, error) {
	const why = "The claim has reached its policy's maxLifetime."
	if len(p.owned) == 0 {
		// The policy is found through the sandbox, which expiry deletes. After that, only the status shows the expiry.
		if ready := meta.FindStatusCondition(p.claim.Status.Conditions, api.ConditionReady); ready != nil && ready.Message == why {
			return []expiry{{p.now, why}}, nil
		}
		return nil, nil
	}
	lifecycle, err := p.Policies.LifecycleOf(ctx, p.owned[0])
	if lifecycle.MaxLifetime == 0 {
		return nil, err
	}
	return []expiry{{p.claim.CreationTimestamp.Add(lifecycle.MaxLifetime), why}}, err
}

// expiry returns the earliest of the given expiries and the claim's own, or nil if there is none.
func (p *pass) expiry(ends []expiry) *expiry {
	if p.MaxLifetime > 0 {
		ends = append(ends, expiry{
			p.claim.CreationTimestamp.Add(p.MaxLifetime),
			fmt.Sprintf("The claim has reached the maximum lifetime of %v.", p.MaxLifetime),
		})
	}
	if at := p.abandonedAt(); !at.IsZero() {
		ends = append(ends, expiry{at, fmt.Sprintf("The claim's client has been away for %v.", p.AbandonedAfter)})
	}
	if lifecycle := p.claim.Spec.Lifecycle; lifecycle != nil {
		if lifecycle.ShutdownTime != nil {
			ends = append(ends, expiry{lifecycle.ShutdownTime.Time, "The claim has reached its shutdownTime."})
		}
		finished := meta.FindStatusCondition(p.claim.Status.Conditions, api.ConditionFinished)
		if ttl := lifecycle.TTLSecondsAfterFinished; ttl != nil && finished != nil && finished.Status == metav1.ConditionTrue {
			ends = append(ends, expiry{
				finished.LastTransitionTime.Add(time.Duration(*ttl) * time.Second),
				"The pod has ended and ttlSecondsAfterFinished has passed.",
			})
		}
	}
	if len(ends) == 0 {
		return nil
	}
	return new(slices.MinFunc(ends, func(a, b expiry) int { return a.at.Compare(b.at) }))
}

// abandonedAt returns when a claim with a lease counts as abandoned, or the zero time for one without.
func (p *pass) abandonedAt() time.Time {
	lastSeen, err := time.Parse(time.RFC3339, p.claim.Annotations[api.AnnotationLeaseUntil])
	if err != nil || p.AbandonedAfter == 0 {
		return time.Time{}
	}
	// Requests count too, because someone else may still use the sandbox after its client has gone.
	for _, sandbox := range p.owned {
		if used := api.ActiveUntil(sandbox.Annotations); used.After(lastSeen) {
			lastSeen = used
		}
	}
	return lastSeen.Add(p.AbandonedAfter)
}

// expire marks the claim as expired and, in a later pass, deletes what its shutdownPolicy says. The status is written
// first so that a watcher learns why its sandbox was deleted.
func (p *pass) expire(ctx context.Context, end *expiry) error {
	status, conditions := p.blankStatus()
	conditions.NotReady(api.ReasonClaimExpired, end.why)
	conditions.Set(api.ConditionPhase, metav1.ConditionTrue, string(api.PhaseExpired), "")
	conditions.Stuck(nil)
	if saved, err := p.saveStatus(ctx, *status); saved {
		return err
	}

	policy := extensions.ShutdownRetain
	if p.claim.Spec.Lifecycle != nil {
		policy = p.claim.Spec.Lifecycle.ShutdownPolicy
	} else if end.at.Equal(p.abandonedAt()) {
		policy = extensions.ShutdownDelete
	}
	switch policy {
	case extensions.ShutdownDelete:
		return p.Kube.RemoveUnchanged(ctx, p.claim, client.PropagationPolicy(metav1.DeletePropagationBackground))
	case extensions.ShutdownDeleteForeground:
		return p.Kube.RemoveUnchanged(ctx, p.claim, client.PropagationPolicy(metav1.DeletePropagationForeground))
	}
	if len(p.owned) == 0 {
		return nil
	}
	// Check the live claim first: shutdownTime may just have been extended, and deleting the sandbox cannot be undone.
	var live extensions.SandboxClaim
	if err := p.Kube.Live.Get(ctx, client.ObjectKeyFromObject(p.claim), &live); err != nil ||
		live.ResourceVersion != p.claim.ResourceVersion {
		return client.IgnoreNotFound(err)
	}
	var errs []error
	for _, sandbox := range p.owned {
		errs = append(errs, p.Kube.Remove(ctx, sandbox))
	}
	return errors.Join(errs...)
}
