package payonce_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestWhatEachSequenceOfAnswersProves(t *testing.T) {
	pay, check, checkAll := withdraw(payout), screen(screening), screenAll(batch)
	var (
		noFunds   = coded(402, "insufficient_funds")
		invalid   = coded(400, "VALIDATION_ERROR")
		inFlight  = coded(409, "IDEMPOTENCY_REQUEST_IN_FLIGHT")
		leaseLost = coded(409, "IDEMPOTENCY_LEASE_LOST")
		page      = func(status int) reply { return reply{status: status, body: "<html>gateway</html>"} }
		unknown   = payonce.ErrOutcomeUnknown
	)
	// Each row runs three ways, which differ in what is known of other senders.
	type result struct {
		kind     error
		attempts int
	}
	for _, tt := range []struct {
		name    string
		call    invocation
		replies []reply
		alone   result // a generated key, or a new key in a KeyStore
		blind   result // a caller's key and no KeyStore, if that differs
	}{
		{"lost, in flight twice, created", check, []reply{lost, inFlight, inFlight, created}, result{nil, 4}, result{}},
		{"lease lost, created", check, []reply{leaseLost, created}, result{nil, 2}, result{}},
		{"408, 429, 501, created", pay, []reply{page(408), page(429), page(501), created}, result{nil, 4}, result{}},
		{"HTML 504, HTML 200, created", pay, []reply{page(504), page(200), created}, result{nil, 3}, result{}},
		{"always in flight", check, []reply{inFlight}, result{payonce.ErrInFlight, 5}, result{}},
		{"always lease lost", check, []reply{leaseLost}, result{payonce.ErrLeaseLost, 5}, result{}},
		{"always HTML 200", deleteLink("1"), []reply{page(200)}, result{unknown, 5}, result{}},
		{"200 with an error", deleteLink("1"), []reply{coded(200, "upstream")}, result{unknown, 5}, result{}},
		{"200 with a flat error", checkAll, []reply{{status: 200, body: `{"code":"INTERNAL","message":"m"}`}}, result{unknown, 5}, result{}},
		{"a link code is no error", do(payonce.Leeri, "POST", "/v1/telegram/link-codes", ""), []reply{{status: 200, body: `{"code":"A1","message":"m"}`}}, result{nil, 1}, result{}},
		{"empty 200 for a batch", checkAll, []reply{{status: 200}}, result{unknown, 5}, result{}},
		{"no ID", pay, []reply{{status: 201, body: `{"id":" ","check_id":"c"}`}}, result{unknown, 5}, result{}},
		{"no ID through Do", do(payonce.Leeri, "POST", "/v1/%63hecks", "{}"), []reply{{status: 201, body: `{"id":"c"}`}}, result{unknown, 5}, result{}},
		{"no ID, replayed", pay, []reply{reply{status: 201, body: `{}`}.replayed()}, result{payonce.ErrNeedsReview, 1}, result{}},
		{"500, replayed", pay, []reply{page(500), page(500).replayed()}, result{payonce.ErrNeedsReview, 2}, result{}},
		{"409, replayed", pay, []reply{coded(409, "busy").replayed()}, result{payonce.ErrNeedsReview, 1}, result{}},
		{"Aeses conflict", pay, []reply{coded(409, "idempotency_key_reused")}, result{payonce.ErrKeyConflict, 1}, result{}},
		{"Leeri conflict, flat envelope", check, []reply{{status: 422, body: `{"error":"x","code":"IDEMPOTENCY_KEY_CONFLICT"}`}}, result{payonce.ErrKeyConflict, 1}, result{}},
		{"402, replayed on asking", pay, []reply{noFunds, noFunds.replayed()}, result{payonce.ErrRejected, 1}, result{payonce.ErrRejected, 2}},
		{"402, never replayed", pay, []reply{noFunds}, result{payonce.ErrRejected, 1}, result{unknown, 2}},
		{"lost, 402, replayed", pay, []reply{lost, noFunds, lost, noFunds.replayed()}, result{payonce.ErrRejected, 4}, result{}},
		{"lost, 402 hiding a success", pay, []reply{lost, noFunds, created.replayed()}, result{nil, 3}, result{}},
		{"lost, 402 twice", pay, []reply{lost, noFunds}, result{unknown, 3}, result{}},
		{"401", pay, []reply{coded(401, "auth")}, result{payonce.ErrNotExecuted, 1}, result{unknown, 1}},
		{"lost, 401", pay, []reply{lost, coded(401, "auth")}, result{unknown, 2}, result{}},
		{"400 with no code", check, []reply{page(400)}, result{unknown, 2}, result{}},
		{"Aeses 400 with a code but no envelope", pay, []reply{{status: 400, body: `{"type":"t","code":"c"}`}}, result{unknown, 2}, result{}},
		{"403 hiding a success", pay, []reply{coded(403, "blocked"), created.replayed()}, result{nil, 2}, result{}},
		{"403, replayed on asking", pay, []reply{coded(403, "frozen"), coded(403, "frozen").replayed()}, result{payonce.ErrRejected, 2}, result{}},
		{"a gateway's 403 over a replay's headers", pay, []reply{page(403).replayed()}, result{unknown, 2}, result{}},
		{"421, 425, 499, created", pay, []reply{page(421), page(425), page(499), created}, result{nil, 4}, result{}},
		{"always 499", pay, []reply{page(499)}, result{unknown, 5}, result{}},
		{"404 with a code", pay, []reply{coded(404, "not_found")}, result{payonce.ErrNotExecuted, 1}, result{unknown, 1}},
		{"407", pay, []reply{page(407)}, result{payonce.ErrNotExecuted, 1}, result{unknown, 1}},
		{"always 429", pay, []reply{page(429)}, result{payonce.ErrNotExecuted, 5}, result{unknown, 5}},
		{"always 408", pay, []reply{page(408)}, result{unknown, 5}, result{}},
		{"redirect", pay, []reply{page(303)}, result{unknown, 1}, result{}},
		{"a transport that ignores the trace", pay, []reply{lost}, result{unknown, 5}, result{}},
		{"Leeri 400", check, []reply{invalid}, result{payonce.ErrRejected, 1}, result{}},
		{"Leeri lost, 400", check, []reply{lost, invalid}, result{unknown, 2}, result{}},
		{"Leeri 400 marked replayed", check, []reply{lost, invalid.replayed()}, result{unknown, 2}, result{}},
		{"Leeri 402", check, []reply{noFunds}, result{payonce.ErrRejected, 1}, result{unknown, 1}},
		{"batch 402", checkAll, []reply{noFunds}, result{unknown, 2}, result{}},
		{"batch 400", checkAll, []reply{invalid}, result{unknown, 2}, result{}},
		{"batch 429", checkAll, []reply{coded(429, "RATE_LIMITED")}, result{unknown, 5}, result{}},
		{"batch 401", checkAll, []reply{coded(401, "auth")}, result{payonce.ErrNotExecuted, 1}, result{unknown, 1}},
	} {
		for _, mode := range []string{"generated", "stored", "blind"} {
			bubble(t, tt.name+"/"+mode, func(t *testing.T) {
				tp := &tape{replies: tt.replies}
				cfg, opt, want := configWith(tp), key, tt.alone
				cfg.Retry.MaxAttempts = 5
				switch {
				case mode == "generated":
					opt = nil
				case mode == "stored":
					cfg.KeyStore = payoncetest.NewMemoryStore()
				case tt.blind.attempts > 0:
					want = tt.blind
				}

				err := tt.call(t.Context(), newClient(t, cfg), opt)
				assert.Len(t, tp.sent, want.attempts)
				if want.kind == nil {
					require.NoError(t, err)
					return
				}
				e := requireKind(t, err, want.kind)
				assert.Equal(t, want.attempts, e.Attempts)
				assert.Equal(t, tp.sent[0].Header.Get("Idempotency-Key"), e.Key)
				assert.Equal(t, mode == "blind", strings.Contains(err.Error(), "last 24 h"))
				if status := tt.replies[len(tt.replies)-1].status; status != 0 {
					assert.Equal(t, status, apiError(t, err).StatusCode)
				}
			})
		}
	}
}

