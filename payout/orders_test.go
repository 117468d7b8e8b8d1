package payout_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func TestAHoldStopsAnOrderAtEveryStage(t *testing.T) {
	for name, tt := range map[string]struct {
		stage    func(*shop)
		released payout.State
	}{
		"new":        {func(*shop) {}, payout.Paid},
		"check open": {func(s *shop) { s.payThrough(checks, payoncetest.RequestLost, 0, 0) }, payout.Paid},
		"pending":    {func(s *shop) { s.status("pending"); s.pay(payout.Pending, 1, 0) }, payout.Pending},
		"blocked":    {func(s *shop) { s.status("sanctioned"); s.pay(payout.Blocked, 1, 0) }, payout.Blocked},
		"freed":      {func(s *shop) { s.payThrough(withdrawals, payoncetest.Refused, 1, 0) }, payout.Paid},
		"open":       {func(s *shop) { s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0) }, payout.Paid},
		"rejected":   {func(s *shop) { s.sim.SetBalance("0"); s.pay(payout.Rejected, 1, 0); s.sim.SetBalance("1000") }, payout.Paid},
	} {
		t.Run(name, func(t *testing.T) {
			withShop(t, func(s *shop) {
				tt.stage(s)
				checked, requests := len(s.sim.AllEffects()), s.sim.Requests()
				require.NoError(s, s.payer.Hold(s.Context(), order.ID+" ", note))

				assert.ErrorIs(s, s.pay(payout.Review, checked, 0).Err, payonce.ErrHeld)
				s.recover()
				s.prune()
				s.retry(payout.Review, checked, 0)
				_, err := s.payer.Rescreen(s.Context(), order, note)
				assert.ErrorIs(s, err, payonce.ErrHeld)
				assert.Equal(s, requests, s.sim.Requests())
				assert.True(s, s.record().Held)

				require.NoError(s, s.payer.Release(s.Context(), order.ID, note))
				res, _ := s.payer.Retry(s.Context(), order)
				assert.Equal(s, tt.released, res.State)
				assert.Len(s, s.record().Decisions, 2)
			})
		})
	}
}

func TestAHeldOrderThatWasPaidIsPaid(t *testing.T) {
	withShop(t, func(s *shop) {
		s.pay(payout.Paid, 1, 1)
		require.NoError(s, s.payer.Hold(s.Context(), order.ID, note))
		s.pay(payout.Paid, 1, 1)
	})
}

func TestRetryDoesNotGoAroundAHeldWithdrawal(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetBalance("0")
		s.before("Swap", payonce.KindWithdrawal, func() {
			require.NoError(s, s.client.Operations.Hold(s.Context(), s.record().Withdrawals[0].RecordID, note))
		})
		s.pay(payout.Review, 1, 0)
		require.Equal(s, payonce.StateRejected, s.record().Withdrawals[0].State)
		s.sim.SetBalance("1000")
		assert.ErrorIs(s, s.retry(payout.Review, 1, 0).Err, payonce.ErrHeld)
	})
}

func TestOrdersNeedNoAPIKey(t *testing.T) {
	withShop(t, func(s *shop) {
		cfg := s.sim.Config()
		cfg.Aeses.APIKey, cfg.Leeri.APIKey, cfg.KeyStore = "", "", s.store
		client, err := payonce.New(cfg)
		require.NoError(s, err)
		orders := payout.NewOrders(client)

		_, err = orders.Lookup(s.Context(), order.ID)
		assert.ErrorIs(s, err, payonce.ErrNoRecord)
		require.NoError(s, orders.Hold(s.Context(), order.ID, note))
		s.pay(payout.Review, 0, 0)
		require.NoError(s, orders.MarkPaid(s.Context(), order, "wd_9", note))
		s.pay(payout.Paid, 0, 0)
	})
}

func TestAfterARestoreOnlyAPaidOrderIsKnown(t *testing.T) {
	withShop(t, func(s *shop) {
		s.pay(payout.Paid, 1, 1)
		s.store.KeyStore = payoncetest.NewMemoryStore() // the backup is older than the order
		time.Sleep(25 * time.Hour)
		require.NoError(s, s.client.Operations.Restored(s.Context(), note))

		assert.ErrorIs(s, s.retry(payout.Review, 1, 1).Err, payonce.ErrNeedsReview)
		require.NoError(s, s.payer.MarkPaid(s.Context(), order, "wd_1", note))
		assert.Equal(s, "wd_1", s.pay(payout.Paid, 1, 1).Withdrawal.ID)

		res, err := s.payer.Pay(s.Context(), withID("another"))
		s.expect(res, err, payout.Review, 1, 1)
		s.endRestore()
		res, err = s.payer.Pay(s.Context(), withID("another"))
		s.expect(res, err, payout.Paid, 2, 2)
	})
}

