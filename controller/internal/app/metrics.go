package app

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/paddock-sandbox/paddock/controller/internal/observe"
)

// addMetrics serves a new registry beside controller-runtime's, which belongs to the process and not to one manager.
func addMetrics(mgr manager.Manager, address string) (prometheus.Registerer, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(observe.Census{Cache: mgr.GetCache(), Elected: mgr.Elected()})
	if address == "0" {
		return registry, nil
	}
	mux := http.NewServeMux()
	// Each scrape walks the cache, and anyone in the cluster may ask for one.
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{registry, metrics.Registry},
		promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	server := &http.Server{Addr: address, Handler: mux, ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second}
	return registry, mgr.Add(&manager.Server{Name: "metrics", Server: server})
}