func TestOneEffectThroughEachFault(t *testing.T) {
	for _, fault := range []payoncetest.Fault{
		payoncetest.Refused, payoncetest.RequestLost, payoncetest.AnswerLost, payoncetest.CutOff, payoncetest.ErrorBefore,
		payoncetest.ErrorAfter, payoncetest.DeadRequest, payoncetest.RateLimited(time.Second), payoncetest.Slow(40 * time.Second),
		payoncetest.SlowWork(40 * time.Second), payoncetest.Delayed(time.Second),
	} {
		for name, call := range map[string]invocation{"Aeses": withdraw(payout), "Leeri": screen(screening)} {
			bubble(t, name+"/"+fault.String(), func(t *testing.T) {
				sim := payoncetest.NewSimulator()
				sim.Script(fault)
				require.NoError(t, call(t.Context(), newClient(t, sim.Config()), key))
				time.Sleep(time.Minute)
				assert.Len(t, sim.Effects("k"), 1)
			})
		}
	}
}

func TestAGeneratedKeyCanBeFinishedFromItsError(t *testing.T) {
	sim := payoncetest.NewSimulator()
	sim.Script(payoncetest.AnswerLost)
	_, err := newClient(t, sim.Config()).Withdrawals.Create(t.Context(), payout, oneTry)
	e := requireKind(t, err, payonce.ErrOutcomeUnknown)
	assert.ErrorContains(t, err, e.Key)

	w, err := newClient(t, sim.Config()).Withdrawals.Create(t.Context(), payout, payonce.WithKey(e.Key))
	require.NoError(t, err)
	assert.True(t, w.Replayed)
	assert.Equal(t, 1, sim.Withdrawals())
}

