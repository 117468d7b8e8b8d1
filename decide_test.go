package payonce

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDecide(t *testing.T) {
	aeses, leeri := &aesesRules, &leeriRules
	for i, tt := range []struct {
		rules  *providerRules
		answer answer
		want   verdict
		mayRun bool
	}{
		{aeses, answer{status: 201, isResource: true}, succeeded, true},
		{aeses, answer{status: 201, isResource: true, replayed: true}, succeeded, true},
		{aeses, answer{status: 200}, transient, true},
		{aeses, answer{status: 200, replayed: true}, stuck, true},
		{aeses, answer{err: io.EOF}, transient, true},
		{aeses, answer{err: io.EOF, neverConnected: true}, transient, false},
		{aeses, answer{err: io.EOF, status: 201, replayed: true}, transient, true},
		{aeses, answer{err: io.EOF, status: 400}, transient, true},
		{aeses, answer{err: errAnswerTooLarge, status: 200}, hopeless, true},
		{aeses, answer{err: fmt.Errorf("dial: %w", &tls.CertificateVerificationError{}), neverConnected: true}, hopeless, false},
		{aeses, answer{status: 409, apiErr: &APIError{Code: "idempotency_key_reused"}}, conflicted, true},
		{aeses, answer{status: 400, apiErr: &APIError{Code: "idempotency_key_reused"}, replayed: true}, conflicted, false},
		{aeses, answer{status: 422, apiErr: &APIError{Code: "IDEMPOTENCY_KEY_CONFLICT"}}, refused, false},
		{leeri, answer{status: 422, apiErr: &APIError{Code: "IDEMPOTENCY_KEY_CONFLICT"}}, conflicted, false},
		{leeri, answer{status: 409, apiErr: &APIError{Code: "idempotency_key_reused"}}, busy, true},
		{leeri, answer{status: 409, apiErr: &APIError{Code: "IDEMPOTENCY_LEASE_LOST"}}, busy, true},
		{aeses, answer{status: 409}, busy, true},
		{aeses, answer{status: 400, replayed: true}, refusalReplayed, false},
		{aeses, answer{status: 429, replayed: true}, refusalReplayed, false},
		{aeses, answer{status: 408, replayed: true}, stuck, true},
		{aeses, answer{status: 409, replayed: true}, stuck, true},
		{aeses, answer{status: 500, replayed: true}, stuck, true},
		{aeses, answer{status: 408}, transient, true},
		{aeses, answer{status: 429}, transient, false},
		{aeses, answer{status: 501}, transient, true},
		{aeses, answer{status: 402, apiErr: &APIError{Code: "insufficient_funds"}}, refused, false},
		{aeses, answer{status: 402, apiErr: &APIError{Code: "insufficient_funds"}, resent: true}, refused, true},
		{aeses, answer{status: 400}, hopeless, false},
		{aeses, answer{status: 401, apiErr: &APIError{Code: "unauthorized"}}, hopeless, false},
		{aeses, answer{status: 303}, hopeless, true},
		{aeses, answer{status: 101}, hopeless, true},
	} {
		tt.answer.apiErr = cmp.Or(tt.answer.apiErr, &APIError{})
		assert.Equal(t, tt.want, decide(tt.rules, &tt.answer), "row %d", i)
		assert.Equal(t, tt.mayRun, mayHaveRun(createWithdrawal, &tt.answer), "row %d", i)
	}

	for status, want := range map[int]bool{400: false, 401: false, 402: true, 422: true} {
		assert.Equal(t, want, mayHaveRun(createCheckBatch, &answer{status: status}), "a batch's %d", status)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, " 3 ": 3 * time.Second, "1.5": 1500 * time.Millisecond,
		"9999999999": 24 * time.Hour, "99999999999999999999999": 24 * time.Hour,
		"Sat, 02 Jan 2027 03:04:35 GMT": 30 * time.Second,
		"Fri, 01 Jan 2027 03:04:35 GMT": 0,
		"":                              0, "-1": 0, "soon": 0, "NaN": 0,
	} {
		assert.Equal(t, want, retryAfter(http.Header{"Retry-After": {value}}, now), value)
	}
}

func TestBodyHash(t *testing.T) {
	same := `{"a":"x","b":[1,true,null]}`
	assert.Equal(t, bodyHash([]byte(same)), bodyHash([]byte(" {\"b\": [1, true, null],\r\n\"\\u0061\": \"x\"}\n")))

	seen := map[string]string{}
	for _, body := range []string{
		same, same + "x", same + "{}", ``, `{}`, `[]`, `[[]]`, `null`, `0`, `"0"`, `[1,2]`, `[2,1]`, `[12]`, `["a","b"]`, `["as1:b"]`,
		`1.0`, `1`, `9007199254740992`, `9007199254740993`, `"\ud800"`, `"\ud801"`, "\"\xff\"", "\"\xfe\"",
	} {
		hash := bodyHash([]byte(body))
		assert.NotContains(t, seen, hash, "%q hashes like %q", body, seen[hash])
		seen[hash] = body
	}
}
