package payoncetest

import (
	"net/http"
	"unicode/utf8"
)

// aeses stores the first answer under a key, errors too, and marks its replays.
type aeses struct{}

func (aeses) apiKey(h http.Header) string { return headerValue(h, "X-Api-Key") }

func (aeses) refuse(r *request, status int, code, message string) answer {
	errorType := "invalid_request_error"
	switch status {
	case http.StatusUnauthorized:
		errorType = "authentication_error"
	case http.StatusConflict:
		errorType = "idempotency_error"
	case http.StatusTooManyRequests:
		errorType = "rate_limit_error"
	case http.StatusInternalServerError:
		errorType = "api_error"
	}
	return r.reply(status, map[string]any{"error": map[string]string{
		"type": errorType, "code": code, "message": message, "request_id": r.id,
	}})
}

func (p aeses) admit(s *Simulator, r *request) (answer, func() answer) {
	if r.key == "" {
		return answer{}, func() answer { return p.run(s, r) }
	}
	if utf8.RuneCountInString(r.key) > 255 {
		return r.refuse(http.StatusBadRequest, "idempotency_key_invalid", "Idempotency-Key is over 255 characters."), nil
	}

	// Aeses does not state a key's scope, so this is the worst case both ways:
	// a key collides across paths, and is forgotten with its credential.
	scope := keyScope{key: r.key, apiKey: r.apiKey}
	switch held := s.keys.get(scope); {
	case held == nil:
	case !held.matches(r):
		return r.refuse(http.StatusConflict, "idempotency_key_reused",
			"Idempotency-Key already used with a different request payload."), nil
	case held.answer == nil:
		return r.refuse(http.StatusConflict, "idempotency_key_in_use", "A request with this key is still running."), nil
	default:
		replay := *held.answer
		replay.replayed = true
		return replay, nil
	}

	if r.fault == DeadRequest {
		return answer{}, nil // Aeses publishes no lease, so the key stays free
	}
	entry := s.keys.claim(scope, r)
	return answer{}, func() answer {
		a := p.run(s, r)
		entry.answer = &a
		return a
	}
}

func (aeses) run(s *Simulator, r *request) answer {
	if r.fault == StoredErrorBefore {
		return r.internalError()
	}
	a := r.endpoint(s, r)
	if r.fault == StoredErrorAfter {
		return r.internalError()
	}
	return a
}
