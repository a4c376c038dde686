// Package observe tells operators what the controller does, in metrics, spans and log lines.
package observe

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
)

// Claims records how claims are served.
type Claims struct{ seconds *prometheus.HistogramVec }

// NewClaims adds their metric to a registry.
func NewClaims(registry prometheus.Registerer) *Claims {
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "paddock_claim_ready_seconds",
		Help:    "Time from when the controller learns of a claim until it is first Ready, by launch: warm or cold.",
		Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180},
	}, []string{"launch"})
	// Series that start at zero give a rate for the first claim too.
	seconds.WithLabelValues(api.LaunchWarm)
	seconds.WithLabelValues(api.LaunchCold)
	registry.MustRegister(seconds)
	return &Claims{seconds}
}

// Ready records that a claim has become Ready for the first time.
func (c *Claims) Ready(ctx context.Context, claim *extensions.SandboxClaim, began, now time.Time) {
	launch, sandbox := api.LaunchWarm, claim.Status.Sandbox.Name
	if sandbox == claim.Name {
		launch = api.LaunchCold
	}
	took := now.Sub(began).Seconds()
	c.seconds.WithLabelValues(launch).Observe(took)

	_, span := tracing.Start(tracing.FromObject(ctx, claim), "serve claim", trace.WithTimestamp(began), trace.WithAttributes(
		tracing.Namespace.String(claim.Namespace), tracing.Claim.String(claim.Name),
		tracing.Sandbox.String(sandbox), tracing.Launch.String(launch)))
	span.End(trace.WithTimestamp(now))

	var traceID slog.Attr
	if id := span.SpanContext().TraceID(); id.IsValid() {
		traceID = slog.String("traceID", id.String())
	}
	slog.Info("claim ready", "namespace", claim.Namespace, "claim", claim.Name, "sandbox", sandbox,
		"launch", launch, "seconds", took, traceID)
}