func TestBothProvidersConflictsAreOneTypedError(t *testing.T) {
	sim := payoncetest.NewSimulator()
	client := newClient(t, sim.Config())
	for provider, calls := range map[payonce.Provider][2]invocation{
		payonce.Aeses: {withdraw(payout), withdraw(otherPayout())},
		payonce.Leeri: {screen(screening), screen(batch.Items[1])},
	} {
		require.NoError(t, calls[0](t.Context(), client, key))
		err := calls[1](t.Context(), client, key)
		assert.Equal(t, 1, requireKind(t, err, payonce.ErrKeyConflict).Attempts)
		var conflict *payonce.KeyConflictError
		require.ErrorAs(t, err, &conflict)
		assert.Equal(t, payonce.KeyConflictError{Provider: provider, Key: "k"}, *conflict)
	}
	assert.Len(t, sim.Effects("k"), 2)
}

func TestAReplayedRefusalKeepsItsRequestID(t *testing.T) {
	sim := payoncetest.NewSimulator()
	client := newClient(t, sim.Config())
	bad := payoutWith(func(p *payonce.WithdrawalParams) { p.Extra = map[string]any{"asset": nil} })

	err := bad(t.Context(), client)
	first, e := apiError(t, err), requireKind(t, err, payonce.ErrRejected)
	require.Equal(t, 400, first.StatusCode)
	require.NotEmpty(t, first.RequestID)
	assert.False(t, first.Replayed)

	err = bad(t.Context(), client, payonce.WithKey(e.Key))
	_ = requireKind(t, err, payonce.ErrRejected)
	assert.Equal(t, first.RequestID, apiError(t, err).RequestID)
	assert.True(t, apiError(t, err).Replayed)
	assert.ErrorContains(t, err, "replayed")
}

func TestRetryable(t *testing.T) {
	for _, sentinel := range append(classes[:4:4], finer...) {
		want := slices.Contains([]error{payonce.ErrNotExecuted, payonce.ErrOutcomeUnknown, payonce.ErrInFlight, payonce.ErrLeaseLost}, sentinel)
		assert.Equal(t, want, payonce.Retryable(fmt.Errorf("paying: %w", sentinel)), sentinel)
	}
	assert.False(t, payonce.Retryable(nil))
	assert.False(t, payonce.Retryable(io.EOF))
	for status, want := range map[int]bool{503: true, 404: false} {
		client, _ := taped(t, reply{status: status})
		assert.Equal(t, want, payonce.Retryable(do(payonce.Aeses, "GET", "/v1/x", "")(t.Context(), client, oneTry)), "a GET's %d", status)
	}
}