func TestMarkPaid(t *testing.T) {
	for name, stage := range map[string]func(*shop){
		"new":      func(*shop) {},
		"blocked":  func(s *shop) { s.status("sanctioned"); s.pay(payout.Blocked, 1, 0) },
		"rejected": func(s *shop) { s.sim.SetBalance("0"); s.pay(payout.Rejected, 1, 0); s.sim.SetBalance("1000") },
		"freed":    func(s *shop) { s.payThrough(withdrawals, payoncetest.Refused, 1, 0) },
		"open":     func(s *shop) { s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			withShop(t, func(s *shop) {
				stage(s)
				checked := len(s.sim.AllEffects())
				assert.ErrorContains(s, s.payer.MarkPaid(s.Context(), order, "wd_9", payonce.Note{}), "By")
				assert.Error(s, s.payer.MarkPaid(s.Context(), order, " ", note))
				for range 2 {
					require.NoError(s, s.payer.MarkPaid(s.Context(), order, "wd_9", note))
				}
				s.recover()
				assert.Equal(s, "wd_9", s.retry(payout.Paid, checked, 0).Withdrawal.ID)
			})
		})
	}
	withShop(t, func(s *shop) {
		s.pay(payout.Paid, 1, 1)
		assert.ErrorIs(s, s.payer.MarkPaid(s.Context(), order, "wd_9", note), payonce.ErrAlreadySettled)
		_, err := s.payer.Rescreen(s.Context(), order, note)
		assert.ErrorIs(s, err, payonce.ErrAlreadySettled)
	})
}

func TestMovingOverHoldsAnOrderWhoseOldKeyIsUnsettled(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorAfter)
		params := payonce.WithdrawalParams{Asset: order.Asset, Chain: order.Chain, Amount: order.Amount, Address: order.Address}
		_, err := s.client.Withdrawals.Create(s.Context(), params, payonce.WithKey("old"))
		require.ErrorIs(s, err, payonce.ErrOutcomeUnknown)

		require.ErrorContains(s, moveOver(s.Context(), s.client, order, "old"), "resolve its old key")
		s.pay(payout.Review, 0, 1)
	})
}

func TestMovingOverStopsAnOldKeyThatIsNotFinal(t *testing.T) {
	for _, fault := range []payoncetest.Fault{payoncetest.ErrorBefore, payoncetest.Refused} {
		withShop(t, func(s *shop) {
			ctx, ops := s.Context(), s.client.Operations
			s.sim.Break(withdrawals, fault)
			params := payonce.WithdrawalParams{Asset: order.Asset, Chain: order.Chain, Amount: order.Amount, Address: order.Address}
			_, err := s.client.Withdrawals.Create(ctx, params, payonce.WithKey("old"))
			require.Error(s, err)
			s.sim.Break(withdrawals, payoncetest.None)

			assert.ErrorContains(s, moveOver(ctx, s.client, order, "old"), "resolve its old key")
			time.Sleep(time.Hour)
			require.NoError(s, ops.Recover(ctx, func(context.Context, payonce.Recovered) error { return nil }))
			s.pay(payout.Review, 0, 0)

			old, err := ops.Lookup(ctx, payonce.KindWithdrawal, "old")
			require.NoError(s, err)
			require.NoError(s, ops.Resolve(ctx, old.RecordID, payonce.NotRun(time.Now())))
			require.NoError(s, moveOver(ctx, s.client, order, "old"))
			require.NoError(s, s.payer.Release(ctx, order.ID, payonce.Note{By: "on-call"}))
			s.pay(payout.Paid, 1, 1)
		})
	}
}

func TestAStricterPolicyStopsAnOpenWithdrawal(t *testing.T) {
	withShop(t, func(s *shop) {
		s.status("low_risk")
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		s.use(payout.Policy{Cleared: []string{"clear"}})
		assert.ErrorIs(s, s.pay(payout.Review, 1, 0).Err, payout.ErrNotCleared)
		s.recover()
		assert.Zero(s, s.sim.Withdrawals())
	})
}
