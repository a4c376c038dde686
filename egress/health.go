package egress

import (
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func healthServer(ready func() bool, open func() int, decisions prometheus.Collector) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		decisions,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "paddock_egress_open_connections",
			Help: "Connections from sandboxes to the proxy, tunnels included.",
		}, func() float64 { return float64(open()) }),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !ready() {
			http.Error(w, "starting or draining", http.StatusServiceUnavailable)
			return
		}
		healthy(w, r)
	})
	return &http.Server{Handler: mux, ReadTimeout: 30 * time.Second}
}

func healthy(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
