package router

import (
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/paddock-sandbox/paddock/router/internal/serve"
)

// Values of the result label, besides the codes of the router's own answers.
const (
	resultForwarded  = "Forwarded"
	resultMinted     = "Minted"
	resultLinkOpened = "LinkOpened"
	resultAborted    = "Aborted"
	// These two are the outcomes of E2B's sandbox API.
	resultServed  = "Served"
	resultRefused = "Refused"
)

func newRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "paddock_router_requests_total",
		Help: "Requests that have ended, by result: Forwarded, Minted, LinkOpened, Served, Refused, Aborted or the code of the router's own answer.",
	}, []string{"result"})
}

func newRoutingHistogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "paddock_router_routing_seconds",
		Help:    "Time that a forwarded request spent on being authorised and finding its sandbox.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 8),
	})
}

func healthHandler(server *serve.Server, h *handler) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		h.requests, h.routing, h.keeper.Held, h.api.Calls,
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "paddock_router_audit_lines_lost_total",
			Help: "Audit lines that standard output did not take.",
		}, func() float64 { return float64(h.audit.Lost()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "paddock_router_open_requests",
			Help: "Requests, streams and WebSockets in progress.",
		}, func() float64 { return float64(server.Open()) }),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !server.Ready() {
			http.Error(w, "starting or draining", http.StatusServiceUnavailable)
			return
		}
		healthy(w, r)
	})
	return mux
}

func healthy(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusOK)
	_, _ = io.WriteString(w, `{"status":"ok"}`)
}
