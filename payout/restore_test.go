package payout_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

type transportOf func(*http.Request) (*http.Response, error)

func (f transportOf) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// replica copies the store as it stands. Calling the result fails over to that copy.
func (s *shop) replica() (failOver func()) {
	ctx, copied := s.Context(), payoncetest.NewMemoryStore()
	rows, err := s.store.List(ctx, payonce.Query{Before: "~", Limit: 1000})
	require.NoError(s, err)
	for _, r := range rows {
		last := r.Version
		r.Version = 1
		_, _ = copied.Insert(ctx, r)
		for r.Version++; r.Version <= last; r.Version++ {
			_, _ = copied.Swap(ctx, r)
		}
	}
	return func() {
		synctest.Wait()
		s.store.KeyStore = copied
	}
}

// No process is running during this restore.
func TestRecoverSendsNoWithdrawalThatARestoreFoundOpen(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		restore := s.replica()
		s.status("sanctioned")
		s.rescreen(payout.Review)
		restore()
		require.NoError(s, ops.Restored(ctx, note))
		time.Sleep(time.Hour) // the person finds, rightly, that nothing was paid
		require.NoError(s, ops.Release(ctx, s.record().Withdrawals[0].RecordID, note))
		require.NoError(s, ops.EndRestored(ctx, note))
		s.recover()
		assert.Zero(s, s.sim.Withdrawals(), "the latest check said sanctioned")
	})
}

func TestAKeyThatASenderPutsBackDoesNotPayBesideAnEarlierOne(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		first, second := s.strayBehindAnOpenKey()
		require.NoError(s, ops.Release(ctx, first, note))
		require.NoError(s, ops.EndRestored(ctx, note))
		s.recover()
		s.pay(payout.Review, 2, 0)

		require.NoError(s, ops.Resolve(ctx, second, payonce.NotRun(time.Now())))
		verdict := func() explain.Standing {
			standing, _, _ := explain.OrderVerdict(s.record(), false)
			return standing
		}
		s.payThrough(withdrawals, payoncetest.AnswerLost, 3, 1)
		assert.NotEqual(s, explain.NotRun, verdict())
		s.pay(payout.Paid, 4, 1)
		assert.Equal(s, explain.Ran, verdict())
	})
}

func TestARestoreDuringAConfirmingCheckStopsThePayout(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
		require.NoError(s, ops.Restored(ctx, note))
		require.NoError(s, ops.EndRestored(ctx, note))
		s.sim.ScriptPath(checks, payoncetest.Slow(20*time.Second))
		var wg sync.WaitGroup
		wg.Go(func() { _, _ = s.payer.Pay(ctx, order) })
		time.Sleep(5 * time.Second)
		require.NoError(s, ops.Restored(ctx, note))
		wg.Wait()
		assert.Zero(s, s.sim.Withdrawals(), "paid 15 s into Restored")
	})
}

func TestAConfirmingCheckStopsTheOrderThoughTheCallerLeaves(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		require.NoError(s, ops.Restored(ctx, note))
		require.NoError(s, ops.Release(ctx, s.record().Withdrawals[0].RecordID, note))
		require.NoError(s, ops.EndRestored(ctx, note))
		s.status("sanctioned")
		short, cancel := context.WithCancel(ctx)
		defer cancel()
		s.before("Swap", "leeri", cancel) // the context ends as the answer is recorded
		_, _ = s.payer.Pay(short, order)
		require.Len(s, s.sim.AllEffects(), 2, "the confirming check ran")
		s.status("clear")
		s.pay(payout.Review, 2, 0)
		s.recover()
		assert.Zero(s, s.sim.Withdrawals(), "the store holds a check that says sanctioned")
	})
}

// slowPayer gets each withdrawal's answer 20 s late.
func (s *shop) slowPayer() *payout.Payer {
	cfg := s.sim.Config()
	cfg.KeyStore = s.store
	cfg.Transport = transportOf(func(r *http.Request) (*http.Response, error) {
		resp, err := s.sim.RoundTrip(r)
		if r.URL.Path == withdrawals {
			time.Sleep(20 * time.Second)
		}
		return resp, err
	})
	_, slow := newPayer(s.T, cfg, policy)
	return slow
}

