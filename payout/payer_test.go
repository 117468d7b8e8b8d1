package payout_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func TestAPayoutCostsFourWritesAndARepeatTwoReads(t *testing.T) {
	withShop(t, func(s *shop) {
		calls := map[string]int{}
		s.store.around = func(method, _ string, do func() error) error { calls[method]++; return do() }

		res := s.pay(payout.Paid, 1, 1)
		assert.Equal(s, []string{"order-1", "wd_1", "chk_1", "clear"}, []string{res.OrderID, res.Withdrawal.ID, res.CheckID, res.CheckStatus})
		assert.Equal(s, order.Amount, res.Withdrawal.Amount)
		assert.Equal(s, map[string]int{"Get": 9, "Insert": 2, "Swap": 2}, calls)

		clear(calls)
		assert.Equal(s, "wd_1", s.pay(payout.Paid, 1, 1).Withdrawal.ID)
		assert.Equal(s, map[string]int{"Get": 2}, calls)

		s.store.around = nil
		s.prune()
		time.Sleep(400 * 24 * time.Hour)
		assert.Equal(s, "wd_1", s.retry(payout.Paid, 1, 1).Withdrawal.ID)
	})
}

func TestABlockedOrderStaysSoUntilAPersonAsks(t *testing.T) {
	for _, status := range []string{"sanctioned", "CLEAR", "clear ", " "} {
		withShop(t, func(s *shop) {
			s.status(status)
			assert.ErrorIs(s, s.pay(payout.Blocked, 1, 0).Err, payout.ErrNotCleared)
			s.status("clear")
			s.prune()
			time.Sleep(30 * 24 * time.Hour)
			assert.Equal(s, status, s.retry(payout.Blocked, 1, 0).CheckStatus)

			assert.Equal(s, "clear", s.rescreen(payout.Pending).CheckStatus)
			assert.Zero(s, s.sim.Withdrawals())
			assert.Equal(s, note, s.record().Checks[1].History.Decisions[0].Note)
			s.pay(payout.Paid, 2, 1)
		})
	}
}

func TestACheckResolvedByAPersonClearsNothing(t *testing.T) {
	withShop(t, func(s *shop) {
		s.payThrough(checks, payoncetest.AnswerLost, 1, 0)
		time.Sleep(time.Hour)
		require.NoError(s, s.client.Operations.Resolve(s.Context(), s.record().Checks[0].RecordID, payonce.Ran("chk_1")))
		assert.Empty(s, s.pay(payout.Blocked, 1, 0).CheckStatus)
	})
}

func TestAPendingCheckIsMadeAgainAFewTimes(t *testing.T) {
	withShop(t, func(s *shop) {
		s.status("pending")
		for n := 1; n < 5; n++ {
			assert.Equal(s, time.Minute, s.pay(payout.Pending, n, 0).RetryAfter)
			time.Sleep(45 * time.Second)
			assert.Equal(s, 15*time.Second, s.pay(payout.Pending, n, 0).RetryAfter)
			time.Sleep(15 * time.Second)
			s.prune()
		}
		assert.ErrorContains(s, s.pay(payout.Review, 5, 0).Err, "5 times in a row")
		time.Sleep(100 * time.Hour)
		s.retry(payout.Review, 5, 0)

		// A person's check starts the count again.
		s.rescreen(payout.Pending)
		s.status("low_risk")
		time.Sleep(time.Minute)
		s.pay(payout.Paid, 7, 1)
	})
}

func TestOneCallHasOneCheckAnswered(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetLatency(2 * time.Second)
		s.use(payout.Policy{Cleared: policy.Cleared, MaxCheckAge: time.Second, RecheckAfter: time.Second})
		assert.ErrorContains(s, s.pay(payout.Pending, 1, 0).Err, "MaxCheckAge")
		s.status("pending")
		s.pay(payout.Pending, 2, 0)
	})
}

func TestOnlyRetryTakesANewKey(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetBalance("0")
		assert.ErrorIs(s, s.retry(payout.Rejected, 1, 0).Err, payonce.ErrRejected)
		assert.Equal(s, 2, s.retry(payout.Rejected, 1, 0).Try)
		s.sim.SetBalance("1000")
		time.Sleep(25 * time.Hour)
		s.pay(payout.Rejected, 1, 0)

		s.sim.Break(withdrawals, payoncetest.AnswerLost)
		s.retry(payout.Pending, 1, 1)
		s.retry(payout.Pending, 1, 1)
		s.sim.Break(withdrawals, payoncetest.None)
		assert.Equal(s, 3, s.pay(payout.Paid, 1, 1).Try, "Pay follows to the latest key")
	})
}

