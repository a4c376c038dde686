// Package tracing carries a trace from a client to the controller and the router. It records nothing unless the program
// has a tracer provider.
package tracing

import (
	"context"
	"encoding/json"
	"net/http"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// annotation holds W3C trace headers as a JSON object, as agent-sandbox's SDKs write it.
const annotation = "opentelemetry.io/trace-context"

// Attributes of our spans.
const (
	Namespace = attribute.Key("k8s.namespace.name")
	Claim     = attribute.Key("paddock.claim")
	Sandbox   = attribute.Key("paddock.sandbox")
	Launch    = attribute.Key("paddock.launch")
	Result    = attribute.Key("paddock.result")
)

var format propagation.TraceContext

// Start begins a span.
func Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	return otel.Tracer("github.com/paddock-sandbox/paddock").Start(ctx, name, options...)
}

// End ends a span with its work's outcome.
func End(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

// Annotate records ctx's trace, if it has one, on an object.
func Annotate(ctx context.Context, object *metav1.ObjectMeta) {
	fields := propagation.MapCarrier{}
	if format.Inject(ctx, fields); len(fields) > 0 {
		text, _ := json.Marshal(fields)
		metav1.SetMetaDataAnnotation(object, annotation, string(text))
	}
}

// FromObject continues the trace that is recorded on an object.
func FromObject(ctx context.Context, object metav1.Object) context.Context {
	var fields propagation.MapCarrier
	_ = json.Unmarshal([]byte(object.GetAnnotations()[annotation]), &fields) // Without one, a new trace begins.
	return format.Extract(ctx, fields)
}

// Inject records ctx's trace, if it has one, in a request's header.
func Inject(ctx context.Context, header http.Header) {
	format.Inject(ctx, propagation.HeaderCarrier(header))
}

// FromRequest continues a request's trace.
func FromRequest(r *http.Request) context.Context {
	return format.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
}
