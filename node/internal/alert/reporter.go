// Package alert turns matches on this node into SandboxAlerts, at a rate that no sandbox can raise.
package alert

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/alertwire"
)

const (
	// After an alert, the same rule stays quiet in the same pod for a time that doubles with each repeat.
	firstQuiet, longestQuiet = 10 * time.Second, time.Hour
	maxWaitingPerNamespace   = 512
	// stopPatience is how long after its match an alert waits for its pod to be stopped.
	stopPatience = 500 * time.Millisecond
)

// What becomes of a match.
const (
	reported = "reported"
	repeated = "repeated"
	overflow = "overflow"
	refused  = "refused"
)

// Reporter is safe for concurrent use.
type Reporter struct {
	ctx     context.Context
	cluster client.Writer
	matches *prometheus.CounterVec
	// Hold, unless nil, stops a pod ahead of an alert that its policy answers with Quarantine or Delete. It must not block.
	Hold func(ctx context.Context, pod *corev1.Pod, alert string, posted <-chan struct{}) (stopped <-chan struct{})

	mu    sync.Mutex
	quiet *cache.Expiring // subject to quietSpell
	// waiting has a queue, and so a goroutine, for each namespace with work. One tenant cannot delay another.
	waiting map[string][]outgoing
}

type outgoing struct {
	*v1alpha1.SandboxAlert
	// stopped is nil unless the pod is being stopped. posted is closed once the alert has arrived or been lost.
	stopped <-chan struct{}
	posted  chan struct{}
}

type subject struct {
	pod  types.UID
	rule string
}

type quietSpell struct {
	began  time.Time
	length time.Duration
}

// NewReporter returns a Reporter that works until ctx ends.
func NewReporter(ctx context.Context, cluster client.Writer, registry prometheus.Registerer) *Reporter {
	matches := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_node_matches_total",
		Help: "Matches of detection rules, by outcome: reported, repeated, or lost as overflow or refused.",
	}, []string{"outcome"})
	for _, outcome := range []string{reported, repeated, overflow, refused} {
		matches.WithLabelValues(outcome)
	}
	registry.MustRegister(matches)
	return &Reporter{ctx: ctx, cluster: cluster, matches: matches, quiet: cache.NewExpiring(), waiting: map[string][]outgoing{}}
}

// Report never waits for the API server. It ignores a pod that is no Sandbox's.
func (r *Reporter) Report(pod *corev1.Pod, match Match) {
	if ownership.Sandbox(pod) == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key, now := subject{pod.UID, match.Rule}, time.Now()
	remembered, _ := r.quiet.Get(key)
	last, _ := remembered.(quietSpell)
	queue, sending := r.waiting[pod.Namespace]
	switch {
	case now.Sub(last.began) < last.length:
		r.matches.WithLabelValues(repeated).Inc()
	case len(queue) >= maxWaitingPerNamespace:
		r.matches.WithLabelValues(overflow).Inc()
	default:
		length := min(max(2*last.length, firstQuiet), longestQuiet)
		r.quiet.Set(key, quietSpell{now, length}, 2*length)
		alert := outgoing{SandboxAlert: match.object(pod, now), posted: make(chan struct{})}
		if r.Hold != nil && alertwire.Stops(pod, match.Priority) {
			alert.stopped = r.Hold(r.ctx, pod.DeepCopy(), alert.Name, alert.posted)
		}
		r.waiting[pod.Namespace] = append(queue, alert)
		if !sending {
			go r.drain(pod.Namespace)
		}
	}
}

func (r *Reporter) drain(namespace string) {
	for {
		r.mu.Lock()
		queue := r.waiting[namespace]
		if len(queue) == 0 {
			delete(r.waiting, namespace)
			r.mu.Unlock()
			return
		}
		r.waiting[namespace] = queue[1:]
		r.mu.Unlock()

		queue[0].awaitStop()
		err := r.send(queue[0].SandboxAlert)
		close(queue[0].posted)
		if err != nil {
			r.matches.WithLabelValues(refused).Inc()
			slog.Error("an alert was lost",
				"namespace", namespace, "sandbox", queue[0].Spec.SandboxName, "rule", queue[0].Spec.Rule, "error", err)
		} else {
			r.matches.WithLabelValues(reported).Inc()
		}
	}
}

// awaitStop delays posting an alert until its pod is stopped, so that the work the alert triggers does not slow the
// stop.
func (o outgoing) awaitStop() {
	if o.stopped == nil {
		return
	}
	select {
	case <-o.stopped:
	case <-time.After(time.Until(o.Spec.Time.Add(stopPatience))):
	}
}

// send retries while the API server is unreachable, and gives up if it rejects the alert.
func (r *Reporter) send(alert *v1alpha1.SandboxAlert) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
		err := client.IgnoreAlreadyExists(r.cluster.Create(ctx, alert))
		cancel()
		if err == nil || r.ctx.Err() != nil || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) ||
			apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
			return err
		}
		time.Sleep(pause)
	}
}
