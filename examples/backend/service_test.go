package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

const (
	withdrawals = "/v1/withdrawals"
	address     = "0xabc"
	interval    = time.Minute
)

func orderJSON(id string) string {
	return fmt.Sprintf(`{"id":%q,"asset":"USDT","chain":"ethereum","amount":"12.50","address":%q}`, id, address)
}

func notRun(askedAt time.Time) string {
	return fmt.Sprintf(`{"outcome":"not_run","asked_at":%q}`, askedAt.Format(time.RFC3339Nano))
}

// reply is an order or an error, as a customer sees it.
type reply struct {
	order
	Error  string `json:"error"`
	status int
}

// shop is the service on a real SQLite file and a simulator in memory.
type shop struct {
	*testing.T
	*service
	sim *payoncetest.Simulator
}

// withShop runs test in virtual time.
func withShop(t *testing.T, test func(shop)) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		orders, err := openOrderBook(t.Context(), filepath.Join(t.TempDir(), "orders.db"), simulator)
		require.NoError(t, err)
		defer func() { assert.NoError(t, orders.db.Close()) }()
		c := config{sdk: sim.Config(), cleared: []string{"clear", "low_risk"}, interval: interval}
		s, err := newService(t.Context(), c, orders, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		test(shop{t, s, sim})
	})
}

func (s shop) request(method, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.routes().ServeHTTP(w, httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(body)))
	return w
}

func (s shop) call(method, path, body string) reply {
	w := s.request(method, path, body)
	r := reply{status: w.Code}
	assert.NoError(s, json.Unmarshal(w.Body.Bytes(), &r))
	return r
}

func (s shop) post() reply              { return s.call("POST", "/orders", orderJSON("o")) }
func (s shop) get() reply               { return s.call("GET", "/orders/o", "") }
func (s shop) postRetry() reply         { return s.call("POST", "/orders/o/retry", "") }
func (s shop) decide(body string) reply { return s.call("POST", "/orders/o/resolve", body) }

func (s shop) expect(r reply, status int, st state, withdrawals int) {
	s.Helper()
	assert.Equal(s, status, r.status, "%+v", r)
	assert.Equal(s, st, r.State, "%+v", r)
	assert.Equal(s, withdrawals, s.sim.Withdrawals(), "withdrawals at the simulator")
}

// pass lets an interval go by and makes one background pass.
func (s shop) pass() reply {
	time.Sleep(interval)
	require.NoError(s, s.finishOnce(s.Context()))
	return s.get()
}

func (s shop) reviewList() (orders []order) {
	require.NoError(s, json.Unmarshal(s.request("GET", "/review", "").Body.Bytes(), &orders))
	return orders
}

// save stores the order without working on it.
func (s shop) save() order {
	o, err := s.orders.add(s.Context(), details{"o", "USDT", "ethereum", "12.50", address})
	require.NoError(s, err)
	return o
}

// saveScreened stores the order and screens it, without paying it.
func (s shop) saveScreened() order {
	o := s.save()
	o, err := s.orders.update(s.Context(), o, s.screen(s.Context(), o))
	require.NoError(s, err)
	return o
}

// breakPayouts lets the check through and gives every later request the fault.
func (s shop) breakPayouts(fault payoncetest.Fault) {
	s.sim.ScriptPath("/v1/checks", payoncetest.None)
	s.sim.RandomFaults(1, 1, fault)
}

