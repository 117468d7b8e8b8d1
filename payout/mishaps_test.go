package payout_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func TestAnOrderDatedByAFastClockStaysInReview(t *testing.T) {
	withShop(t, func(s *shop) {
		s.payThrough(withdrawals, payoncetest.AnswerLost, 1, 1)
		// That machine's clock was 3 h fast, and is now corrected.
		require.NoError(s, s.store.KeyStore.(*payoncetest.MemoryStore).Backdate(-3*time.Hour))
		time.Sleep(10 * time.Minute)
		s.pay(payout.Review, 1, 1)
		time.Sleep(25 * time.Hour)
		res, _ := s.payer.Pay(s.Context(), order)
		assert.Equal(s, payout.Review, res.State)
		assert.Equal(s, 1, s.sim.Withdrawals())
	})
}

func TestRecoverSendsNothingOnACheckThatPayFoundTooOld(t *testing.T) {
	withShop(t, func(s *shop) {
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		s.use(payout.Policy{Cleared: policy.Cleared, MaxCheckAge: time.Hour})
		time.Sleep(2 * time.Hour)
		require.ErrorIs(s, s.pay(payout.Review, 1, 0).Err, payout.ErrCheckTooOld)
		s.recover()
		assert.Zero(s, s.sim.Withdrawals())
	})
}

func TestIDsThatLookAlikeAreNotBothPaid(t *testing.T) {
	for _, ids := range [][2]string{{"order-1", "order-1\u2800"}, {"\u30ae-1", "\u30ad\u3099-1"}, {"\u0623-1", "\u0627\u0654-1"}, {"\u0929-1", "\u0928\u093c-1"}, {"\uac00-1", "\u1100\u1161-1"}} {
		t.Run(fmt.Sprintf("%+q", ids[1]), func(t *testing.T) {
			withShop(t, func(s *shop) {
				for _, id := range ids {
					o := order
					o.ID = id
					_, _ = s.payer.Pay(s.Context(), o)
				}
				assert.Equal(s, 1, s.sim.Withdrawals())
			})
		})
	}
}

// Leeri replays for 24 h, so a check whose record was lost is older than its new record says.
func TestAfterARestoreAReplayedCheckClearsNobody(t *testing.T) {
	withShop(t, func(s *shop) {
		s.use(payout.Policy{Cleared: policy.Cleared, MaxCheckAge: time.Hour})
		s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
		s.status("sanctioned")
		time.Sleep(20 * time.Hour)
		s.store.KeyStore = payoncetest.NewMemoryStore() // a backup from before the order
		require.NoError(s, s.client.Operations.Restored(s.Context(), note))
		time.Sleep(time.Hour) // the person finds, rightly, that nothing was paid
		s.endRestore()
		res, _ := s.payer.Pay(s.Context(), order)
		assert.Zero(s, s.sim.Withdrawals(), "on a check that is 21 h old")
		assert.Equal(s, payout.Blocked, res.State)
		assert.ErrorContains(s, res.Err, "sanctioned")

		s.status("clear")
		s.pay(payout.Blocked, 2, 0)
		s.rescreen(payout.Pending)
		s.pay(payout.Paid, 3, 1)
	})
}

func TestPayOutlastsAShortFailureOfTheStore(t *testing.T) {
	withShop(t, func(s *shop) {
		up := time.Now().Add(3 * time.Second)
		s.store.around = func(_, _ string, do func() error) error {
			if time.Now().Before(up) {
				return errStoreDown
			}
			return do()
		}
		res, _ := s.payer.Pay(s.Context(), order)
		assert.Equal(s, payout.Paid, res.State)
	})
}

func TestACheckBegunBeforeAKeyWasClosedAllowsNoRetry(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		s.sim.Break(checks, payoncetest.AnswerLost)
		_, err := s.payer.Rescreen(ctx, order, note) // Leeri says clear, and the answer is lost
		require.Error(s, err)
		s.sim.Break(checks, payoncetest.None)
		time.Sleep(20 * time.Hour)
		s.status("sanctioned")
		require.NoError(s, ops.Resolve(ctx, s.record().Withdrawals[0].RecordID, payonce.NotRun(time.Now()).With(note)))
		res, _ := s.payer.Retry(ctx, order)
		assert.Zero(s, s.sim.Withdrawals(), "state %s with no check since the close", res.State)
	})
}

func TestAHoldOnACheckThatIsUnderWayStopsTheOrder(t *testing.T) {
	withShop(t, func(s *shop) {
		s.duringCheck(func() { require.NoError(s, s.client.Operations.Hold(s.Context(), s.record().Checks[0].RecordID, note)) })
	})
}

func TestAHoldOnACheckBindsRecoverUntilTheOrderIsReleased(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(checks, payoncetest.RequestLost, 0, 0)
		s.rescreen(payout.Pending)
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		require.NoError(s, ops.Hold(ctx, s.record().Checks[0].RecordID, note))
		res := s.pay(payout.Review, 1, 0)
		require.ErrorIs(s, res.Err, payonce.ErrHeld)
		time.Sleep(time.Hour)
		s.recover()
		assert.Zero(s, s.sim.Withdrawals())

		require.ErrorIs(s, ops.Release(ctx, s.record().Checks[0].RecordID, note), payonce.ErrHeld)
		s.pay(payout.Review, 1, 0)
		require.NoError(s, s.payer.Release(ctx, order.ID, note))
		s.pay(payout.Paid, 1, 1)
	})
}

func TestReleasingACheckFromARestoreLeavesAPersonsHold(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(checks, payoncetest.RequestLost, 0, 0)
		require.NoError(s, ops.Restored(ctx, note))
		s.endRestore()
		check := s.record().Checks[0].RecordID
		require.NoError(s, ops.Hold(ctx, check, payonce.Note{By: "compliance"}))
		require.NoError(s, ops.Release(ctx, check, note))
		assert.ErrorIs(s, s.pay(payout.Review, 0, 0).Err, payonce.ErrHeld)
	})
}
