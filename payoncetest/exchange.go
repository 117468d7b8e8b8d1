package payoncetest

import (
	"context"
	"errors"
	"net/http"
	"time"
)

var errConnectionBroke = errors.New("payoncetest: the connection broke")

// exchange carries r to its provider and the answer back, through r's fault.
// An error means that no answer comes. The caller cuts off the body for CutOff.
//
// Whatever outlives the connection waits on a timer and not in a goroutine, so
// that a synctest bubble can end with such work still to come.
func (s *Simulator) exchange(ctx context.Context, r *request) (answer, error) {
	switch r.fault.kind {
	case Refused.kind, RequestLost.kind:
		return answer{}, errConnectionBroke
	case kindDelayed:
		time.AfterFunc(r.fault.wait, func() { s.arrive(r) })
		return answer{}, errConnectionBroke
	}

	a, err := s.deliver(ctx, r)
	if err != nil || r.latency <= 0 {
		return a, err
	}
	return s.answerAfter(ctx, r.latency, func() answer { return a })
}

// deliver is the part of an exchange in which r reaches its provider.
func (s *Simulator) deliver(ctx context.Context, r *request) (answer, error) {
	a, unfinished := s.arrive(r)

	switch r.fault.kind {
	case AnswerLost.kind, DeadRequest.kind:
		return answer{}, errConnectionBroke
	case CutOff.kind:
		if len(a.body) == 0 {
			return answer{}, errConnectionBroke
		}
	case ErrorAfter.kind:
		return gatewayError(http.StatusBadGateway), nil
	case kindReplaced:
		return gatewayError(r.fault.status), nil
	case kindSlow:
		return s.answerAfter(ctx, r.fault.wait, func() answer { return a })
	case kindSlowWork:
		if unfinished != nil {
			return s.answerAfter(ctx, r.fault.wait, unfinished)
		}
	}
	return a, nil
}

// arrive takes r through the gateway, authentication and the idempotency layer
// and does its work, unless r is slow or dead: then it returns the work undone.
func (s *Simulator) arrive(r *request) (a answer, unfinished func() answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	r.id, r.latency = s.newID("req"), s.latency

	switch {
	case r.fault == ErrorBefore:
		return gatewayError(http.StatusServiceUnavailable), nil
	case r.fault.kind == kindRateLimited:
		return r.tooManyRequests(wholeSeconds(r.fault.wait)), nil
	case !s.limiter.allow(r.provider):
		return r.tooManyRequests(s.limiter.retryAfter()), nil
	case r.apiKey == "" || s.revoked[r.apiKey]:
		return r.refuse(http.StatusUnauthorized, "invalid_api_key", "The API key is missing or revoked."), nil
	case r.maybeRealKey:
		return r.refuse(http.StatusUnauthorized, "invalid_api_key", "This is a simulator, and takes only test keys, such as sk_test_1."), nil
	case r.endpoint == nil:
		return r.refuse(http.StatusNotFound, "not_found", "There is no such endpoint."), nil
	}

	a, work := r.provider.admit(s, r)
	if work == nil || r.fault == DeadRequest || r.fault.kind == kindSlowWork {
		return a, work
	}
	return work(), nil
}

// answerAfter runs work after d, whether or not the client is still there.
func (s *Simulator) answerAfter(ctx context.Context, d time.Duration, work func() answer) (answer, error) {
	done := make(chan answer, 1)
	time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		done <- work()
	})
	select {
	case a := <-done:
		return a, nil
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	}
}
