package sleep

import (
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock-sandbox/paddock/internal/sleepwire"
)

type metrics struct{ seconds *prometheus.HistogramVec }

func newMetrics(registry prometheus.Registerer, a *Agent) metrics {
	m := metrics{prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "paddock_node_snapshot_seconds",
		Help:    "Time taken to save, upload, download or copy a snapshot, by result: ok or failed.",
		Buckets: prometheus.ExponentialBuckets(0.125, 2, 12),
	}, []string{"operation", "result"})}
	registry.MustRegister(m.seconds, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "paddock_node_snapshot_bytes",
		Help: "Disk space that snapshots take on this node.",
	}, func() (bytes float64) {
		entries, _ := os.ReadDir(filepath.Join(a.StateDir, sleepwire.SnapshotsDir))
		for _, entry := range entries {
			bytes += float64(sizeOf(a.folder(entry.Name())))
		}
		return bytes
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