func TestRetryOnceTakesOneKeyHoweverOftenItIsRepeated(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetBalance("0")
		first := s.pay(payout.Rejected, 1, 0)
		for range 3 {
			res, err := s.payer.RetryOnce(s.Context(), order, first.Try)
			assert.Equal(s, 2, s.expect(res, err, payout.Rejected, 1, 0).Try)
			s.sim.SetBalance("1000")
		}
	})
}

func TestRacingRetriesShareOneKey(t *testing.T) {
	for balance, paid := range map[string]int{"0": 0, "100000": 1} {
		withShop(t, func(s *shop) {
			s.sim.SetBalance("0")
			s.pay(payout.Rejected, 1, 0)
			s.sim.SetBalance(balance)
			s.sim.SetLatency(time.Second)
			var rivals sync.WaitGroup
			for range 20 {
				rivals.Go(func() { _, _ = s.payer.Retry(s.Context(), order) })
			}
			rivals.Wait()
			assert.Len(s, s.record().Withdrawals, 2)
			assert.Equal(s, paid, s.sim.Withdrawals())
		})
	}
}

func TestASlowPayFollowsARivalsRetry(t *testing.T) {
	withShop(t, func(s *shop) {
		s.before("Insert", payonce.KindWithdrawal, func() {
			s.sim.SetBalance("0")
			s.pay(payout.Rejected, 1, 0)
			s.sim.SetBalance("1000")
			s.retry(payout.Paid, 1, 1)
		})
		s.pay(payout.Paid, 1, 1)
	})
}

func TestAnOrderPaidBetweenTwoReadsIsNotCalledBlocked(t *testing.T) {
	withShop(t, func(s *shop) {
		s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
		s.before("Get", payonce.KindCheck, func() {
			s.pay(payout.Paid, 1, 1)
			time.Sleep(48 * time.Hour)
			s.status("sanctioned")
		})
		res, _ := s.payer.Pay(s.Context(), order)
		assert.Equal(s, payout.Paid, res.State)
	})
}

func TestAnOldCheckIsMadeAgainIfNothingWasPaid(t *testing.T) {
	for status, want := range map[string]payout.State{"clear": payout.Paid, "sanctioned": payout.Blocked} {
		paid := map[payout.State]int{payout.Paid: 1}[want]
		withShop(t, func(s *shop) {
			s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
			s.status(status)
			time.Sleep(48 * time.Hour)
			s.pay(want, 2, paid)
		})
		withShop(t, func(s *shop) {
			s.sim.SetBalance("0")
			s.pay(payout.Rejected, 1, 0)
			s.sim.SetBalance("1000")
			s.status(status)
			time.Sleep(48 * time.Hour)
			s.pay(payout.Rejected, 1, 0)
			s.retry(want, 2, paid)
			s.pay(want, 2, paid)
		})
	}
}

func TestAnUnknownWithdrawalIsNotSentOnAnOldCheck(t *testing.T) {
	withShop(t, func(s *shop) {
		s.use(payout.Policy{Cleared: policy.Cleared, MaxCheckAge: time.Hour})
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		time.Sleep(time.Hour)

		err := s.retry(payout.Review, 1, 0).Err
		assert.ErrorIs(s, err, payout.ErrCheckTooOld)
		assert.ErrorIs(s, err, payonce.ErrNeedsReview)
		s.recover()
		s.rescreen(payout.Review)
		s.pay(payout.Review, 2, 0)
	})
}

func TestRetryOfAClosedKeyScreensAgain(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorBefore)
		s.pay(payout.Review, 1, 0)
		s.retry(payout.Review, 1, 0)
		time.Sleep(time.Hour)
		require.NoError(s, s.client.Operations.Resolve(s.Context(), s.record().Withdrawals[0].RecordID, payonce.NotRun(time.Now())))
		assert.ErrorIs(s, s.pay(payout.Rejected, 1, 0).Err, payonce.ErrKeyClosed)

		s.status("pending")
		s.retry(payout.Pending, 2, 0)
		s.status("clear")
		time.Sleep(time.Minute)
		s.retry(payout.Paid, 3, 1)
	})
}

