package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

const (
	withdrawals = "/v1/withdrawals"
	address     = "0xabc"
	interval    = time.Minute
)

func orderJSON(id string) string {
	return fmt.Sprintf(`{"id":%q,"asset":"USDT","chain":"ethereum","amount":"12.50","address":%q}`, id, address)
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

func (s shop) post() reply      { return s.call("POST", "/orders", orderJSON("o")) }
func (s shop) get() reply       { return s.call("GET", "/orders/o", "") }
func (s shop) postRetry() reply { return s.call("POST", "/orders/o/retry", "") }

func (s shop) expect(r reply, status int, st payout.State, withdrawals int) {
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

func TestEachState(t *testing.T) {
	for state, tt := range map[payout.State]struct {
		arrange             func(shop)
		status, withdrawals int
		note                string
	}{
		payout.Paid:     {func(s shop) { s.sim.SetCheckStatus(address, "low_risk") }, 200, 1, ""},
		payout.Pending:  {func(s shop) { s.sim.SetCheckStatus(address, "pending") }, 202, 0, `"pending"`},
		payout.Rejected: {func(s shop) { s.sim.SetBalance("1") }, 422, 0, "insufficient_funds"},
		payout.Blocked:  {func(s shop) { s.sim.SetCheckStatus(address, "flagged") }, 422, 0, `"flagged"`},
		payout.Review:   {func(s shop) { s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorAfter) }, 202, 1, "needs review"},
	} {
		withShop(t, func(s shop) {
			tt.arrange(s)
			s.expect(s.post(), tt.status, state, tt.withdrawals)
			s.expect(s.post(), tt.status, state, tt.withdrawals)
			assert.Contains(s, s.get().Note, tt.note)
		})
	}
}

func TestAPendingOrderIsFinishedUnasked(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetCheckStatus(address, "pending")
		s.expect(s.post(), 202, payout.Pending, 0)
		s.sim.SetCheckStatus(address, "clear")
		s.expect(s.pass(), 200, payout.Paid, 1)
	})
}

func TestOnlyARetryPaysARejectedOrder(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("0")
		s.expect(s.post(), 422, payout.Rejected, 0)
		s.expect(s.postRetry(), 422, payout.Rejected, 0)
		s.sim.SetBalance("100")
		s.expect(s.post(), 422, payout.Rejected, 0)
		s.expect(s.pass(), 200, payout.Rejected, 0)

		// The retry is saved, so it goes on after the request that asked for it.
		time.Sleep(49 * time.Hour)
		s.sim.Break("/v1/checks", payoncetest.ErrorBefore)
		s.expect(s.postRetry(), 202, payout.Pending, 0)
		s.sim.Break("/v1/checks", payoncetest.None)
		s.expect(s.pass(), 200, payout.Paid, 1)
		s.expect(s.postRetry(), 200, payout.Paid, 1)
	})
}

func TestALateResultOverwritesNothingNewer(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("0")
		before := s.post().order
		late := payout.Result{State: payout.Rejected, Try: 1, Err: payonce.ErrRejected}
		retried, err := s.orders.retry(s.Context(), "o")
		require.NoError(s, err)

		o, err := s.orders.book(s.Context(), before, late)
		require.NoError(s, err)
		assert.Equal(s, payout.Pending, o.State)

		s.sim.SetBalance("100")
		s.expect(s.pass(), 200, payout.Paid, 1)
		o, err = s.orders.book(s.Context(), retried, late)
		require.NoError(s, err)
		assert.Equal(s, payout.Paid, o.State)
	})
}

func TestAnOrderInReviewIsInTheConsoleAndFollowsItsDecision(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorAfter)
		s.expect(s.post(), 202, payout.Review, 1)
		page := s.request("GET", "/console/", "")
		assert.Equal(s, 200, page.Code)
		assert.Contains(s, page.Body.String(), address)

		time.Sleep(time.Hour)
		record, err := s.payer.Lookup(s.Context(), "o")
		require.NoError(s, err)
		require.NoError(s, s.client.Operations.Resolve(s.Context(), record.Withdrawals[0].RecordID, payonce.Ran("wd_1")))
		s.expect(s.pass(), 200, payout.Paid, 1)
	})
}