func TestAnAPIErrorHasABoundedHeaderAndBodyThatAreNotStored(t *testing.T) {
	s := newShop(t)
	page := reply{status: 502, body: strings.Repeat("x", 1<<20)}.with("Cf-Ray", "8a1").with("Set-Cookie", "session=1")
	err := withdraw(payout)(t.Context(), s.client(func(cfg *payonce.Config) { cfg.Transport = page }), key, oneTry)
	assert.Equal(t, http.Header{"Cf-Ray": {"8a1"}}, apiError(t, err).Header)
	assert.Equal(t, page.body[:4096], string(apiError(t, err).Body))
	assert.Equal(t, &payonce.APIError{StatusCode: 502}, s.op("k").LastError)
}

func TestWaits(t *testing.T) {
	unavailable := reply{status: 503}

	bubble(t, "grow from 10 ms to at most 2 s, for 90 s", func(t *testing.T) {
		client, tp := taped(t, unavailable)
		start := time.Now()
		_ = requireKind(t, withdraw(payout)(t.Context(), client), payonce.ErrOutcomeUnknown)
		assert.InDelta(t, 89, time.Since(start).Seconds(), 1)
		assert.InDelta(t, 0.010, tp.sent[1].at.Sub(start).Seconds(), 0.0051)
		for i := 12; i < len(tp.sent); i++ {
			assert.InDelta(t, 1.5, tp.sent[i].at.Sub(tp.sent[i-1].at).Seconds(), 0.5)
		}
	})
	bubble(t, "obey Retry-After", func(t *testing.T) {
		date := time.Now().Add(20 * time.Second).UTC().Format(http.TimeFormat)
		client, tp := taped(t, reply{status: 429}.with("Retry-After", "7"), unavailable.with("Retry-After", date), created)
		require.NoError(t, withdraw(payout)(t.Context(), client))
		start := tp.sent[0].at
		assert.WithinRange(t, tp.sent[1].at, start.Add(7*time.Second), start.Add(8400*time.Millisecond))
		assert.WithinRange(t, tp.sent[2].at, start.Add(20*time.Second), start.Add(22600*time.Millisecond))
	})
	bubble(t, "are not begun if Retry-After is past the deadline", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		start := time.Now()
		for _, seconds := range []string{"6", "9999999999"} {
			client, tp := taped(t, unavailable.with("Retry-After", seconds))
			_ = requireKind(t, withdraw(payout)(ctx, client), payonce.ErrOutcomeUnknown)
			assert.Len(t, tp.sent, 1)
		}
		assert.Zero(t, time.Since(start))
	})
	bubble(t, "end with the context", func(t *testing.T) {
		client, _ := taped(t, unavailable.with("Retry-After", "10"))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		err := withdraw(payout)(ctx, client, key)
		assert.Equal(t, time.Second, time.Since(start))
		assert.Equal(t, "k", requireKind(t, err, payonce.ErrOutcomeUnknown).Key)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, 503, apiError(t, err).StatusCode)
	})
	bubble(t, "end with the context's deadline", func(t *testing.T) {
		client, _ := taped(t, unavailable)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		assert.ErrorIs(t, withdraw(payout)(ctx, client), context.DeadlineExceeded)
	})
	bubble(t, "never pass the key's 23 hours", func(t *testing.T) {
		client, tp := taped(t, unavailable)
		err := withdraw(payout)(t.Context(), client, payonce.WithRetry(payonce.RetryPolicy{MaxElapsed: 1<<63 - 1, InitialDelay: time.Minute}))
		_ = requireKind(t, err, payonce.ErrKeyExpired)
		assert.InDelta(t, 22.95, tp.sent[len(tp.sent)-1].at.Sub(tp.sent[0].at).Hours(), 0.05)
	})
}

func TestAnEndedContextSendsNothing(t *testing.T) {
	client, tp := taped(t, created)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := withdraw(payout)(ctx, client)
	_ = requireKind(t, err, payonce.ErrNotExecuted)
	assert.ErrorIs(t, err, context.Canceled)
	_ = requireKind(t, withdraw(payout)(ctx, client, key), payonce.ErrOutcomeUnknown)
	assert.Empty(t, tp.sent)
}

