package payout_test

import (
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

func TestAHoldInLeerisNamespaceStopsTheWithdrawal(t *testing.T) {
	withShop(t, func(s *shop) {
		config := func(aeses string) payonce.Config {
			cfg := s.sim.Config()
			cfg.KeyStore = s.store
			cfg.Aeses.Namespace, cfg.Leeri.Namespace = aeses, "screen"
			return cfg
		}
		s.client, s.payer = newPayer(s.T, config("pay"), policy)
		command, _ := newPayer(s.T, config("screen"), policy) // payonce hold --namespace screen
		s.duringCheck(func() { require.NoError(s, command.Operations.Hold(s.Context(), s.record().Checks[0].RecordID, note)) })
	})
}
