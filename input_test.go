package payonce_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestInvisibleCharacters(t *testing.T) {
	for _, c := range []string{"\u200b", "\u200e", "\u202c", "\u2060", "\u00ad", "\u00a0", "\ufe0f", "\u3164", "\x00"} {
		client, tp := taped(t, created)
		pasted := payonce.WithdrawalParams{Asset: c + "USDT", Chain: "ethereum " + c, Amount: payonce.Amount(c + "125.50 "), Address: "0xabc" + c}
		require.NoError(t, withdraw(payout)(t.Context(), client))
		require.NoError(t, withdraw(pasted)(t.Context(), client), "%+q", c)
		require.NoError(t, screen(screening)(t.Context(), client))
		require.NoError(t, screen(payonce.CheckParams{Subject: "address", Asset: "BTC", Address: "1abc" + c})(t.Context(), client))
		assert.Equal(t, tp.sent[0].body, tp.sent[1].body)
		assert.Equal(t, tp.sent[2].body, tp.sent[3].body)

		for field, call := range map[string]invocation{
			"Asset":   payoutWith(func(p *payonce.WithdrawalParams) { p.Asset = "US" + c + "DT" }),
			"Chain":   payoutWith(func(p *payonce.WithdrawalParams) { p.Chain = "eth" + c + "ereum" }),
			"Address": screen(payonce.CheckParams{Subject: "address", Asset: "BTC", Address: "1a" + c + "bc"}),
		} {
			err := call(t.Context(), client)
			_ = requireKind(t, err, payonce.ErrInvalidRequest)
			assert.Regexp(t, field+`.*invisible character U\+[0-9A-F]{4}`, err.Error())
		}
		assert.Len(t, tp.sent, 4)
	}
}

