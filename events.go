package payonce

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/payonce/payonce/internal/send"
)

// Hook receives a call's events, in order, on the call's goroutine, so it must
// be quick and safe for concurrent use. For [EventStart] it may return a context
// derived from ctx, to carry a span to the transport, the KeyStore and the
// call's later events. Otherwise it returns ctx.
type Hook func(ctx context.Context, e Event) context.Context

// EventKind says what an [Event] reports.
type EventKind string

// A call has one EventStart, any number of EventAttempt, and one EventOutcome.
const (
	EventStart   EventKind = "start"   // the call begins
	EventAttempt EventKind = "attempt" // a request has ended
	EventOutcome EventKind = "outcome" // the call returns

	// EventDecision is no part of a call: a person's decision has been stored.
	EventDecision EventKind = "decision"
)

// Event is a step of a call, or a decision. It holds no body, query or secret.
type Event struct {
	Kind     EventKind
	Provider Provider
	Method   string
	// Endpoint is the path with IDs left as {id}, fit for a metric's label. It is
	// empty for an endpoint that only Do reaches.
	Endpoint string
	Path     string
	Key      string
	// URL is where an attempt went, without its query.
	URL string

	// Attempt counts the requests so far.
	Attempt int
	// StatusCode and RequestID are the attempt's or the outcome's, if it has any.
	StatusCode int
	RequestID  string
	Replayed   bool
	// Duration is how long the attempt, or for an outcome the call, took.
	Duration time.Duration

	// Retry is true if another attempt is planned, after at least Wait.
	Retry bool
	Wait  time.Duration

	// Err is why the attempt failed, or the error that the call returns.
	Err error
	// StoreErr is the KeyStore's failure, if any. It is the only sign of a
	// success that could not be recorded.
	StoreErr error

	// Decision and RecordID are set for EventDecision. For one about a group, Key
	// is the group's name and Provider is empty.
	Decision *Decision
	RecordID string
}

func (c *call) event(kind EventKind) Event {
	e := Event{Kind: kind, Provider: c.draft.provider, Method: c.Request.Method, Path: c.Request.Route(), Key: c.Key}
	if c.endpoint != nil {
		e.Endpoint = c.endpoint.Pattern
	}
	return e
}

func (c *Client) observed() bool { return c.hook != nil || c.logger != nil }

func (c *call) observeStart(ctx context.Context) context.Context {
	if c.client.hook != nil {
		if derived := c.client.hook(ctx, c.event(EventStart)); derived != nil {
			return derived
		}
	}
	return ctx
}

func (s *sender) observeAttempt(ctx context.Context, report *send.Report, took time.Duration, again bool, wait time.Duration) {
	if s.client.hook == nil && !again {
		return
	}
	reply, e := &report.Last, s.event(EventAttempt)
	e.URL, e.Attempt, e.Duration, e.Retry, e.Wait = s.account.host.URL(s.Request), report.Attempts, took, again, wait
	e.StatusCode, e.RequestID, e.Replayed, e.Err = reply.Status, reply.RequestID, reply.Replayed, s.keys.clean(report.Extras.Err)
	if reply.Failure != nil {
		e.Err, e.RequestID = newAPIError(reply.Failure, nil, nil), reply.Failure.RequestID
	}
	s.client.emit(ctx, e)
}

func (c *call) observeOutcome(ctx context.Context, end *ending) {
	if !c.client.observed() {
		return
	}
	e := c.event(EventOutcome)
	e.Duration, e.StoreErr = time.Since(c.started), end.storeErr
	if end.err == nil {
		resp := &end.response
		e.Attempt, e.StatusCode, e.RequestID, e.Replayed = resp.Attempts, resp.StatusCode, resp.RequestID, resp.Replayed
	} else {
		e.Attempt, e.Err = end.err.Attempts, end.err
		if apiErr := (*APIError)(nil); errors.As(e.Err, &apiErr) {
			e.StatusCode, e.RequestID, e.Replayed = apiErr.StatusCode, apiErr.RequestID, apiErr.Replayed
		}
	}
	c.client.emit(ctx, e)
}

func (c *Client) emit(ctx context.Context, e Event) {
	if c.hook != nil {
		c.hook(ctx, e)
	}
	switch {
	case c.logger == nil:
	case e.Kind == EventDecision:
		logDecision(ctx, c.logger, e)
	case e.Retry, e.Kind == EventOutcome:
		logEvent(ctx, c.logger, e)
	}
}

func logDecision(ctx context.Context, logger *slog.Logger, e Event) {
	logger.LogAttrs(ctx, slog.LevelInfo, "payonce: decided",
		slog.String("action", string(e.Decision.Action)),
		slog.String("key", e.Key),
		slog.String("record_id", e.RecordID),
		slog.String("by", e.Decision.By),
		slog.String("reason", e.Decision.Reason),
		slog.String("resource_id", e.Decision.ResourceID),
	)
}

func logEvent(ctx context.Context, logger *slog.Logger, e Event) {
	level, message := slog.LevelError, "payonce: failed"
	switch {
	case e.Retry:
		level, message = slog.LevelWarn, "payonce: retrying"
	case e.Err == nil && e.StoreErr == nil:
		level, message = slog.LevelInfo, "payonce: succeeded"
	case e.Err == nil:
		level, message = slog.LevelWarn, "payonce: succeeded, not recorded"
		e.Err = e.StoreErr
	case errors.Is(e.Err, ErrNotExecuted):
		level, message = slog.LevelWarn, "payonce: not executed"
	case errors.Is(e.Err, ErrHeld):
		level, message = slog.LevelWarn, "payonce: held"
	case errors.Is(e.Err, ErrNeedsReview):
		message = "payonce: needs review"
	case errors.Is(e.Err, ErrOutcomeUnknown):
		message = "payonce: outcome unknown"
	}
	if !logger.Enabled(ctx, level) {
		return
	}
	attrs := append(make([]slog.Attr, 0, 11),
		slog.String("provider", string(e.Provider)),
		slog.String("method", e.Method),
		slog.String("path", e.Path),
		slog.String("key", e.Key),
		slog.Int("attempt", e.Attempt),
		slog.Int("status", e.StatusCode),
		slog.String("request_id", e.RequestID),
		slog.Bool("replayed", e.Replayed),
		slog.Duration("wait", e.Wait),
		slog.Duration("duration", e.Duration),
	)
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	logger.LogAttrs(ctx, level, message, attrs...)
}