func TestEachOutcome(t *testing.T) {
	tests := []struct {
		name    string
		arrange func(shop, order)
		status  int
		state   state
		note    string
		effects int
		// After the faults end and the background has had a pass.
		finalState   state
		finalEffects int
	}{
		{"success", func(shop, order) {}, 200, paid, "", 1, paid, 1},
		{"second cleared status", func(s shop, _ order) { s.sim.SetCheckStatus(address, "low_risk") }, 200, paid, "", 1, paid, 1},
		{"replayed success", func(s shop, _ order) { s.sim.ScriptPath(withdrawals, payoncetest.AnswerLost) }, 200, paid, "", 1, paid, 1},
		{"not executed", func(s shop, _ order) { s.breakPayouts(payoncetest.Refused) }, 202, paying, "not executed", 0, paid, 1},
		{"outcome unknown", func(s shop, _ order) { s.breakPayouts(payoncetest.AnswerLost) }, 202, paying, "outcome unknown", 1, paid, 1},
		{"rejected", func(s shop, _ order) { s.sim.SetBalance("1") }, 422, rejected, "insufficient_funds", 0, rejected, 0},
		{"needs review", func(s shop, _ order) { s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorAfter) }, 202, review, "needs review", 1, review, 1},
		{"key conflict", func(s shop, o order) {
			other, err := payonce.New(s.sim.Config())
			require.NoError(s, err)
			o.Amount = "99"
			_, err = other.Withdrawals.Create(s.Context(), o.withdrawal(), payonce.WithKey(o.PayoutKey))
			require.NoError(s, err)
		}, 202, review, "key conflict", 1, review, 1},
		{"invalid request", func(s shop, _ order) {
			_, err := s.orders.db.Exec(`UPDATE orders SET payout_key = ''`)
			require.NoError(s, err)
		}, 202, review, "invalid request", 0, review, 0},
		{"key closed", func(s shop, o order) {
			s.sim.Script(payoncetest.Refused)
			_, err := s.client.Withdrawals.Create(s.Context(), o.withdrawal(),
				payonce.WithKey(o.PayoutKey), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1}))
			var failure *payonce.Error
			require.ErrorAs(s, err, &failure)
			require.NoError(s, s.client.Operations.Resolve(s.Context(), failure.RecordID, payonce.NotRun(time.Now())))
		}, 422, rejected, "closed", 0, rejected, 0},
		{"check unknown", func(s shop, _ order) { s.sim.RandomFaults(1, 1, payoncetest.AnswerLost) }, 202, screening, "outcome unknown", 0, paid, 1},
		{"check rejected", func(s shop, _ order) { s.sim.SetCheckCredits(0) }, 202, review, "INSUFFICIENT_CREDITS", 0, review, 0},
		{"not cleared", func(s shop, _ order) { s.sim.SetCheckStatus(address, "flagged") }, 202, review, "flagged", 0, review, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			withShop(t, func(s shop) {
				tt.arrange(s, s.save())

				first := s.post()
				s.expect(first, tt.status, tt.state, tt.effects)
				assert.Contains(s, first.Note, tt.note)
				s.expect(s.post(), tt.status, tt.state, tt.effects)

				s.sim.RandomFaults(1, 0)
				last := s.pass()
				s.expect(last, 200, tt.finalState, tt.finalEffects)
				assert.Equal(s, first.PayoutKey, last.PayoutKey)
				assert.Equal(s, first.CheckKey, last.CheckKey)
				if last.State == paid {
					assert.Equal(s, s.sim.Effects(last.PayoutKey)[0].ID, last.WithdrawalID)
				}
				if last.State != rejected {
					again := s.postRetry()
					s.expect(again, last.State.status(), last.State, tt.finalEffects)
					assert.Equal(s, last.order, again.order)
				}
			})
		})
	}
}

func TestAnOrderUnknownForADayGoesToReview(t *testing.T) {
	withShop(t, func(s shop) {
		s.breakPayouts(payoncetest.AnswerLost)
		s.post()
		time.Sleep(25 * time.Hour)
		s.sim.RandomFaults(1, 0)
		last := s.pass()
		s.expect(last, 200, review, 1)
		assert.Contains(s, last.Note, "key expired")
	})
}

func TestAnOldCheckStartsNoPayout(t *testing.T) {
	refused := func(s shop) {
		s.breakPayouts(payoncetest.Refused)
		s.expect(s.post(), 202, paying, 0)
		s.sim.RandomFaults(1, 0)
	}
	tests := []struct {
		name    string
		arrange func(shop)
		age     time.Duration
		state   state
		effects int
	}{
		{"in time", refused, maxCheckAge - time.Hour, paid, 1},
		{"too old", refused, maxCheckAge, review, 0},
		{"crash after the check", func(s shop) { s.screen(s.Context(), s.save()) }, maxCheckAge, review, 0},
		{"crash after the payout", func(s shop) { s.pay(s.Context(), s.saveScreened()) }, maxCheckAge, paid, 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			withShop(t, func(s shop) {
				tt.arrange(s)
				time.Sleep(tt.age)

				last := s.pass()

				s.expect(last, 200, tt.state, tt.effects)
				if tt.state == paid {
					assert.Equal(s, "wd_1", last.WithdrawalID)
				} else {
					assert.Contains(s, last.Note, "too old")
				}
			})
		})
	}
}