// An earlier release sent such a character, and a retry may span the upgrade.
func TestARecordThatHoldsAnInvisibleCharacterIsStillRepeated(t *testing.T) {
	s := newShop(t)
	const stored = "{\"asset\":\"USDT\",\"chain\":\"ethereum\",\"amount\":\"125.50\",\"address\":\"0xabc\u200b\"}"
	s.sim.Script(payoncetest.AnswerLost)
	require.Error(t, do(payonce.Aeses, "POST", "/v1/withdrawals", stored)(t.Context(), s.Client, key, oneTry))
	require.NoError(t, payoutWith(func(p *payonce.WithdrawalParams) { p.Address += "\u200b" })(t.Context(), s.Client, key))
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestAnAmountOfTheSameValueIsTheSameRequest(t *testing.T) {
	s := newShop(t)
	s.leaveOpen("k", payoncetest.AnswerLost)
	for _, stage := range []string{"open", "succeeded", "pruned"} {
		for _, amount := range []payonce.Amount{"125.500000", "125.5", "0125.50"} {
			require.NoError(t, payoutWith(func(p *payonce.WithdrawalParams) { p.Amount = amount })(t.Context(), s.Client, key), stage)
		}
		for _, amount := range []payonce.Amount{"1255", "125.05", "1250.5", "125.500001"} {
			_ = requireKind(t, payoutWith(func(p *payonce.WithdrawalParams) { p.Amount = amount })(t.Context(), s.Client, key), payonce.ErrKeyConflict)
		}
		if stage == "succeeded" {
			_, err := s.Operations.Prune(t.Context(), 0)
			require.NoError(t, err)
		}
	}
	require.Len(t, s.sim.Effects("k"), 1)
	assert.Contains(t, string(s.sim.Effects("k")[0].Body), `"125.50"`)
}

func TestAnAnswerMayStartWithAByteOrderMark(t *testing.T) {
	client, _ := taped(t, reply{status: 201, body: "\ufeff" + created.body}.replayed())
	w, err := client.Withdrawals.Create(t.Context(), payout, key)
	require.NoError(t, err)
	assert.Equal(t, "wd_1", w.ID)
	assert.NoError(t, w.Decode(new(map[string]any)))
}

func TestAnErrorGivesAGatewaysReason(t *testing.T) {
	client, _ := taped(t, reply{status: 403, body: `{"error":"source IP is not on the allow list"}`})
	assert.ErrorContains(t, withdraw(payout)(t.Context(), client, oneTry), "source IP is not on the allow list")
}

func TestAnErrorKeepsTheTextOfAContextsCause(t *testing.T) {
	for name, fault := range map[string]payoncetest.Fault{"in an attempt": payoncetest.Slow(time.Minute), "in a wait": payoncetest.RateLimited(time.Minute)} {
		shopTest(t, name, func(t *testing.T, s *shop) {
			s.sim.Script(fault)
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(time.Second, func() { cancel(errors.New("shutting down for a deploy")) })
			for range 2 { // the second ends in the store
				err := withdraw(payout)(ctx, s.Client, key)
				assert.ErrorIs(t, err, context.Canceled)
				assert.ErrorContains(t, err, "shutting down for a deploy")
			}
		})
	}
}

func TestABaseURLMayEndInV1(t *testing.T) {
	for base, want := range map[string]string{"/v1": "/v1/withdrawals", "/v1/": "/v1/withdrawals", "/pay/v1": "/pay/v1/withdrawals", "/apiv1": "/apiv1/v1/withdrawals"} {
		tp := &tape{replies: []reply{created}}
		cfg := configWith(tp)
		cfg.Aeses.BaseURL += base
		require.NoError(t, withdraw(payout)(t.Context(), newClient(t, cfg)))
		assert.Equal(t, want, tp.sent[0].URL.Path)
	}
}

// New contacts nobody, so no host here is reached.
func TestNewRefusesToSendALiveKeyInTheClear(t *testing.T) {
	for _, tt := range []struct {
		key, url  string
		transport http.RoundTripper
		allowed   bool
	}{
		{"sk_live_1", "http://gateway.invalid", nil, false},
		{"unmarked", "HTTP://localhost.gateway.invalid", nil, false},
		{"sk_live_1", "http://127.0.0.1:1", nil, true},
		{"sk_live_1", "http://[::1]:1", nil, true},
		{"sk_live_1", "http://localhost:1", nil, true},
		{"sk_test_1", "http://gateway.invalid", nil, true},
		{"sk_live_1", "http://gateway.invalid", created, true},
	} {
		_, err := payonce.New(payonce.Config{Aeses: payonce.Account{APIKey: tt.key, BaseURL: tt.url}, Transport: tt.transport})
		if tt.allowed {
			assert.NoError(t, err, tt.url)
		} else {
			assert.ErrorContains(t, err, "Aeses.BaseURL", tt.url)
		}
	}
}

func TestHTTPSToAPlainPortStopsAtOnce(t *testing.T) {
	srv := serve(t, nil)
	err := withdraw(payout)(t.Context(), newClient(t, payoncetest.Config("https://"+srv.Listener.Addr().String())), threeTries)
	assert.Equal(t, 1, requireKind(t, err, payonce.ErrNotExecuted).Attempts)
}

// overHTTP2 returns a configuration whose default transport trusts a new HTTP/2 server.
func overHTTP2(t *testing.T, srv *httptest.Server) payonce.Config {
	srv.EnableHTTP2 = true
	srv.StartTLS()
	t.Cleanup(srv.Close)
	transport := payonce.NewTransport()
	transport.TLSClientConfig = srv.Client().Transport.(*http.Transport).TLSClientConfig
	t.Cleanup(transport.CloseIdleConnections)
	cfg := payoncetest.Config(srv.URL)
	cfg.Transport = transport
	return cfg
}

func TestAGetOverHTTP2AnnouncesNoBody(t *testing.T) {
	client := newClient(t, overHTTP2(t, httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, 2, r.ProtoMajor)
		assert.Zero(t, r.ContentLength)
	}))))
	for range 2 {
		require.NoError(t, do(payonce.Aeses, "GET", "/v1/balance", "")(t.Context(), client))
	}
}

func TestLeeriMayTakeLongerThanItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.sim.Break("/v1/checks", payoncetest.SlowWork(45*time.Second))
		check, err := s.Checks.Create(t.Context(), screening, key)
		require.NoError(t, err)
		assert.Equal(t, 1, check.Attempts)
	})
}

func TestAKeyWithAnInvisibleEndDoesNotPayAgain(t *testing.T) {
	for _, messy := range []string{"\ufefforder-1", "order-1\u200b", "order-1 "} {
		bubble(t, fmt.Sprintf("%+q", messy), func(t *testing.T) {
			s := newShop(t)
			_, _ = s.pay(payonce.WithKey(messy))
			_, _ = s.pay(payonce.WithKey("order-1"))
			assert.Equal(t, 1, s.sim.Withdrawals())
		})
	}
}

func TestADecisionOnAPastedNameIsRefusedAndNotLost(t *testing.T) {
	desk := newShop(t).desk()
	assert.ErrorContains(t, desk.Adopt(t.Context(), must(payout.Request()), payonce.Ran("wd_1"), payonce.WithKey("k\u200b")), "invisible")
	assert.ErrorContains(t, desk.HoldGroup(t.Context(), "order-1 ", onCall), "space")
}
