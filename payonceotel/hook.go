package payonceotel

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/httpconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/payonce/payonce"
)

type hook struct {
	tracer trace.Tracer
	common []attribute.KeyValue

	requests                                httpconv.ClientRequestDuration
	calls                                   metric.Float64Histogram
	retries, replays, storeFails, decisions metric.Int64Counter
}

// NewHook returns a hook for [payonce.Config]. Each call gets a span, and each of
// its requests a span beneath that one and a measurement, as OpenTelemetry's
// conventions for HTTP clients ask. Do not also instrument the client's
// Transport, or every request is reported twice.
func NewHook(cfg Config) (payonce.Hook, error) {
	meter := cfg.meter()
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	requests, requestsErr := httpconv.NewClientRequestDuration(meter)
	calls, callsErr := meter.Float64Histogram("payonce.call.duration", metric.WithUnit("s"),
		metric.WithDescription("Duration of calls, with their retries and waits."),
		metric.WithExplicitBucketBoundaries(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300))
	h := &hook{
		tracer: cfg.tracer(), common: slices.Clone(cfg.Attributes), requests: requests, calls: calls,
		retries:    counter("payonce.retries", "{request}", "Requests after a call's first."),
		replays:    counter("payonce.replays", "{call}", "Calls that ended with an earlier answer, from the provider or the KeyStore."),
		storeFails: counter("payonce.store.failures", "{call}", "Calls in which the KeyStore failed."),
		decisions:  counter("payonce.decisions", "{decision}", "Holds, releases and other decisions by a person."),
	}
	if err := errors.Join(append(errs, requestsErr, callsErr)...); err != nil {
		return nil, err
	}
	return h.observe, nil
}

func (h *hook) observe(ctx context.Context, e payonce.Event) context.Context {
	switch e.Kind {
	case payonce.EventStart:
		ctx, _ = h.tracer.Start(ctx, string(e.Provider)+" "+spanName(e),
			trace.WithAttributes(h.labels(e)...), trace.WithAttributes(attribute.String("payonce.key", e.Key)))
	case payonce.EventAttempt:
		h.attempt(ctx, e)
	case payonce.EventOutcome:
		h.outcome(ctx, e)
	case payonce.EventDecision:
		h.decision(ctx, e)
	}
	return ctx
}

// labels returns what every span and measurement of a call has. Keys and paths
// are unbounded, so they go on spans alone.
func (h *hook) labels(e payonce.Event, more ...attribute.KeyValue) []attribute.KeyValue {
	labels := slices.Concat(h.common, more, []attribute.KeyValue{
		attribute.String("payonce.provider", string(e.Provider)), semconv.HTTPRequestMethodKey.String(e.Method),
	})
	if e.Endpoint != "" {
		labels = append(labels, semconv.URLTemplate(e.Endpoint))
	}
	return labels
}

func (h *hook) attempt(ctx context.Context, e payonce.Event) {
	labels := h.labels(e, requestLabels(e)...)

	// The event comes when the request has ended, so its span is dated back.
	ended := time.Now()
	spanCtx, span := h.tracer.Start(ctx, spanName(e), trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(ended.Add(-e.Duration)),
		trace.WithAttributes(labels...), trace.WithAttributes(semconv.URLFull(e.URL)), trace.WithAttributes(answer(e)...))
	if e.Attempt > 1 {
		span.SetAttributes(semconv.HTTPRequestResendCount(e.Attempt - 1))
		h.retries.Add(ctx, 1, metric.WithAttributes(h.labels(e)...))
	}
	if e.Retry {
		span.SetAttributes(attribute.Int64("payonce.wait_ms", e.Wait.Milliseconds()))
	}
	if e.StatusCode >= 400 {
		span.SetStatus(codes.Error, "") // the conventions want no text where the status says it
	} else if e.Err != nil {
		span.SetStatus(codes.Error, e.Err.Error())
	}
	span.End(trace.WithTimestamp(ended))
	h.requests.RecordSet(spanCtx, e.Duration.Seconds(), attribute.NewSet(labels...))
}

func (h *hook) outcome(ctx context.Context, e payonce.Event) {
	outcome := attribute.String("payonce.outcome", outcomeName(e.Err))
	h.calls.Record(ctx, e.Duration.Seconds(), metric.WithAttributes(h.labels(e, outcome)...))
	if e.Replayed {
		h.replays.Add(ctx, 1, metric.WithAttributes(h.labels(e)...))
	}

	span := trace.SpanFromContext(ctx)
	span.SetAttributes(append(answer(e), outcome, attribute.Int("payonce.attempts", e.Attempt))...)
	if e.StoreErr != nil {
		span.RecordError(e.StoreErr)
		h.storeFails.Add(ctx, 1, metric.WithAttributes(h.labels(e)...))
	}
	if e.Err != nil {
		span.SetAttributes(semconv.ErrorTypeKey.String(outcome.Value.AsString()))
		span.SetStatus(codes.Error, e.Err.Error())
	}
	span.End()
}

// decision leaves out who decided and why: the record and the log have those.
func (h *hook) decision(ctx context.Context, e payonce.Event) {
	action := attribute.String("payonce.action", string(e.Decision.Action))
	h.decisions.Add(ctx, 1, metric.WithAttributes(h.common...), metric.WithAttributes(action))
	trace.SpanFromContext(ctx).AddEvent("payonce.decision", trace.WithAttributes(action, attribute.String("payonce.record_id", e.RecordID)))
}
