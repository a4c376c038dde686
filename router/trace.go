package router

import (
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
)

// recordSpan waits for a request's end, when its caller is known: a stranger must not be able to fill the collector.
func recordSpan(r *http.Request, entry *audit.Entry) {
	if entry.UID == "" || entry.Anonymous() {
		return
	}
	_, span := tracing.Start(tracing.FromRequest(r), "route", trace.WithTimestamp(entry.Began), trace.WithSpanKind(trace.SpanKindServer))
	defer span.End()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(
		tracing.Namespace.String(entry.Namespace), tracing.Sandbox.String(entry.Sandbox), tracing.Result.String(entry.Result),
		attribute.String("http.request.method", entry.Method), attribute.Int("http.response.status_code", entry.Status),
	)
	if entry.Status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, entry.Result)
	}
}
