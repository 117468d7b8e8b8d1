package payonceotel

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/payonce/payonce"
)

// spanName is the conventions' "{method} {url.template}", which holds no ID.
func spanName(e payonce.Event) string { return strings.TrimSpace(e.Method + " " + e.Endpoint) }

// requestLabels returns what the conventions require of both a request's span and
// its duration, besides the method.
func requestLabels(e payonce.Event) []attribute.KeyValue {
	var labels []attribute.KeyValue
	if u, err := url.Parse(e.URL); err == nil {
		labels = append(labels, semconv.ServerAddress(u.Hostname()), semconv.ServerPort(port(u)))
	}
	if e.StatusCode != 0 {
		labels = append(labels, semconv.HTTPResponseStatusCode(e.StatusCode))
	}
	if e.Err != nil || e.StatusCode >= 400 {
		labels = append(labels, errorType(e))
	}
	return labels
}

func port(u *url.URL) int {
	if n, err := strconv.Atoi(u.Port()); err == nil {
		return n
	}
	if u.Scheme == "http" {
		return 80
	}
	return 443
}

func errorType(e payonce.Event) attribute.KeyValue {
	switch {
	case e.StatusCode >= 300:
		return semconv.ErrorTypeKey.String(strconv.Itoa(e.StatusCode))
	case errors.Is(e.Err, context.Canceled):
		return semconv.ErrorTypeKey.String("canceled")
	case errors.Is(e.Err, context.DeadlineExceeded), os.IsTimeout(e.Err):
		return semconv.ErrorTypeKey.String("timeout")
	case e.StatusCode == 0:
		return semconv.ErrorTypeKey.String("no_answer")
	}
	return semconv.ErrorTypeKey.String("bad_answer")
}

// answer returns what a span keeps of the provider's answer.
func answer(e payonce.Event) []attribute.KeyValue {
	attrs := []attribute.KeyValue{attribute.Bool("payonce.replayed", e.Replayed)}
	if e.RequestID != "" {
		attrs = append(attrs, attribute.String("payonce.request_id", e.RequestID))
	}
	return attrs
}

// outcomes lists finer errors before their classes.
var outcomes = []struct {
	err  error
	name string
}{
	{nil, "succeeded"},
	{payonce.ErrHeld, "held"},
	{payonce.ErrNeedsReview, "needs_review"},
	{payonce.ErrOutcomeUnknown, "unknown"},
	{payonce.ErrRejected, "rejected"},
	{payonce.ErrNotExecuted, "not_executed"},
	{payonce.ErrKeyConflict, "key_conflict"},
	{payonce.ErrInvalidRequest, "invalid_request"},
}

func outcomeName(err error) string {
	for _, outcome := range outcomes {
		if errors.Is(err, outcome.err) {
			return outcome.name
		}
	}
	return "failed"
}