func TestASuccessBehindAnOpenKeyPaysTheOrder(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		first := s.record().Withdrawals[0].RecordID
		time.Sleep(time.Hour)
		failOver := s.replica()
		require.NoError(s, ops.Resolve(ctx, first, payonce.NotRun(time.Now()).With(note)))
		slow := s.slowPayer()
		var wg sync.WaitGroup
		wg.Go(func() { _, err := slow.Retry(ctx, order); assert.NoError(s, err) })
		time.Sleep(5 * time.Second)
		failOver()
		require.NoError(s, ops.Restored(ctx, note))
		wg.Wait()

		time.Sleep(time.Hour) // Aeses has one withdrawal, and the store has it too
		require.Equal(s, 1, s.sim.Withdrawals())
		require.Equal(s, payonce.StateSucceeded, s.record().Withdrawals[1].State)
		require.NoError(s, ops.Release(ctx, first, note))
		require.NoError(s, ops.EndRestored(ctx, note))
		_, _ = s.payer.Pay(ctx, order)
		assert.Equal(s, 1, s.sim.Withdrawals(), "paid twice")
	})
}

// The first key was rejected and the second paid; the failover lost both beginnings.
func TestASuccessBehindALostKeyPaysTheOrder(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		failOver := s.replica()
		s.sim.SetBalance("0")
		s.pay(payout.Rejected, 1, 0)
		s.sim.SetBalance("1000")
		slow := s.slowPayer()
		var wg sync.WaitGroup
		wg.Go(func() { _, err := slow.Retry(ctx, order); assert.NoError(s, err) })
		time.Sleep(5 * time.Second)
		failOver()
		require.NoError(s, ops.Restored(ctx, note))
		wg.Wait()

		stored, err := ops.Lookup(ctx, payonce.KindWithdrawal, "payout:order-1:withdrawal:2")
		require.NoError(s, err)
		require.Equal(s, payonce.StateSucceeded, stored.State)
		time.Sleep(25 * time.Hour)
		require.NoError(s, ops.EndRestored(ctx, note))
		_, _ = s.payer.Pay(ctx, order)
		assert.Equal(s, 1, s.sim.Withdrawals(), "paid twice")
	})
}

// strayBehindAnOpenKey leaves key 1 open and held, and key 2 parked.
func (s *shop) strayBehindAnOpenKey() (first, second string) {
	ctx, ops := s.Context(), s.client.Operations
	s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
	first = s.record().Withdrawals[0].RecordID
	time.Sleep(time.Hour)
	failOver := s.replica()
	require.NoError(s, ops.Resolve(ctx, first, payonce.NotRun(time.Now()).With(note)))
	cfg := s.sim.Config()
	cfg.KeyStore = s.store
	cfg.Transport = transportOf(func(r *http.Request) (*http.Response, error) {
		if r.URL.Path != withdrawals {
			return s.sim.RoundTrip(r)
		}
		time.Sleep(20 * time.Second)
		return nil, io.ErrUnexpectedEOF
	})
	_, slow := newPayer(s.T, cfg, policy)
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = slow.Retry(ctx, order) })
	time.Sleep(5 * time.Second)
	failOver()
	require.NoError(s, ops.Restored(ctx, note))
	wg.Wait()
	time.Sleep(time.Hour)
	return first, s.record().Withdrawals[1].RecordID
}

func (s *shop) holdConfirmingCheck() {
	ctx, ops := s.Context(), s.client.Operations
	found := 0
	for op, err := range ops.All(ctx, payonce.Filter{}) {
		require.NoError(s, err)
		if op.Kind == payonce.KindCheck && op.State == payonce.StateOpen {
			require.Equal(s, "payout:order-1", op.Group.Name)
			require.NoError(s, ops.Hold(ctx, op.RecordID, note))
			found++
		}
	}
	require.Equal(s, 1, found)
}

func TestAHoldOnAConfirmingCheckStopsTheOrder(t *testing.T) {
	for _, when := range []string{"under way", "left open"} {
		t.Run(when, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				require.NoError(s, ops.Restored(ctx, note))
				require.NoError(s, ops.EndRestored(ctx, note))
				s.payThrough(withdrawals, payoncetest.Refused, 2, 0)
				if when == "left open" {
					s.payThrough(checks, payoncetest.RequestLost, 2, 0)
					s.holdConfirmingCheck()
					_, _ = s.payer.Pay(ctx, order)
				} else {
					s.sim.ScriptPath(checks, payoncetest.Slow(20*time.Second))
					var wg sync.WaitGroup
					wg.Go(func() { _, _ = s.payer.Pay(ctx, order) })
					time.Sleep(5 * time.Second)
					s.holdConfirmingCheck()
					wg.Wait()
				}
				assert.Zero(s, s.sim.Withdrawals(), "paid while one of the order's operations is held")
			})
		})
	}
}
