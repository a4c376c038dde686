package sleep

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct{ seconds *prometheus.HistogramVec }

func newMetrics(registry prometheus.Registerer, a *Agent) metrics {
	m := metrics{prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "paddock_node_snapshot_seconds",
		Help:    "Time taken to save, compress, upload, download or copy a snapshot, by result: ok or failed.",
		Buckets: prometheus.ExponentialBuckets(0.125, 2, 12),
	}, []string{"operation", "result"})}
	registry.MustRegister(m.seconds, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "paddock_node_snapshot_bytes",
		Help: "Size of the snapshots on this node, before compression.",
	}, func() float64 {
		_, plainBytes := a.usage.totals()
		return float64(plainBytes)
	}), prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "paddock_node_snapshot_disk_bytes",
		Help: "Disk space that snapshots take on this node.",
	}, func() float64 {
		diskBytes, _ := a.usage.totals()
		return float64(diskBytes)
	}))
	return m
}

func (m metrics) observe(operation string, began time.Time, err error) {
	result := "ok"
	if err != nil {
		result = "failed"
	}
	m.seconds.WithLabelValues(operation, result).Observe(time.Since(began).Seconds())
}
