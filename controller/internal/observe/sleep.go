package observe

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-sandbox/paddock/api"
)

// Sleep counts what becomes of sandboxes' work.
type Sleep struct{ outcomes, losses *prometheus.CounterVec }

// NewSleep registers the metrics.
func NewSleep(registry prometheus.Registerer) *Sleep {
	outcomes := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_memory_outcomes_total",
		Help: "Stops, wakes and forks, by what became of the sandbox's memory.",
	}, []string{"outcome"})
	for _, reason := range []string{
		api.ReasonSaved, api.ReasonRestored, api.ReasonNotStopped, api.ReasonFilesOnly,
		api.ReasonVolumesOnly, api.ReasonSaveFailed, api.ReasonMemoryLost,
	} {
		outcomes.WithLabelValues(reason)
	}
	losses := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_losses_total",
		Help: "Times that a sandbox lost its processes, or its files too, although its owner had not asked for that.",
	}, []string{"reason"})
	losses.WithLabelValues(api.ReasonMemoryLost)
	losses.WithLabelValues(api.ReasonFilesLost)
	registry.MustRegister(outcomes, losses)
	return &Sleep{outcomes, losses}
}

// Settled counts a new reason of a sandbox's MemoryKept condition.
func (s *Sleep) Settled(reason string) { s.outcomes.WithLabelValues(reason).Inc() }

// Lost counts a new Lost condition.
func (s *Sleep) Lost(reason string) { s.losses.WithLabelValues(reason).Inc() }