func TestSameIDWithOtherDetails(t *testing.T) {
	withShop(t, func(s shop) {
		first := s.post()
		for old, other := range map[string]string{"USDT": "USDC", "ethereum": "tron", "12.50": "125.0", address: "0xdef"} {
			s.expect(s.call("POST", "/orders", strings.Replace(orderJSON("o"), old, other, 1)), 409, "", 1)
		}
		respelled := `{"address":" 0xabc\n", "amount":12.500, "chain":"ethereum", "asset":"USDT", "id":"o "}`
		assert.Equal(s, first, s.call("POST", "/orders", respelled))
	})
}

func TestBadInput(t *testing.T) {
	with := func(old, bad string) string { return strings.Replace(orderJSON("o"), old, bad, 1) }
	tests := []struct{ body, says string }{
		{"", "JSON object"},
		{"[]", "JSON object"},
		{orderJSON("o") + orderJSON("p"), "goes on"},
		{with("amount", "total"), "total"},
		{with(address, strings.Repeat("a", maxBody)), "too large"},
		{orderJSON(""), "id must"},
		{orderJSON(".."), "id must"},
		{orderJSON("a/b"), "id must"},
		{with(address, " "), "address"},
		{with("USDT", ""), "asset"},
		{with("ethereum", ""), "chain"},
		{with("12.50", "1,50"), "amount"},
		{with("12.50", "1e3"), "amount"},
		{with("12.50", "-1"), "amount"},
		{with("12.50", "0.00"), "amount"},
		{with(`"12.50"`, "true"), "amount"},
	}
	withShop(t, func(s shop) {
		for _, tt := range tests {
			r := s.call("POST", "/orders", tt.body)
			assert.Equal(s, 400, r.status, tt.body)
			assert.Contains(s, r.Error, tt.says)
		}
		s.expect(s.get(), 404, "", 0)
		s.expect(s.postRetry(), 404, "", 0)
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

func TestALateResultDoesNotHideAPayout(t *testing.T) {
	withShop(t, func(s shop) {
		ctx := s.Context()
		s.sim.SetCheckStatus(address, "flagged")
		s.expect(s.post(), 422, payout.Blocked, 0)
		o, err := s.orders.get(ctx, "o")
		require.NoError(s, err)
		late, _ := s.payer.Pay(ctx, o.payout())

		s.sim.SetCheckStatus(address, "clear")
		_, err = s.payer.Rescreen(ctx, o.payout(), payonce.Note{By: "compliance"})
		require.NoError(s, err)
		s.sim.Break(withdrawals, payoncetest.AnswerLost)
		s.expect(s.post(), 202, payout.Pending, 1)
		s.sim.Break(withdrawals, payoncetest.None)

		_, err = s.orders.book(ctx, o, late)
		require.NoError(s, err)
		s.expect(s.get(), 200, payout.Pending, 1)
		s.expect(s.pass(), 200, payout.Paid, 1)
	})
}

func TestARejectedOrderThatIsMarkedPaidSaysSo(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("0")
		rejected := s.post()
		s.expect(rejected, 422, payout.Rejected, 0)
		require.NoError(s, s.payer.MarkPaid(s.Context(), rejected.payout(), "wd_lost", payonce.Note{By: "on-call"}))
		assert.Equal(s, "wd_lost", s.get().WithdrawalID)
	})
}

func TestAnOrderWithARetryToComeIsNotCalledRejected(t *testing.T) {
	withShop(t, func(s shop) {
		s.sim.SetBalance("0")
		first := s.post()
		s.expect(first, 422, payout.Rejected, 0)
		s.sim.SetBalance("100")
		time.Sleep(49 * time.Hour)
		s.sim.SetCheckStatus(address, "flagged")
		s.expect(s.postRetry(), 422, payout.Blocked, 0)

		s.sim.SetCheckStatus(address, "clear")
		_, err := s.payer.Rescreen(s.Context(), first.payout(), payonce.Note{By: "compliance"})
		require.NoError(s, err)
		s.expect(s.get(), 200, payout.Pending, 0)
		s.expect(s.pass(), 200, payout.Paid, 1)
	})
}