// slowStore takes a minute to insert a record.
type slowStore struct{ payonce.KeyStore }

func (s slowStore) Insert(ctx context.Context, r payonce.Record) (bool, error) {
	time.Sleep(time.Minute)
	return s.KeyStore.Insert(context.WithoutCancel(ctx), r)
}

func TestASlowWorkerDoesNotPayACancelledOrder(t *testing.T) {
	withShop(t, func(s shop) {
		s.saveScreened()
		cfg := s.sim.Config()
		cfg.KeyStore = slowStore{payoncetest.NewMemoryStore()}
		client, err := payonce.New(cfg)
		require.NoError(s, err)
		s.client = client

		time.Sleep(maxCheckAge - time.Second)
		var worker sync.WaitGroup
		worker.Go(func() { assert.NoError(s, s.finishOnce(s.Context())) })
		time.Sleep(2 * time.Second)
		s.expect(s.post(), 202, review, 0)
		s.expect(s.decide(`{"outcome":"cancel"}`), 422, cancelled, 0)
		worker.Wait()

		s.expect(s.get(), 200, cancelled, 0)
	})
}

func TestAnOrderWithAnOldCheckIsPaidOnANewOne(t *testing.T) {
	withShop(t, func(s shop) {
		s.breakPayouts(payoncetest.Refused)
		s.post()
		s.sim.RandomFaults(1, 0)
		time.Sleep(maxCheckAge)
		s.expect(s.pass(), 200, review, 0)

		s.expect(s.decide(notRun(time.Now())), 422, rejected, 0)
		s.expect(s.postRetry(), 200, paid, 1)
	})
}

func TestASuccessOverridesARivalsState(t *testing.T) {
	for _, st := range []state{review, screening, rejected, cancelled} {
		withShop(t, func(s shop) {
			o := s.saveScreened()
			rival := o.unscreened()
			rival.State = st
			_, err := s.orders.update(s.Context(), o, rival)
			require.NoError(s, err)

			_, err = s.advance(s.Context(), o)
			require.NoError(s, err)

			s.expect(s.get(), 200, paid, 1)
			assert.Equal(s, "wd_1", s.get().WithdrawalID)
		})
	}
}

func TestPendingIsScreenedAgainUnderANewKey(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetCheckStatus(address, "pending")
		for range 5 {
			s.expect(s.post(), 202, screening, 0)
		}
		assert.Len(s, s.sim.AllEffects(), 1, "duplicates do not hurry the next check")
		savedKey := s.get().CheckKey
		assert.Empty(s, s.sim.Effects(savedKey))

		s.sim.SetCheckStatus(address, "clear")
		s.expect(s.pass(), 200, paid, 1)
		assert.Len(s, s.sim.Effects(savedKey), 1)
	})
}

func TestAlwaysPendingGoesToReview(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetCheckStatus(address, "pending")
		first := s.post()
		s.expect(s.pass(), 200, screening, 0)
		s.expect(s.pass(), 200, review, 0)
		s.pass()
		assert.Len(s, s.sim.AllEffects(), maxPendingChecks)

		s.expect(s.decide(`{"outcome":"ran","withdrawal_id":"wd_9"}`), 409, "", 0)
		s.expect(s.decide(notRun(time.Now())), 409, "", 0)
		s.expect(s.decide(`{"outcome":"screen_again"}`), 202, screening, 0)
		s.sim.SetCheckStatus(address, "clear")
		s.expect(s.pass(), 200, paid, 1)
		s.expect(s.decide(`{"outcome":"screen_again"}`), 200, paid, 1)
		s.expect(s.decide(`{"outcome":"cancel"}`), 409, "", 1)
		assert.Len(s, s.sim.Effects(first.PayoutKey), 1)
	})
}

func TestTopUp(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("1")
		first := s.post()
		s.expect(s.postRetry(), 422, rejected, 0)
		s.sim.SetBalance("1000")
		s.expect(s.post(), 422, rejected, 0)

		var rivals sync.WaitGroup
		for range 10 {
			rivals.Go(func() { assert.Equal(s, 200, s.postRetry().status) })
		}
		rivals.Wait()

		last := s.get()
		s.expect(last, 200, paid, 1)
		assert.Equal(s, last, s.postRetry())
		assert.Empty(s, s.sim.Effects(first.PayoutKey))
		assert.Len(s, s.sim.Effects(last.PayoutKey), 1)
	})
}

