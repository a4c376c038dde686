package e2b

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
)

const (
	// unknownCall labels every request that matches no route, so that callers cannot add to the labels.
	unknownCall = "unknown"
	// callerLeft is the status of a call whose caller did not wait for the answer.
	callerLeft = 0
)

func newCallHistogram() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "paddock_router_api_call_seconds",
		Help:    "Time that calls of the sandbox API took, by route and HTTP status. The status is 0 if the caller left.",
		Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
	}, []string{"call", "status"})
}

// observed runs a call, and records its time and outcome. Only a call with a known key gets a span, because a stranger
// must not be able to fill the collector.
func (a *API) observed(c *call, serve func(*call) error) error {
	name, caller := cmp.Or(c.Pattern, unknownCall), c.Context()
	span := trace.SpanFromContext(context.Background()) // This one records nothing.
	if c.key != nil {
		var traced context.Context
		traced, span = tracing.Start(tracing.FromRequest(c.Request), name, trace.WithSpanKind(trace.SpanKindServer))
		c.Request = c.WithContext(traced)
	}
	defer span.End()

	err := serve(c)
	status := c.entry.Status
	if err != nil && caller.Err() != nil {
		status = callerLeft
	} else if err != nil {
		// Return the converted error together with its cause, so that a later ErrorOf does not log the cause again.
		answer := ErrorOf(err)
		status, err = answer.Code, errors.Join(answer, err)
	}
	a.Calls.WithLabelValues(name, strconv.Itoa(status)).Observe(time.Since(c.entry.Began).Seconds())
	span.SetAttributes(
		tracing.Namespace.String(c.entry.Namespace), tracing.Claim.String(c.entry.Sandbox),
		attribute.Int("http.response.status_code", status),
	)
	if status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, http.StatusText(status))
	}
	return err
}
