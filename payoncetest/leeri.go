package payoncetest

import (
	"net/http"
	"strings"
	"time"
)

// leeriLease is how long a running request is safe from a takeover.
const leeriLease = 30 * time.Second

// leeri records only successes, leases a key to the running request, and does
// not mark its replays.
type leeri struct{}

type leeriError struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Parameter string `json:"parameter,omitempty"`
}

func (leeri) apiKey(h http.Header) string {
	if key, ok := strings.CutPrefix(headerValue(h, "Authorization"), "Bearer "); ok {
		return key
	}
	return ""
}

func (leeri) refuse(r *request, status int, code, message string) answer {
	return r.reply(status, map[string]leeriError{"error": {Code: strings.ToUpper(code), Message: message}})
}

func leeriInvalid(r *request, parameter, problem string) answer {
	return r.reply(http.StatusBadRequest, map[string]leeriError{"error": {
		Code: "VALIDATION_ERROR", Message: parameter + " " + problem, Parameter: parameter,
	}})
}

func leeriConflict(r *request) answer {
	return r.refuse(http.StatusUnprocessableEntity, "IDEMPOTENCY_KEY_CONFLICT", "This key was used with a different body.")
}

func (s *Simulator) leeriScope(r *request) keyScope {
	scope := keyScope{key: r.key, live: r.live(), method: r.method, path: r.path}
	if s.keysByRoute {
		scope.path = r.route
	}
	return scope
}

func validLeeriKey(key string) bool {
	unprintable := func(c rune) bool { return c <= ' ' || c > '~' }
	return len(key) >= 1 && len(key) <= 255 && !strings.ContainsFunc(key, unprintable)
}

func (p leeri) admit(s *Simulator, r *request) (answer, func() answer) {
	if !r.hasKey {
		return answer{}, func() answer { return p.run(s, r) }
	}
	if !validLeeriKey(r.key) {
		return leeriInvalid(r, "idempotency-key", "must be 1 to 255 printable ASCII characters with no space."), nil
	}

	scope := s.leeriScope(r)
	switch held := s.keys.get(scope); {
	case held == nil:
	case held.answer == nil && time.Since(held.started) >= leeriLease: // take it over
	case !held.matches(r):
		return leeriConflict(r), nil
	case held.answer == nil:
		return r.refuse(http.StatusConflict, "IDEMPOTENCY_REQUEST_IN_FLIGHT", "A request with this key is still running."), nil
	default:
		return answer{status: held.answer.status, body: held.answer.body, requestID: r.id}, nil
	}

	entry := s.keys.claim(scope, r)
	return answer{}, func() answer {
		if s.keys.get(scope) != entry {
			return r.refuse(http.StatusConflict, "IDEMPOTENCY_LEASE_LOST", "A retry took this key over.")
		}
		a := p.run(s, r)
		switch {
		case a.failed():
			s.keys.release(scope)
		case a.replayBody != nil:
			entry.answer = &answer{status: a.status, body: a.replayBody}
		default:
			entry.answer = &a
		}
		return a
	}
}

// run commits nothing when it fails, unless a batch fails between its items.
func (leeri) run(s *Simulator, r *request) answer {
	if r.fault == StoredErrorBefore || r.fault == StoredErrorAfter && r.path != batchPath {
		return r.internalError()
	}
	return r.endpoint(s, r)
}
