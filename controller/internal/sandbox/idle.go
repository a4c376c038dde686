package sandbox

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/activity"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
)

const (
	// unleasedTimeout is the longest idle timeout of a sandbox whose client has let its lease run out.
	unleasedTimeout = time.Minute
	// reportingTimeout is the longest idle timeout that routers are told under a maxAwake. It makes them report each
	// sandbox's use, so that the least recently used can be found.
	reportingTimeout = time.Minute
	// crowdedTimeout is the idle timeout of a sandbox that is asked to make room. It is the time that routers get to report an open
	// request, and allows for one write that fails.
	crowdedTimeout = 10 * time.Second
	// longestAnswerLife is the longest that a guest's answer about its activity is reused before it is asked again.
	longestAnswerLife = time.Minute
)

func (o *observation) activeUntil() time.Time { return api.ActiveUntil(o.sandbox.Annotations) }

// requested reports whether a caller has come since the sandbox fell asleep.
func (o *observation) requested() bool {
	stored := meta.FindStatusCondition(o.sandbox.Status.Conditions, api.ConditionAsleep)
	return stored != nil && o.activeUntil().After(stored.LastTransitionTime.Time)
}

// noteCrowding finds out whether the sandbox should sleep early. One that keeps only its volumes never does.
func (p *pass) noteCrowding() {
	if left, asked := p.Admission.Asked(p.sandbox); asked && p.rules.SuspendMode != v1alpha1.SuspendVolumes {
		p.crowded = true
		p.again(left)
	}
}

// idleTimeout returns zero for a sandbox that is not to sleep.
func (p *pass) idleTimeout() time.Duration {
	switch {
	case !p.crowded:
		return p.ownTimeout()
	case p.rules.MaxAwake > 0 && p.published(reportingTimeout) && p.now.Sub(p.activeUntil()) > reportingTimeout:
		return reportingTimeout // The routers have had their time to report already.
	default:
		return kubestatus.Sooner(p.ownTimeout(), crowdedTimeout)
	}
}

// timeoutForRouters may be shorter than the idle timeout, which only makes them report sooner.
func (p *pass) timeoutForRouters() time.Duration {
	if p.rules.MaxAwake > 0 {
		return kubestatus.Sooner(p.idleTimeout(), reportingTimeout)
	}
	return p.idleTimeout()
}

func (p *pass) ownTimeout() time.Duration {
	timeout := p.rules.IdleTimeout
	// An expired lease does not shorten the timeout if sleep keeps only volumes, because the client did not ask to lose
	// its files.
	if p.claim == nil || p.rules.SuspendMode == v1alpha1.SuspendVolumes {
		return timeout
	}
	leaseEnd, err := time.Parse(time.RFC3339, p.claim.Annotations[api.AnnotationLeaseUntil])
	if err != nil || leaseEnd.After(p.now) {
		p.again(leaseEnd.Sub(p.now))
		return timeout
	}
	if timeout == 0 {
		return unleasedTimeout
	}
	return min(timeout, unleasedTimeout)
}

func (p *pass) addIdleFacts(facts *lifecycle.Facts) {
	p.noteCrowding()
	timeout := p.idleTimeout()
	facts.Crowded = p.crowded
	ready := meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionReady)
	if timeout == 0 || !p.published(p.timeoutForRouters()) || ready == nil || ready.Status != metav1.ConditionTrue {
		return
	}
	// Add a second, because a condition's time is rounded down.
	if left := max(p.activeUntil().Sub(p.now), ready.LastTransitionTime.Add(time.Second).Sub(p.now)) + timeout; left > 0 {
		p.again(left)
		return
	}
	facts.Idle = true
	answer := p.Prober.Answer(p.question())
	if answer == nil {
		return
	}
	p.again(min(timeout, longestAnswerLife))
	if facts.Activity = &answer.Activity; answer.Err != nil {
		facts.GuestSilent = answer.Err.Error()
	}
}

func (o *observation) question() activity.Question {
	return activity.Question{PodUID: string(o.pod().UID), IdleSince: o.sandbox.Annotations[api.AnnotationActiveUntil]}
}

func (p *pass) askActivity(ctx context.Context) {
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(p.sandbox)}
	p.Prober.Ask(ctx, p.question(), p.pod(), min(p.idleTimeout(), longestAnswerLife), request)
}

// published reports whether the routers have been told of this idle timeout.
func (o *observation) published(timeout time.Duration) bool {
	told, _ := time.ParseDuration(o.sandbox.Annotations[api.AnnotationIdleTimeout]) // Absent means none.
	return told == timeout
}

// publishTimeout writes a new idle timeout for the routers. It also restarts the idle clock, so that they have a full
// timeout in which to report open requests.
func (p *pass) publishTimeout(ctx context.Context) error {
	timeout := p.timeoutForRouters()
	if p.published(timeout) || p.Gate.Hold(p.sandbox, p.Bell) {
		return nil
	}
	return p.Kube.Edit(ctx, p.sandbox, func() {
		delete(p.sandbox.Annotations, api.AnnotationIdleTimeout)
		if timeout > 0 {
			metav1.SetMetaDataAnnotation(&p.sandbox.ObjectMeta, api.AnnotationIdleTimeout, timeout.String())
			if p.now.After(p.activeUntil()) {
				p.sandbox.Annotations[api.AnnotationActiveUntil] = p.now.UTC().Format(time.RFC3339Nano)
			}
		}
	})
}
