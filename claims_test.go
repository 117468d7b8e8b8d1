package payonce_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestAGatewaysRefusalNeverFreesAKey(t *testing.T) {
	for _, status := range []int{400, 402, 403, 404, 410, 413, 422, 444, 451, 499} {
		shopTest(t, fmt.Sprint(status, " once"), func(t *testing.T, s *shop) {
			s.sim.Script(payoncetest.Replaced(status))
			require.NoError(t, errOf(s.pay(key)))
			assert.Equal(t, 1, s.sim.Withdrawals())
		})
		shopTest(t, fmt.Sprint(status, " always"), func(t *testing.T, s *shop) {
			s.sim.Break("/v1/withdrawals", payoncetest.Replaced(status))
			_ = requireKind(t, errOf(s.pay(key)), payonce.ErrOutcomeUnknown)
			s.sim.Break("/v1/withdrawals", payoncetest.None)
			time.Sleep(25 * time.Hour)
			_ = requireKind(t, errOf(s.pay(key)), payonce.ErrKeyExpired)
			assert.Equal(t, 1, s.sim.Withdrawals())
		})
	}
}

func TestARefusalIsWeighedAsOfWhenItWasGiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		stalling := s.client(func(cfg *payonce.Config) {
			cfg.Transport = coded(400, "VALIDATION_ERROR")
			cfg.Hook = func(ctx context.Context, e payonce.Event) context.Context {
				if e.Kind == payonce.EventAttempt {
					time.Sleep(11 * time.Minute)
				}
				return ctx
			}
		})
		refused := make(chan error)
		go func() { refused <- screen(screening)(t.Context(), stalling, key) }()
		time.Sleep(time.Second)

		s.sim.Script(payoncetest.AnswerLost)
		require.Error(t, screen(screening)(t.Context(), s.Client, key, oneTry))
		require.Len(t, s.sim.Effects("k"), 1)
		_ = requireKind(t, <-refused, payonce.ErrOutcomeUnknown)
	})
}

func TestA2xxWithAnErrorIsNoSuccess(t *testing.T) {
	for body, success := range map[string]bool{
		`{"id":"err_7","error":{"code":"upstream_down"}}`: false,
		`{"id":"err_7","error":{}}`:                       false,
		`{"id":"err_7","\u0065rror":"upstream down"}`:     false,
		`{"id":"wd_1","error":null}`:                      true,
		`{"id":"wd_1","memo":{"error":{"code":"x"}}}`:     true,
	} {
		shopTest(t, body, func(t *testing.T, s *shop) {
			client := s.client(func(cfg *payonce.Config) { cfg.Transport = reply{status: 200, body: body} })
			require.NoError(t, do(payonce.Aeses, "GET", "/v1/withdrawals/1", "")(t.Context(), client), "a GET may read a failed resource")
			if err := withdraw(payout)(t.Context(), client, key); success {
				require.NoError(t, err)
			} else {
				_ = requireKind(t, err, payonce.ErrOutcomeUnknown)
				assert.Equal(t, payonce.StateOpen, s.op("k").State)
			}
		})
	}
}

func TestABatchFailsClosed(t *testing.T) {
	const item = `{"check_id":"chk_1","status":"clear"}`
	blank := make([]payonce.CheckItem, 2)
	for _, body := range []string{`{"message":"maintenance"}`, `{"items":[` + item + `]}`, `{"items":[` + strings.Repeat(item+",", 2) + item + `]}`, `[]`} {
		shopTest(t, body, func(t *testing.T, s *shop) {
			client := s.client(func(cfg *payonce.Config) { cfg.Transport = reply{status: 200, body: body} })
			for range 2 { // from the provider, then from the store
				got, err := client.Checks.CreateBatch(t.Context(), batch, key)
				require.NoError(t, err)
				assert.Equal(t, blank, got.Items)
				assert.Equal(t, body, string(got.Raw))
			}
		})
	}
	shopTest(t, "after Prune", func(t *testing.T, s *shop) {
		require.NoError(t, screenAll(batch)(t.Context(), s.Client, key))
		_, err := s.Operations.Prune(t.Context(), 0)
		require.NoError(t, err)
		got, err := s.Checks.CreateBatch(t.Context(), batch, key)
		require.NoError(t, err)
		assert.Equal(t, blank, got.Items)

		var decoded payonce.CheckBatch
		require.NoError(t, s.op("k").Response.Decode(&decoded))
		assert.Equal(t, blank, decoded.Items)
	})
	for _, status := range []int{400, 429} {
		shopTest(t, fmt.Sprint("one item, then ", status), func(t *testing.T, s *shop) {
			s.sim.SetCheckCredits(1)
			client := s.client(func(cfg *payonce.Config) {
				cfg.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
					_, _ = s.sim.RoundTrip(req)
					return coded(status, "ITEM_FAILED").RoundTrip(req)
				})
			})
			_ = requireKind(t, screenAll(batch)(t.Context(), client, key), payonce.ErrOutcomeUnknown)
			assert.Len(t, s.sim.Effects("k"), 1)
		})
	}
}

func TestOneKeyOnTwoIDsOfARouteIsAConflict(t *testing.T) {
	for name, fault := range map[string]payoncetest.Fault{"done": payoncetest.None, "unknown": payoncetest.AnswerLost} {
		shopTest(t, name, func(t *testing.T, s *shop) {
			s.sim.ScopeKeysByRoute()
			for range 2 {
				require.NoError(t, errOf(s.Webhooks.Create(t.Context(), payonce.WebhookParams{URL: "https://shop.example"})))
			}
			s.sim.Script(fault)
			_, _ = s.Webhooks.Delete(t.Context(), "wh_1", key, oneTry)
			requests := s.sim.Requests()

			for range 2 {
				_ = requireKind(t, errOf(s.Webhooks.Delete(t.Context(), "wh_2", key)), payonce.ErrKeyConflict)
			}
			assert.Equal(t, requests, s.sim.Requests())
			require.NoError(t, errOf(s.Webhooks.Delete(t.Context(), "wh_1", key)))
			require.NoError(t, errOf(s.Webhooks.Rotate(t.Context(), "wh_2", key)), "another route")
		})
	}
}

func TestDoRefusesALeeriRouteThatMayIgnoreKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, tp := taped(t, lost, created)
		err := do(payonce.Leeri, "POST", "/v1/other", "{}")(t.Context(), client, key)
		_ = requireKind(t, err, payonce.ErrInvalidRequest)
		assert.ErrorContains(t, err, "HonoursKeys")
		assert.Empty(t, tp.sent)
	})
}

// Each bubble starts at the same instant, so one that sleeps longer has a faster clock.
func TestAFirstSendInTheFutureStaysInReview(t *testing.T) {
	store, tp := payoncetest.NewMemoryStore(), &tape{replies: []reply{lost, created}}
	for _, step := range []struct {
		clock time.Duration
		want  error
	}{{3 * time.Hour, payonce.ErrOutcomeUnknown}, {10 * time.Minute, payonce.ErrNeedsReview}, {25 * time.Hour, payonce.ErrNeedsReview}} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(step.clock)
			cfg := configWith(tp)
			cfg.KeyStore = store
			_ = requireKind(t, withdraw(payout)(t.Context(), newClient(t, cfg), key, oneTry), step.want)
		})
	}
	assert.Len(t, tp.sent, 1)
}
