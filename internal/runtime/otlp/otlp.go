// Package otlp sends a program's spans to the collector that OpenTelemetry's environment variables name.
package otlp

import (
	"context"
	"fmt"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// flushWait bounds how long a collector that is down delays an exit.
const flushWait = 2 * time.Second

// Start begins exporting spans if the environment names a collector, and otherwise does nothing. Call flush before the
// program exits.
func Start(ctx context.Context, service string) (flush func(), err error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return func() {}, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("check the OTEL_EXPORTER_OTLP variables: %w", err)
	}
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("check OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	limits := trace.NewSpanLimits()
	limits.AttributeValueLengthLimit = 256 // Some attribute values come from untrusted callers.
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(self), trace.WithRawSpanLimits(limits))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushWait)
		defer cancel()
		_ = provider.Shutdown(ctx) // Lost spans must not change the program's outcome.
	}, nil
}