func TestARivalWhoReadTheRejectionEarlierMintsNoSecondKey(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("1")
		stale := s.post().order
		s.sim.SetBalance("1000")
		winner := s.postRetry()

		o, err := s.retry(s.Context(), stale)
		require.NoError(s, err)
		o, err = s.advance(s.Context(), o)
		require.NoError(s, err)

		assert.Equal(s, winner.PayoutKey, o.PayoutKey)
		s.expect(s.get(), 200, paid, 1)
	})
}

func TestALateRejectionOfAnOldKeyDoesNotRejectTheNewOne(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("1")
		stale := s.post().order
		stale.State = paying
		s.sim.SetBalance("1000")
		s.breakPayouts(payoncetest.AnswerLost)
		s.expect(s.postRetry(), 202, paying, 1)

		_, err := s.advance(s.Context(), stale)
		require.NoError(s, err)

		s.expect(s.get(), 200, paying, 1)
	})
}

func TestRetryScreensAgain(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("1")
		s.post()
		s.sim.SetBalance("1000")
		s.sim.SetCheckStatus(address, "flagged")
		s.expect(s.postRetry(), 202, review, 0)

		for range 2 {
			before := len(s.sim.AllEffects())
			s.expect(s.decide(`{"outcome":"screen_again"}`), 202, review, 0)
			assert.Len(s, s.sim.AllEffects(), before+1)
		}
		for range 2 {
			s.expect(s.decide(`{"outcome":"cancel"}`), 422, cancelled, 0)
		}
		s.expect(s.postRetry(), 422, cancelled, 0)
		s.expect(s.post(), 422, cancelled, 0)
	})
}

func TestResolveAsRan(t *testing.T) {
	withShop(t, func(s shop) {
		assert.JSONEq(s, `[]`, s.request("GET", "/review", "").Body.String())
		s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorAfter)
		o := s.post().order
		s.call("POST", "/orders", orderJSON("fine"))
		assert.Equal(s, []order{o}, s.reviewList())

		s.expect(s.decide(`{"outcome":"cancel"}`), 409, "", 2)
		s.expect(s.decide(`{"outcome":"screen_again"}`), 409, "", 2)
		resolved := s.decide(`{"outcome":"ran","withdrawal_id":" wd_1 "}`)
		s.expect(resolved, 200, paid, 2)
		assert.Equal(s, "wd_1", resolved.WithdrawalID)
		assert.Empty(s, s.reviewList())
		assert.Equal(s, resolved, s.decide(`{"outcome":"ran","withdrawal_id":"wd_1"}`))
		s.expect(s.decide(`{"outcome":"ran","withdrawal_id":"wd_2"}`), 409, "", 2)
		s.expect(s.decide(notRun(time.Now())), 409, "", 2)

		w, err := s.client.Withdrawals.Create(s.Context(), o.withdrawal(), payonce.WithKey(o.PayoutKey))
		require.NoError(s, err)
		assert.Equal(s, "wd_1", w.ID)
	})
}

func TestResolveAsNotRun(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorBefore)
		o := s.post().order
		s.expect(s.decide(notRun(time.Now())), 409, "", 0)
		time.Sleep(10 * time.Minute)

		answer := notRun(time.Now())
		s.expect(s.decide(answer), 422, rejected, 0)
		s.expect(s.decide(answer), 422, rejected, 0)
		_, err := s.client.Withdrawals.Create(s.Context(), o.withdrawal(), payonce.WithKey(o.PayoutKey))
		assert.ErrorIs(s, err, payonce.ErrKeyClosed)
		s.expect(s.postRetry(), 200, paid, 1)
		s.expect(s.decide(answer), 200, paid, 1)
	})
}

func TestNotRunDoesNotCoverALaterPayout(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorBefore)
		s.post()
		time.Sleep(10 * time.Minute)
		asked := time.Now()
		s.expect(s.decide(notRun(asked)), 422, rejected, 0)
		time.Sleep(time.Hour)
		s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorAfter)
		s.expect(s.postRetry(), 202, review, 1)
		time.Sleep(time.Hour)

		s.expect(s.decide(notRun(asked)), 202, review, 1)
		s.expect(s.decide(notRun(asked.Add(time.Minute))), 409, "", 1)
		s.expect(s.get(), 200, review, 1)
	})
}