// An errgroup cancels its context with a sibling's error, which net/http returns.
func TestASiblingsErrorDoesNotLendItsClass(t *testing.T) {
	rejecting, _ := taped(t, coded(402, "insufficient_funds"))
	sibling := withdraw(payout)(t.Context(), rejecting)
	_ = requireKind(t, sibling, payonce.ErrRejected)

	ctx, cancel := context.WithCancelCause(t.Context())
	client := newClient(t, configWith(transportFunc(func(req *http.Request) (*http.Response, error) {
		cancel(sibling)
		return nil, context.Cause(req.Context())
	})))
	err := withdraw(payout)(ctx, client)
	_ = requireKind(t, err, payonce.ErrOutcomeUnknown)
	assert.ErrorIs(t, err, context.Canceled)

	shopTest(t, "through the store", func(t *testing.T, s *shop) {
		s.store.hook = func(context.Context, string, payonce.Record, func() error) error { return sibling }
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrOutcomeUnknown)
	})
}

func TestBrokenTransportsDoNotPanic(t *testing.T) {
	for name, resp := range map[string]*http.Response{
		"no answer":  nil,
		"no fields":  {StatusCode: 201},
		"short body": {StatusCode: 201, ContentLength: 99, Body: io.NopCloser(strings.NewReader(created.body))},
	} {
		client := newClient(t, configWith(transportFunc(func(*http.Request) (*http.Response, error) { return resp, nil })))
		assert.ErrorIs(t, withdraw(payout)(t.Context(), client, oneTry), payonce.ErrOutcomeUnknown, name)
	}
}

func TestATransportMayLengthenAnAnswer(t *testing.T) {
	for _, length := range []int{1, len(created.body) - 1, len(created.body)} {
		client := newClient(t, configWith(transportFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := created.RoundTrip(req)
			resp.ContentLength = int64(length) // as before it was decompressed
			return resp, err
		})))
		w, err := client.Withdrawals.Create(t.Context(), payout, oneTry)
		require.NoError(t, err)
		assert.Equal(t, created.body, string(w.Raw))
	}
}

func TestDoFindsAnIDWhereATypedCallDoes(t *testing.T) {
	client := newClient(t, configWith(reply{status: 201, body: `{"Id":"wd_1"}`}))
	assert.NoError(t, withdraw(payout)(t.Context(), client, oneTry))
	_, err := client.Do(t.Context(), payonce.Request{Provider: payonce.Aeses, Method: "POST", Path: "/v1/withdrawals", Body: []byte("{}")}, oneTry)
	assert.NoError(t, err)
}

func TestAnOutageSeesLittleExtraLoadAndEveryCallFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 1000
		sim, start := payoncetest.NewSimulator(), time.Now()
		var requests, atOnce atomic.Int64
		client := newClient(t, configWith(transportFunc(func(req *http.Request) (*http.Response, error) {
			requests.Add(1)
			if time.Since(start) == 0 {
				atOnce.Add(1)
			}
			time.Sleep(20 * time.Millisecond)
			if time.Since(start) < 20*time.Second && req.URL.Path == "/v1/withdrawals" {
				return reply{status: 503}.RoundTrip(req)
			}
			return sim.RoundTrip(req)
		})))

		var wg sync.WaitGroup
		for range calls {
			wg.Go(func() { assert.NoError(t, withdraw(payout)(t.Context(), client)) })
		}
		time.Sleep(5 * time.Second)
		assert.EqualValues(t, calls, atOnce.Load(), "first attempts are not held")

		sim.ScriptPath("/v1/checks", payoncetest.AnswerLost)
		require.NoError(t, screen(screening)(t.Context(), client))
		assert.Less(t, time.Since(start), 5100*time.Millisecond, "the other provider is not held")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, withdraw(payout)(ctx, client), context.DeadlineExceeded, "a held retry ends with its context")

		wg.Wait()
		assert.Equal(t, calls, sim.Withdrawals())
		assert.Less(t, time.Since(start), 22*time.Second)
		assert.Less(t, requests.Load(), int64(2.25*calls))
	})
}

func TestInFlightPollsAreNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, tp := taped(t, coded(409, "IDEMPOTENCY_REQUEST_IN_FLIGHT"))
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() {
				_ = screen(screening)(t.Context(), client, payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 3, MaxElapsed: time.Second}))
			})
		}
		wg.Wait()
		assert.Len(t, tp.sent, 600)
	})
}
