package observe

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-sandbox/paddock/api"
)

// Sleep counts what becomes of sandboxes' memory.
type Sleep struct{ outcomes *prometheus.CounterVec }

// NewSleep registers the metric.
func NewSleep(registry prometheus.Registerer) *Sleep {
	outcomes := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_memory_outcomes_total",
		Help: "Stops, wakes and forks, by what became of the sandbox's memory.",
	}, []string{"outcome"})
	for _, reason := range []string{api.ReasonSaved, api.ReasonRestored, api.ReasonNotStopped, api.ReasonVolumesOnly, api.ReasonSaveFailed, api.ReasonMemoryLost} {
		outcomes.WithLabelValues(reason)
	}
	registry.MustRegister(outcomes)
	return &Sleep{outcomes}
}

// Settled counts a new reason of a sandbox's MemoryKept condition.
func (s *Sleep) Settled(reason string) { s.outcomes.WithLabelValues(reason).Inc() }