func TestResolveCannotContradictTheKeyStore(t *testing.T) {
	withShop(t, func(s shop) {
		s.post()
		_, err := s.orders.db.Exec(`UPDATE orders SET state = 'review'`)
		require.NoError(s, err)

		s.expect(s.decide(notRun(time.Now())), 409, "", 1)
		s.expect(s.get(), 200, review, 1)
	})
}

func TestSameIDWithOtherDetails(t *testing.T) {
	withShop(t, func(s shop) {
		first := s.post()
		for old, other := range map[string]string{"USDT": "USDC", "ethereum": "tron", "12.50": "125.0", address: "0xdef"} {
			s.expect(s.call("POST", "/orders", strings.Replace(orderJSON("o"), old, other, 1)), 409, "", 1)
		}
		respelled := `{"address":" 0xabc\n", "amount":12.50, "chain":"ethereum", "asset":"USDT", "id":"o "}`
		assert.Equal(s, first, s.call("POST", "/orders", respelled))
	})
}

func TestBadInput(t *testing.T) {
	with := func(old, bad string) string { return strings.Replace(orderJSON("o"), old, bad, 1) }
	tests := []struct{ path, body, says string }{
		{"/orders", "", "JSON object"},
		{"/orders", "[]", "JSON object"},
		{"/orders", orderJSON("o") + orderJSON("p"), "goes on"},
		{"/orders", with("amount", "total"), "total"},
		{"/orders", with(address, strings.Repeat("a", maxBody)), "too large"},
		{"/orders", orderJSON(""), "id must"},
		{"/orders", orderJSON(".."), "id must"},
		{"/orders", orderJSON("a/b"), "id must"},
		{"/orders", with(address, " "), "address"},
		{"/orders", with("USDT", ""), "asset"},
		{"/orders", with("ethereum", ""), "chain"},
		{"/orders", with("12.50", "1,50"), "amount"},
		{"/orders", with("12.50", "1e3"), "amount"},
		{"/orders", with("12.50", "-1"), "amount"},
		{"/orders", with("12.50", "0.00"), "amount"},
		{"/orders", with(`"12.50"`, "true"), "amount"},
		{"/orders/o/resolve", `{"outcome":"approve"}`, "outcome must"},
		{"/orders/o/resolve", `{"outcome":"ran"}`, "withdrawal_id"},
		{"/orders/o/resolve", `{"outcome":"not_run","withdrawal_id":"wd_1"}`, "withdrawal_id"},
		{"/orders/o/resolve", `{"outcome":"not_run"}`, "asked_at"},
		{"/orders/o/resolve", `{"outcome":"not_run","asked_at":"1999-12-31 10:00"}`, "asked_at"},
		{"/orders/o/resolve", `{"outcome":"not_run","asked_at":946634400}`, "asked_at"},
		{"/orders/o/resolve", `{"outcome":"cancel","asked_at":"1999-12-31T10:00:00Z"}`, "asked_at"},
		{"/orders/o/resolve", notRun(time.Time{}), "asked_at"},
		{"/orders/o/resolve", notRun(time.Now().Add(time.Hour)), "asked_at"},
	}
	withShop(t, func(s shop) {
		for _, tt := range tests {
			r := s.call("POST", tt.path, tt.body)
			assert.Equal(s, 400, r.status, tt.body)
			assert.Contains(s, r.Error, tt.says)
		}
		s.expect(s.get(), 404, "", 0)
		s.expect(s.postRetry(), 404, "", 0)
		s.expect(s.decide(`{"outcome":"cancel"}`), 404, "", 0)
		assert.Zero(s, s.sim.Requests())
	})
}

func TestWebPagesCannotOrder(t *testing.T) {
	withShop(t, func(s shop) {
		for host, site := range map[string]string{"localhost": "cross-site", "shop.example": "same-origin"} {
			r := httptest.NewRequest("POST", "http://"+host+"/orders", strings.NewReader(orderJSON("o")))
			r.Header.Set("Sec-Fetch-Site", site)
			w := httptest.NewRecorder()
			s.routes().ServeHTTP(w, r)
			assert.Equal(s, http.StatusForbidden, w.Code)
		}
		assert.Zero(s, s.sim.Requests())
	})
}

func TestNothingIsSentForAnOrderThatCannotBeSaved(t *testing.T) {
	withShop(t, func(s shop) {
		require.NoError(s, s.orders.db.Close())
		s.expect(s.post(), 500, "", 0)
		assert.Zero(s, s.sim.Requests())
	})
}
