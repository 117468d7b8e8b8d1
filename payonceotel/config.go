// Package payonceotel reports what a payonce client does to OpenTelemetry.
// [NewHook] traces and measures its calls, and [ObserveBacklog] measures what is
// left unsettled in its KeyStore.
package payonceotel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/payonce/payonce/payonceotel"

// Config says where telemetry goes. Its zero value uses OpenTelemetry's global
// providers.
type Config struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Attributes are added to every span and measurement. A process with several
	// clients needs them to tell one's backlog from another's.
	Attributes []attribute.KeyValue
}

func (c Config) tracer() trace.Tracer {
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	return c.TracerProvider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
}

func (c Config) meter() metric.Meter {
	if c.MeterProvider == nil {
		c.MeterProvider = otel.GetMeterProvider()
	}
	return c.MeterProvider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
}
