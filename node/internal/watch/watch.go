// Package watch keeps a trace session on each of the node's gVisor sandboxes, and reports what matches a rule.
package watch

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/alert"
	"github.com/paddock-sandbox/paddock/node/internal/rules"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
	"github.com/paddock-sandbox/paddock/node/internal/trace"
)

// Watcher finds sandboxes in runsc's state, so it needs no setting of the runtime's and survives its own restart.
type Watcher struct {
	Runtime *runsc.Runtime
	Rules   *rules.Set
	// Pods has only this node's sandbox pods.
	Pods   client.Reader
	Report func(*corev1.Pod, alert.Match)

	known map[string]*sandbox // by runsc's ID

	watched, unwatched       prometheus.Gauge
	events, dropped, failing prometheus.Counter
}

type sandbox struct {
	podUID string
	// stop is nil until the pod is known to be a sandbox pod.
	stop     context.CancelFunc
	attached atomic.Bool
	// changed gets a value when runsc writes the sandbox's state, as it does at a restore.
	changed chan struct{}
}

// RegisterMetrics must be called before Start.
func (w *Watcher) RegisterMetrics(registry prometheus.Registerer) {
	sandboxes := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "paddock_node_gvisor_sandboxes", Help: "This node's gVisor sandboxes, by state: watched or unwatched.",
	}, []string{"state"})
	events := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_node_gvisor_events_total", Help: "Events in gVisor sandboxes, by outcome: checked, dropped, or condition_failed.",
	}, []string{"outcome"})
	registry.MustRegister(sandboxes, events)
	w.watched, w.unwatched = sandboxes.WithLabelValues("watched"), sandboxes.WithLabelValues("unwatched")
	w.events, w.dropped, w.failing = events.WithLabelValues("checked"), events.WithLabelValues("dropped"), events.WithLabelValues("condition_failed")
}

// Start watches until ctx ends. runsc writes a sandbox's state before its containers exist, so a trace session is
// normally in place before they start.
func (w *Watcher) Start(ctx context.Context) error {
	changes, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer changes.Close()
	if err := changes.Add(w.Runtime.Root); err != nil {
		return err
	}
	w.known = map[string]*sandbox{}
	for ticks, soon := time.Tick(time.Second), time.After(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-changes.Errors: // The next tick makes up for what was missed.
		case change := <-changes.Events:
			w.noteChange(change.Name)
			if soon == nil {
				soon = time.After(2 * time.Millisecond)
			}
		case <-soon:
			soon = nil
			w.scan(ctx)
		case <-ticks:
			w.scan(ctx)
			w.count(ctx)
		}
	}
}

// noteChange retries at once for a sandbox that has no trace session. A pod may have waited a long time for its
// restore.
func (w *Watcher) noteChange(path string) {
	if s := w.known[runsc.SandboxOf(filepath.Base(path))]; s != nil {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) scan(ctx context.Context) {
	ids, err := w.Runtime.Sandboxes()
	if err != nil {
		slog.Error("cannot list the gVisor sandboxes", "error", err)
		return
	}
	maps.DeleteFunc(w.known, func(id string, s *sandbox) bool {
		gone := !slices.Contains(ids, id)
		if gone && s.stop != nil {
			s.stop()
		}
		return gone
	})
	var pods corev1.PodList
	for _, id := range ids {
		if w.known[id] == nil {
			uid, err := w.Runtime.PodOf(id)
			if err != nil {
				continue
			}
			w.known[id] = &sandbox{podUID: uid, changed: make(chan struct{}, 1)}
		}
		s := w.known[id]
		if s.stop != nil || (pods.Items == nil && w.Pods.List(ctx, &pods, client.UnsafeDisableDeepCopy) != nil) {
			continue
		}
		if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return string(pod.UID) == s.podUID }); i >= 0 {
			following, stop := context.WithCancel(ctx)
			s.stop = stop
			go w.follow(following, id, s, pods.Items[i].DeepCopy())
		}
	}
}

// count works from the list of pods, so that it also notices sandboxes that are missing from runsc's state folder.
func (w *Watcher) count(ctx context.Context) {
	var pods corev1.PodList
	_ = w.Pods.List(ctx, &pods, client.UnsafeDisableDeepCopy) // A cache fails only at shutdown.
	attached := map[string]bool{}
	for _, s := range w.known {
		attached[s.podUID] = attached[s.podUID] || s.attached.Load()
	}
	var watched, unwatched float64
	for _, pod := range pods.Items {
		isAttached, known := attached[string(pod.UID)]
		forGVisor := slices.ContainsFunc(slices.Collect(maps.Keys(pod.Annotations)),
			func(key string) bool { return strings.HasPrefix(key, "dev.gvisor.") })
		if isAttached {
			watched++
		} else if (known || forGVisor) && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			unwatched++
		}
	}
	w.watched.Set(watched)
	w.unwatched.Set(unwatched)
}

// follow attaches again whenever a living sandbox's stream ends.
func (w *Watcher) follow(ctx context.Context, id string, s *sandbox, pod *corev1.Pod) {
	for pause := 50 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 5*time.Second) {
		if w.Runtime.Answers(id) {
			if err := w.session(ctx, id, s, pod); err != nil && ctx.Err() == nil && w.Runtime.Answers(id) {
				slog.Error("a sandbox is not being watched", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-s.changed:
		case <-time.After(pause):
		}
	}
}

// current returns a pod as it is now, or as it was if it is gone. Its owner and its policy can change while it runs.
func (w *Watcher) current(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	var now corev1.Pod
	if err := w.Pods.Get(ctx, client.ObjectKeyFromObject(pod), &now, client.UnsafeDisableDeepCopy); err != nil || now.UID != pod.UID {
		return pod
	}
	return &now
}

func (w *Watcher) session(ctx context.Context, id string, s *sandbox, pod *corev1.Pod) error {
	stream, err := trace.Attach(ctx, func(ctx context.Context, config []byte) error { return w.Runtime.Trace(ctx, id, config) })
	if err != nil {
		return err
	}
	s.attached.Store(true)
	defer s.attached.Store(false)
	return stream.Each(ctx, func(event *trace.Event) {
		if event.Kind == trace.Drop {
			w.dropped.Add(float64(event.Dropped))
		} else {
			w.events.Inc()
		}
		matched, failures := w.Rules.Match(event, pod.Namespace, pod.Name)
		if failures > 0 {
			w.failing.Inc()
		}
		for _, rule := range matched {
			pod = w.current(ctx, pod)
			w.Report(pod, alert.Match{
				Source: v1alpha1.SourceGVisor, Rule: rule.Name, Priority: rule.Priority,
				Tags: rule.Tags, Fields: rules.Describe(event),
			})
		}
	})
}
