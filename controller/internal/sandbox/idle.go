package sandbox

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/pace"
	"github.com/paddock-sandbox/paddock/controller/internal/report"
)

// The routers keep a Sandbox's active-until annotation ahead of its requests. The decision to sleep
// is a conditional write of the status, and nothing stops until that is stored. So either a router's
// write comes first and the decision fails, or the router learns of the decision and holds its callers.

// wakefulness is where a sandbox is between idle sleep and service.
type wakefulness int

const (
	awake wakefulness = iota
	asleep
	waking
)

func (p *pass) storedWakefulness() wakefulness {
	switch stored := meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionAsleep); {
	case stored == nil || p.stopped():
		return awake
	case stored.Status == metav1.ConditionTrue:
		return asleep
	default:
		return waking
	}
}

func (p *pass) activeUntil() time.Time {
	until, _ := time.Parse(time.RFC3339, p.sandbox.Annotations[api.AnnotationActiveUntil])
	return until
}

// requested reports whether a caller has come since the sandbox fell asleep.
func (p *pass) requested() bool {
	stored := meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionAsleep)
	return stored != nil && p.activeUntil().After(stored.LastTransitionTime.Time)
}

// wantsStop reports whether the Sandbox, as it is stored, should have no pod.
func (p *pass) wantsStop() bool {
	return p.stopped() || (p.wakefulness == asleep && !p.requested())
}

// noticeIdleness runs last, on a pod that has been tended.
func (p *pass) noticeIdleness(ctx context.Context) error {
	if pod := p.pod(); p.wakefulness == waking && (p.serving() || (pod != nil && finished(pod) && !p.replaces(pod))) {
		p.wakefulness = awake
	}
	timeout := p.lifecycle.IdleTimeout
	if published, err := p.publishTimeout(ctx); !published || timeout == 0 || p.wakefulness != awake || !p.serving() {
		return err
	}
	ready := meta.FindStatusCondition(p.sandbox.Status.Conditions, api.ConditionReady)
	if ready == nil || ready.Status != metav1.ConditionTrue {
		return nil // Saving that it is Ready brings another pass.
	}
	// A condition's time is rounded down.
	left := max(p.activeUntil().Add(timeout).Sub(p.now), ready.LastTransitionTime.Add(time.Second+timeout).Sub(p.now), p.untilNextSave())
	if left > 0 {
		p.again(left)
		return nil
	}
	p.wakefulness = asleep
	return nil
}

// publishTimeout tells the routers of a new idle timeout, and gives them that long to report what is open.
func (p *pass) publishTimeout(ctx context.Context) (published bool, err error) {
	wanted := ""
	if p.lifecycle.IdleTimeout > 0 {
		wanted = p.lifecycle.IdleTimeout.String()
	}
	if p.sandbox.Annotations[api.AnnotationIdleTimeout] == wanted {
		return true, nil
	}
	if p.Gate.Busy() {
		p.again(pace.Retry)
		return false, nil
	}
	return false, p.Store.Edit(ctx, p.sandbox, func() {
		delete(p.sandbox.Annotations, api.AnnotationIdleTimeout)
		if wanted != "" {
			metav1.SetMetaDataAnnotation(&p.sandbox.ObjectMeta, api.AnnotationIdleTimeout, wanted)
			p.sandbox.Annotations[api.AnnotationActiveUntil] = p.now.UTC().Format(time.RFC3339Nano)
		}
	})
}

func (p *pass) setAsleep(c report.Conditions) {
	switch {
	case p.expired() || p.wakefulness == awake:
		meta.RemoveStatusCondition(c.List, api.ConditionAsleep)
	case p.wakefulness == asleep:
		c.Set(api.ConditionAsleep, metav1.ConditionTrue, api.ReasonAsleep, asleepMessage)
	default:
		c.Set(api.ConditionAsleep, metav1.ConditionFalse, api.ReasonWaking, "")
	}
}

const asleepMessage = "The sandbox was idle. A request through the router wakes it."
