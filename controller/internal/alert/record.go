package alert

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
)

// Recorder makes each alert known as an Event, a metric and a log line.
type Recorder struct {
	events kubestatus.Events
	count  *prometheus.CounterVec

	mu  sync.Mutex
	log *json.Encoder
}

// NewRecorder registers the metric.
func NewRecorder(events kubestatus.Events, registry prometheus.Registerer, log io.Writer) *Recorder {
	count := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_alerts_total",
		Help: "Alerts, by their priority and the response to them.",
	}, []string{"priority", "response"})
	// An increase shows only in a series that was there before it.
	for _, priority := range []v1alpha1.Priority{
		v1alpha1.PriorityWarning, v1alpha1.PriorityError, v1alpha1.PriorityCritical,
		v1alpha1.PriorityAlert, v1alpha1.PriorityEmergency,
	} {
		for _, response := range []v1alpha1.Response{v1alpha1.ResponseRecord, v1alpha1.ResponseQuarantine, v1alpha1.ResponseDelete} {
			count.WithLabelValues(string(priority), string(response))
		}
	}
	registry.MustRegister(count)
	return &Recorder{events: events, count: count, log: json.NewEncoder(log)}
}

// falcoLine has the shape of Falco's JSON output.
type falcoLine struct {
	Time     time.Time         `json:"time"`
	Rule     string            `json:"rule"`
	Priority v1alpha1.Priority `json:"priority"`
	Source   string            `json:"source"`
	Hostname string            `json:"hostname"`
	Output   string            `json:"output"`
	Tags     []string          `json:"tags"`
	Fields   map[string]string `json:"output_fields"`
}

// record takes a nil sandbox if there is none to put an Event on.
func (r *Recorder) record(alert *v1alpha1.SandboxAlert, sandbox *agents.Sandbox) {
	spec, response := &alert.Spec, string(alert.Status.Response)
	r.count.WithLabelValues(string(spec.Priority), response).Inc()

	var output strings.Builder
	fmt.Fprintf(&output, "%s %s | response=%s", spec.Priority, spec.Rule, response)
	for _, name := range slices.Sorted(maps.Keys(spec.Fields)) {
		fmt.Fprintf(&output, " %s=%q", name, spec.Fields[name])
	}
	if sandbox != nil {
		// Events that differ only in their text are merged.
		r.events.WarnOf(sandbox, alert, &kubestatus.Problem{Reason: "Alert", Message: output.String()})
	}

	fields := map[string]string{}
	maps.Copy(fields, spec.Fields)
	maps.Copy(fields, map[string]string{
		"k8s.ns.name": alert.Namespace, "k8s.pod.name": spec.PodName, "k8s.pod.uid": string(spec.PodUID),
		"paddock.sandbox": spec.SandboxName, "paddock.claim": alert.Status.ClaimName, "paddock.source": string(spec.Source),
		"paddock.response": response,
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	// The object is the record that counts.
	_ = r.log.Encode(falcoLine{
		spec.Time.UTC(), spec.Rule, spec.Priority, "syscall", spec.NodeName,
		output.String(), append([]string{}, spec.Tags...), fields,
	})
}
