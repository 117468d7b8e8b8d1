package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/payonce/payonce"
)

const scope = "github.com/payonce/payonce"

type telemetry struct {
	tracer                     trace.Tracer
	retries, replays, unknowns metric.Int64Counter
}

// newHook returns a hook that gives each call a span with its attempts beneath
// it, and counts retries, replays and unknown outcomes.
func newHook(traces trace.TracerProvider, metrics metric.MeterProvider) (payonce.Hook, error) {
	meter := metrics.Meter(scope)
	retries, err1 := meter.Int64Counter("payonce.retries",
		metric.WithDescription("Attempts after a call's first."))
	replays, err2 := meter.Int64Counter("payonce.replays",
		metric.WithDescription("Calls known to have ended with an earlier answer, from the provider or the KeyStore."))
	unknowns, err3 := meter.Int64Counter("payonce.unknown_outcomes",
		metric.WithDescription("Calls that ended with ErrOutcomeUnknown."))
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	return telemetry{traces.Tracer(scope), retries, replays, unknowns}.observe, nil
}

func (t telemetry) observe(ctx context.Context, e payonce.Event) context.Context {
	// Keys and paths are unbounded, so they go on spans and never on counters.
	labels := []attribute.KeyValue{
		attribute.String("payonce.provider", string(e.Provider)),
		attribute.String("http.request.method", e.Method),
		attribute.String("url.template", e.Endpoint),
	}
	switch e.Kind {
	case payonce.EventStart:
		name := strings.TrimSpace(string(e.Provider) + " " + e.Method + " " + e.Endpoint)
		ctx, _ = t.tracer.Start(ctx, name, trace.WithAttributes(append(labels, attribute.String("payonce.key", e.Key))...))

	case payonce.EventAttempt:
		// The event comes when the attempt has ended, so its span is dated back.
		_, span := t.tracer.Start(ctx, "attempt",
			trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(time.Now().Add(-e.Duration)))
		if e.Retry {
			span.SetAttributes(attribute.Int64("payonce.wait_ms", e.Wait.Milliseconds()))
		}
		end(span, e)
		if e.Attempt > 1 {
			t.retries.Add(ctx, 1, metric.WithAttributes(labels...))
		}

	case payonce.EventOutcome:
		if e.Replayed {
			t.replays.Add(ctx, 1, metric.WithAttributes(labels...))
		}
		if errors.Is(e.Err, payonce.ErrOutcomeUnknown) {
			needsReview := attribute.Bool("payonce.needs_review", errors.Is(e.Err, payonce.ErrNeedsReview))
			t.unknowns.Add(ctx, 1, metric.WithAttributes(append(labels, needsReview)...))
		}
		span := trace.SpanFromContext(ctx)
		span.RecordError(e.StoreErr)
		end(span, e)
	}
	return ctx
}

func end(span trace.Span, e payonce.Event) {
	span.SetAttributes(attribute.Int("payonce.attempt", e.Attempt), attribute.Bool("payonce.replayed", e.Replayed))
	if e.StatusCode != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", e.StatusCode))
	}
	if e.RequestID != "" {
		span.SetAttributes(attribute.String("payonce.request_id", e.RequestID))
	}
	if e.Err != nil {
		span.SetStatus(codes.Error, e.Err.Error())
	}
	span.End()
}
