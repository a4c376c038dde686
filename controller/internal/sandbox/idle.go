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
	"github.com/paddock-sandbox/paddock/controller/internal/lifecycle"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
)

const (
	// unleasedTimeout is the longest idle timeout of a sandbox whose client has let its lease run out.
	unleasedTimeout = time.Minute
	// longestAnswerLife is how long a sandbox that was kept awake goes without being asked again.
	longestAnswerLife = time.Minute
)

func (o *observation) activeUntil() time.Time {
	until, _ := time.Parse(time.RFC3339, o.sandbox.Annotations[api.AnnotationActiveUntil])
	return until
}

// requested reports whether a caller has come since the sandbox fell asleep.
func (o *observation) requested() bool {
	stored := meta.FindStatusCondition(o.sandbox.Status.Conditions, api.ConditionAsleep)
	return stored != nil && o.activeUntil().After(stored.LastTransitionTime.Time)
}

// idleTimeout returns zero for a sandbox that never sleeps.
func (p *pass) idleTimeout() time.Duration {
	timeout := p.rules.IdleTimeout
	// A client that is away has not asked for a sleep that keeps only volumes.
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
	timeout := p.idleTimeout()
	ready := meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionReady)
	if timeout == 0 || !p.published(timeout) || ready == nil || ready.Status != metav1.ConditionTrue {
		return
	}
	// A condition's time is rounded down.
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

// publishTimeout tells the routers of a new idle timeout, and gives them that long to report what is open.
func (p *pass) publishTimeout(ctx context.Context) error {
	timeout := p.idleTimeout()
	if p.published(timeout) {
		return nil
	}
	if p.Gate.Busy() {
		p.again(pace.Retry)
		return nil
	}
	return p.Store.Edit(ctx, p.sandbox, func() {
		delete(p.sandbox.Annotations, api.AnnotationIdleTimeout)
		if timeout > 0 {
			metav1.SetMetaDataAnnotation(&p.sandbox.ObjectMeta, api.AnnotationIdleTimeout, timeout.String())
			if p.now.After(p.activeUntil()) {
				p.sandbox.Annotations[api.AnnotationActiveUntil] = p.now.UTC().Format(time.RFC3339Nano)
			}
		}
	})
}
