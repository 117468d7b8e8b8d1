package payonce

import (
	"context"
	"errors"

	"github.com/payonce/payonce/internal/op"
	"github.com/payonce/payonce/internal/send"
)

// ending is how a call ended.
type ending struct {
	response Response
	result   any // decoded from this call's own answer, if it got one
	err      *Error

	claim    op.Outcome
	record   *op.Record // as last seen; not to be trusted after storeErr
	storeErr error
	gaveWay  bool
}

// plain ends a call that has no typed result.
func (end *ending) plain() (*Response, error) {
	if end.err != nil {
		return nil, end.err
	}
	response := end.response
	return &response, nil
}

// deliver builds the response or the error.
func (s *sender) deliver(out op.Outcome, report *send.Report, storeErr error) *ending {
	var r *op.Record
	if s.session != nil {
		r = s.session.Record()
	}
	end := &ending{claim: out, record: r, storeErr: storeErr, gaveWay: report.GaveWay}
	switch {
	case out.Claim != op.Succeeded:
		end.err = s.failure(out, report, r, storeErr)
		return end
	case out.Stored:
		end.response = storedResponse(*r)
	default:
		reply, extras := &report.Last, &report.Extras
		end.result, end.response = extras.Result, Response{
			Key:        s.Key,
			RecordID:   s.recordID,
			Replayed:   reply.Replayed,
			RequestID:  reply.RequestID,
			StatusCode: reply.Status,
			Header:     extras.Header,
			Raw:        reply.Body,
			resourceID: reply.ResourceID,
			secret:     extras.Secret,
		}
	}
	if end.response.Attempts = report.Attempts; r != nil {
		end.response.FirstSend = r.FirstSend
	}
	if s.endpoint.Batch && end.response.batchSize == 0 {
		end.response.batchSize = batchSize(s.Request)
	}
	return end
}

func (s *sender) failure(out op.Outcome, report *send.Report, r *op.Record, storeErr error) *Error {
	answer := newAPIError(report.Failure, report.FailureHeader, report.FailureBody)
	if out.Stored && r.Failure != nil {
		answer = storedAPIError(*r)
	}
	lastErr, stopped := s.keys.clean(report.Extras.Err), s.keys.clean(report.Stopped)
	if lastErr != nil && stopped != nil && lastErr.Error() == stopped.Error() {
		stopped = nil // it is said already
	}

	class, why := classOf(out, s.draft.provider, s.Key)
	if s.Key == "" {
		class, why = errFailed, nil
		if report.Verdict == op.NotSent || report.Next(s.account.provider, false) == op.Retry {
			class = errFailedForNow
		}
	}
	e := s.newError(class, why, answer.orNil(), lastErr, storeErr, stopped)
	e.Attempts, e.RetryAfter = report.Attempts, report.RetryAfter
	return e
}

// unsent ends a call that failed before it could be admitted.
func (c *call) unsent(ctx context.Context, class, cause error) *ending {
	var ctxErr error
	if errors.Is(class, ErrOutcomeUnknown) {
		if !errors.Is(cause, ctx.Err()) || context.Cause(ctx) != ctx.Err() { //nolint:errorlint // only the very same error adds nothing
			ctxErr = send.ContextErr(ctx)
		}
		switch {
		case c.Key == "":
			class = errFailedForNow
		case c.Generated:
			// A write may have landed, but the SDK never sends such a record unasked.
			class = ErrNotExecuted
		}
	}
	return &ending{err: c.newError(class, cause, ctxErr)}
}

func (c *call) newError(class error, causes ...error) *Error {
	e := newError(c.Request, c.Key, c.recordID, class, causes...)
	e.shortMemory = c.Key != "" && !c.Generated && !c.client.durable && !errors.Is(class, ErrInvalidRequest)
	return e
}
