package payout_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// duringCheck runs stop 100 ms into a check of 500 ms. Aeses takes nothing for 30 s.
func (s *shop) duringCheck(stop func()) {
	ctx := s.Context()
	s.sim.ScriptPath(checks, payoncetest.Slow(500*time.Millisecond))
	s.sim.ScriptPath(withdrawals, payoncetest.RateLimited(30*time.Second))
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = s.payer.Pay(ctx, order) })
	time.Sleep(100 * time.Millisecond)
	stop()
	time.Sleep(10 * time.Second)
	res, _ := s.payer.Status(ctx, order.ID)
	assert.ErrorIs(s, res.Err, payonce.ErrHeld)
	require.Zero(s, s.sim.Withdrawals())
	wg.Wait()
	assert.Zero(s, s.sim.Withdrawals(), "paid 30 s after the hold, while shown as held")
}

func TestRestoredStopsAnOrderWhoseCheckIsUnderWay(t *testing.T) {
	withShop(t, func(s *shop) {
		s.duringCheck(func() { require.NoError(s, s.client.Operations.Restored(s.Context(), note)) })
	})
}

// The order was paid two days ago, and the store has lost that.
func TestRestoredDuringACheckKeepsALostOrderFromPayingAgain(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx := s.Context()
		restore := s.replica()
		s.pay(payout.Paid, 1, 1)
		time.Sleep(48 * time.Hour)
		restore()
		s.sim.ScriptPath(checks, payoncetest.Slow(500*time.Millisecond))
		s.sim.ScriptPath(withdrawals, payoncetest.RateLimited(30*time.Second))
		var wg sync.WaitGroup
		wg.Go(func() { _, _ = s.payer.Pay(ctx, order) })
		time.Sleep(100 * time.Millisecond)
		require.NoError(s, s.client.Operations.Restored(ctx, note))
		wg.Wait()
		assert.Equal(s, 1, s.sim.Withdrawals(), "paid twice, 30 s into Restored")
	})
}

func TestRecoverSendsNoWithdrawalThatBeganAsARestoreWasDeclared(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.before("Insert", payonce.KindWithdrawal, func() {
			require.NoError(s, ops.Restored(ctx, note))
			time.Sleep(2 * time.Second)
		})
		s.pay(payout.Review, 1, 0)
		require.Equal(s, payonce.StateOpen, s.record().Withdrawals[0].State)

		time.Sleep(time.Hour)
		s.endRestore()
		s.recover()
		assert.Zero(s, s.sim.Withdrawals())
		s.pay(payout.Paid, 2, 1)
	})
}

func TestARestoreStopsAWithdrawalThatIsSlowToBegin(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx := s.Context()
		failOver := s.replica()
		s.pay(payout.Paid, 1, 1)
		time.Sleep(48 * time.Hour)
		failOver()
		cfg := s.sim.Config()
		cfg.KeyStore = s.store
		key := cfg.Aeses.APIKey
		cfg.Aeses.APIKey = ""
		cfg.Aeses.APIKeys = func(context.Context) ([]string, error) {
			if len(s.sim.AllEffects()) > 2 { // only for the withdrawal
				time.Sleep(5 * time.Second)
			}
			return []string{key}, nil
		}
		_, slow := newPayer(s.T, cfg, policy)
		var wg sync.WaitGroup
		wg.Go(func() { res, err := slow.Pay(ctx, order); s.Log(res.State, err, len(s.sim.AllEffects())) })
		time.Sleep(100 * time.Millisecond)
		require.NoError(s, s.client.Operations.Restored(ctx, note))
		time.Sleep(4 * time.Second)
		require.Equal(s, 1, s.sim.Withdrawals())
		wg.Wait()
		assert.Equal(s, 1, s.sim.Withdrawals(), "paid twice, 4.9 s after Restored returned")
	})
}

func TestReleasingAGroupLeavesAnOperationsOwnHold(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		const path = "/v1/telegram/link-codes"
		s.sim.Break(path, payoncetest.RequestLost)
		_, err := s.client.Do(ctx, payonce.Request{Provider: payonce.Leeri, Method: "POST", Path: path, Body: []byte(`{}`)},
			payonce.WithKey("k"), payonce.WithGroup(payonce.Group{Name: "g"}))
		require.ErrorIs(s, err, payonce.ErrOutcomeUnknown)
		s.sim.Break(path, payoncetest.None)
		found, err := ops.Find(ctx, "k")
		require.NoError(s, err)
		require.NoError(s, ops.Hold(ctx, found[0].RecordID, note))
		other := payonce.Note{By: "another"}
		require.NoError(s, ops.HoldGroup(ctx, "g", other))
		require.NoError(s, ops.ReleaseGroup(ctx, "g", other))
		_, _ = ops.Resume(ctx, found[0].RecordID)
		assert.Empty(s, s.sim.AllEffects())
	})
}
