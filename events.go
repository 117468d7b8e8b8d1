package payonce

import (
	"context"
	"errors"
	"log/slog"
	"time"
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
)

// Event is a step of a call. It holds no body, query or secret.
type Event struct {
	Kind     EventKind
	Provider Provider
	Method   string
	// Endpoint is the path with IDs left as {id}, fit for a metric's label. It is
	// empty for an endpoint that only Do reaches.
	Endpoint string
	Path     string
	Key      string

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
}

func (c *call) event(kind EventKind) Event {
	return Event{
		Kind:       kind,
		Provider:   c.req.Provider,
		Method:     c.req.Method,
		Endpoint:   c.endpoint.pattern,
		Path:       c.req.route(),
		Key:        c.key,
		Attempt:    c.attempts,
		StatusCode: c.last.status,
		RequestID:  c.last.requestID,
		Replayed:   c.last.replayed,
	}
}

func (c *call) observed() bool { return c.client.hook != nil || c.client.logger != nil }

func (c *call) observeStart(ctx context.Context) context.Context {
	if c.client.hook != nil {
		if derived := c.client.hook(ctx, c.event(EventStart)); derived != nil {
			return derived
		}
	}
	return ctx
}

func (c *call) observeAttempt(ctx context.Context, began time.Time) {
	if !c.observed() {
		return
	}
	e := c.event(EventAttempt)
	e.Duration, e.Err = time.Since(began), c.last.err
	if apiErr := c.last.apiErr; apiErr != nil {
		e.Err, e.RequestID = apiErr, apiErr.RequestID
	}
	if c.again {
		e.Retry, e.Wait = true, c.wait
	}
	c.client.emit(ctx, e)
}

func (c *call) observeOutcome(ctx context.Context, err error) {
	if !c.observed() {
		return
	}
	e := c.event(EventOutcome)
	e.Duration, e.Err, e.StoreErr = time.Since(c.started), err, c.storeErr
	if err == nil {
		resp := c.into.response()
		e.StatusCode, e.RequestID, e.Replayed = resp.StatusCode, resp.RequestID, resp.Replayed
	} else if apiErr := (*APIError)(nil); errors.As(err, &apiErr) {
		e.StatusCode, e.RequestID, e.Replayed = apiErr.StatusCode, apiErr.RequestID, apiErr.Replayed
	}
	c.client.emit(ctx, e)
}

func (c *Client) emit(ctx context.Context, e Event) {
	if c.hook != nil {
		c.hook(ctx, e)
	}
	if c.logger != nil && (e.Retry || e.Kind == EventOutcome) {
		logEvent(ctx, c.logger, e)
	}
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