func TestACheckLeftUnknownForAMonthIsMadeAgain(t *testing.T) {
	for _, recovers := range []bool{false, true} {
		withShop(t, func(s *shop) {
			s.payThrough(checks, payoncetest.AnswerLost, 1, 0)
			time.Sleep(30 * 24 * time.Hour)
			if recovers {
				s.recover()
			}
			s.pay(payout.Paid, 2, 1)
		})
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestARefusedCheck(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetCheckCredits(0)
		assert.ErrorContains(s, s.pay(payout.Pending, 0, 0).Err, "INSUFFICIENT_CREDITS")
		s.sim.SetCheckCredits(1)
		s.pay(payout.Paid, 1, 1)
	})
	withShop(t, func(s *shop) {
		cfg := s.sim.Config()
		cfg.KeyStore = s.store
		cfg.Transport = transportFunc(func(*http.Request) (*http.Response, error) {
			body := `{"error":{"code":"VALIDATION_ERROR","message":"not an address"}}`
			return &http.Response{StatusCode: 400, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		_, s.payer = newPayer(s.T, cfg, policy)
		assert.ErrorContains(s, s.pay(payout.Review, 0, 0).Err, "not an address")
		res, err := s.payer.Preview(s.Context(), order)
		require.NoError(s, err)
		assert.Equal(s, payout.Review, res.State)
	})
}

func TestPendingWaitsAsLongAsTheProviderAsks(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.ScriptPath(withdrawals, payoncetest.RateLimited(10*time.Minute))
		assert.GreaterOrEqual(s, s.pay(payout.Pending, 1, 0).RetryAfter, 10*time.Minute)
	})
}

func TestNothingIsClaimedWithoutTheStore(t *testing.T) {
	withShop(t, func(s *shop) {
		s.store.around = func(string, string, func() error) error { return errStoreDown }
		assert.ErrorIs(s, s.pay(payout.Pending, 0, 0).Err, errStoreDown)
		_, err := s.payer.Preview(s.Context(), order)
		assert.ErrorIs(s, err, errStoreDown)

		s.store.around = nil
		ctx, cancel := context.WithCancel(s.Context())
		cancel()
		res, err := s.payer.Pay(ctx, order)
		assert.ErrorIs(s, s.expect(res, err, payout.Pending, 0, 0).Err, context.Canceled)
	})
}

func TestAnUnreadableRecordGoesToReview(t *testing.T) {
	withShop(t, func(s *shop) {
		s.pay(payout.Paid, 1, 1)
		r, _, err := s.store.Get(s.Context(), s.record().Withdrawals[0].RecordID)
		require.NoError(s, err)
		r.Version, r.Data = r.Version+1, []byte("damaged")
		_, err = s.store.Swap(s.Context(), r)
		require.NoError(s, err)
		s.retry(payout.Review, 1, 1)
	})
}

func TestASandboxPayoutIsNotTakenForALiveOne(t *testing.T) {
	withShop(t, func(s *shop) {
		s.pay(payout.Paid, 1, 1)
		cfg := s.sim.Config()
		cfg.KeyStore, cfg.Aeses.APIKey = s.store, ""
		cfg.Aeses.APIKeys = func(context.Context) ([]string, error) { return []string{"sk_live_a"}, nil }
		_, s.payer = newPayer(s.T, cfg, policy)
		assert.ErrorIs(s, s.pay(payout.Review, 1, 1).Err, payonce.ErrInvalidRequest)
	})
}

func TestALiveAesesKeyNeverPaysOnATestKeysCheck(t *testing.T) {
	withShop(t, func(s *shop) {
		cfg := s.sim.Config()
		cfg.KeyStore, cfg.Aeses.APIKey, cfg.Leeri.APIKey = s.store, "sk_live_a", "lk_sandbox_1"
		_, s.payer = newPayer(s.T, cfg, policy)
		assert.ErrorContains(s, s.pay(payout.Review, 0, 0).Err, "Leeri's API key is a test key")

		cfg.Aeses.APIKey, cfg.Aeses.APIKeys = "", func(context.Context) ([]string, error) { return []string{"sk_live_a"}, nil }
		_, s.payer = newPayer(s.T, cfg, policy)
		assert.ErrorContains(s, s.pay(payout.Review, 0, 0).Err, "Leeri's API key is a test key")
		_, err := s.payer.Rescreen(s.Context(), order, payonce.Note{By: "compliance"})
		assert.ErrorIs(s, err, payonce.ErrInvalidRequest)
		assert.Zero(s, s.sim.Requests())
	})
}

func TestPreviewOnlyReads(t *testing.T) {
	withShop(t, func(s *shop) {
		preview := func(want payout.State, isNew bool) {
			s.Helper()
			requests := s.sim.Requests()
			s.store.around = func(method, _ string, do func() error) error { assert.Equal(s, "Get", method); return do() }
			res, err := s.payer.Preview(s.Context(), order)
			require.NoError(s, err)
			assert.Equal(s, []any{want, isNew, want == payout.Paid}, []any{res.State, res.New, res.Err == nil})
			byID, err := s.payer.Status(s.Context(), " "+order.ID)
			require.NoError(s, err)
			assert.Equal(s, res, byID)
			assert.Equal(s, requests, s.sim.Requests())
			s.store.around = nil
		}
		preview(payout.Pending, true)
		s.status("sanctioned")
		s.pay(payout.Blocked, 1, 0)
		preview(payout.Blocked, false)
		s.status("clear")
		s.rescreen(payout.Pending)
		s.sim.SetBalance("0")
		s.pay(payout.Rejected, 2, 0)
		preview(payout.Rejected, false)
		s.sim.SetBalance("1000")
		s.retry(payout.Paid, 2, 1)
		preview(payout.Paid, false)
	})
}
