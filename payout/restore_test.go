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

func copyOf(t *testing.T, store payonce.KeyStore) *payoncetest.MemoryStore {
	ctx, copied := t.Context(), payoncetest.NewMemoryStore()
	rows, err := store.List(ctx, payonce.Query{Before: "~", Limit: 1000})
	require.NoError(t, err)
	for _, r := range rows {
		last := r.Version
		r.Version = 1
		_, _ = copied.Insert(ctx, r)
		for r.Version++; r.Version <= last; r.Version++ {
			_, _ = copied.Swap(ctx, r)
		}
	}
	return copied
}

// replica copies the store as it stands. Calling the result fails over to that copy.
func (s *shop) replica() (failOver func()) {
	copied := copyOf(s.T, s.store.KeyStore)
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
		s.endRestore()
		s.recover()
		assert.Zero(s, s.sim.Withdrawals(), "the latest check said sanctioned")
	})
}

func TestAKeyThatASenderPutsBackDoesNotPayBesideAnEarlierOne(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		first, second := s.strayBehindAnOpenKey()
		require.NoError(s, ops.Release(ctx, first, note))
		s.endRestore()
		s.recover()
		s.pay(payout.Review, 2, 0)

		require.NoError(s, ops.Resolve(ctx, second, payonce.NotRun(time.Now())))
		verdict := func() explain.Standing {
			standing, _, _ := explain.OrderVerdict(s.record())
			return standing
		}
		s.payThrough(withdrawals, payoncetest.AnswerLost, 3, 1)
		assert.NotEqual(s, explain.NotRun, verdict())
		s.pay(payout.Paid, 3, 1)
		assert.Equal(s, explain.Ran, verdict())
	})
}

func TestARestoreDuringACheckStopsThePayout(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
		require.NoError(s, ops.Restored(ctx, note))
		s.endRestore()
		s.sim.ScriptPath(checks, payoncetest.Slow(20*time.Second))
		var wg sync.WaitGroup
		wg.Go(func() { _, _ = s.payer.Pay(ctx, order) })
		time.Sleep(5 * time.Second)
		require.NoError(s, ops.Restored(ctx, note))
		wg.Wait()
		assert.Zero(s, s.sim.Withdrawals(), "paid 15 s into Restored")
	})
}

func TestACheckAfterARestoreStopsTheOrderThoughTheCallerLeaves(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		require.NoError(s, ops.Restored(ctx, note))
		require.NoError(s, ops.Release(ctx, s.record().Withdrawals[0].RecordID, note))
		s.endRestore()
		s.status("sanctioned")
		short, cancel := context.WithCancel(ctx)
		defer cancel()
		s.before("Swap", "leeri", cancel) // the context ends as the answer is recorded
		_, _ = s.payer.Pay(short, order)
		require.Len(s, s.sim.AllEffects(), 2, "the new check ran")
		s.status("clear")
		s.pay(payout.Review, 2, 0)
		s.recover()
		assert.Zero(s, s.sim.Withdrawals(), "the store holds a check that says sanctioned")
	})
}

// slowPayer gets each answer from path 20 s late.
func (s *shop) slowPayer(path string) *payout.Payer {
	cfg := s.sim.Config()
	cfg.KeyStore = s.store
	cfg.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
		resp, err := s.sim.RoundTrip(r)
		if r.URL.Path == path {
			time.Sleep(20 * time.Second)
		}
		return resp, err
	})
	_, slow := newPayer(s.T, cfg, policy)
	return slow
}

// payAcross makes a Retry that is paid before a failover, and answered after Restored.
func (s *shop) payAcross(failOver func()) {
	slow := s.slowPayer(withdrawals)
	var wg sync.WaitGroup
	wg.Go(func() { _, err := slow.Retry(s.Context(), order); assert.NoError(s, err) })
	time.Sleep(5 * time.Second)
	failOver()
	require.NoError(s, s.client.Operations.Restored(s.Context(), note))
	wg.Wait()
}

func TestASuccessBehindAnOpenKeyPaysTheOrder(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		first := s.record().Withdrawals[0].RecordID
		time.Sleep(time.Hour)
		failOver := s.replica()
		require.NoError(s, ops.Resolve(ctx, first, payonce.NotRun(time.Now()).With(note)))
		s.payAcross(failOver)

		time.Sleep(time.Hour) // Aeses has one withdrawal, and the store has it too
		require.Equal(s, 1, s.sim.Withdrawals())
		require.Equal(s, payonce.StateSucceeded, s.record().Withdrawals[1].State)
		require.NoError(s, ops.Release(ctx, first, note))
		s.endRestore()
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
		s.payAcross(failOver)

		stored, err := ops.Lookup(ctx, payonce.KindWithdrawal, "payout:order-1:withdrawal:2")
		require.NoError(s, err)
		require.Equal(s, payonce.StateSucceeded, stored.State)
		time.Sleep(25 * time.Hour)
		s.endRestore()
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
	cfg.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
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

func TestAfterARestoreLeeriReplaysNoLostCheck(t *testing.T) {
	for name, fault := range map[string]payoncetest.Fault{"answered": payoncetest.None, "left to Recover": payoncetest.AnswerLost} {
		t.Run(name, func(t *testing.T) {
			withShop(t, func(s *shop) {
				s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				restore := s.replica()
				s.rescreen(payout.Pending)
				s.status("sanctioned")
				s.rescreen(payout.Blocked)
				restore()
				require.NoError(s, s.client.Operations.Restored(s.Context(), note))
				s.endRestore()

				s.sim.Break(checks, fault)
				_, _ = s.payer.Pay(s.Context(), order)
				s.sim.Break(checks, payoncetest.None)
				s.recover()
				s.pay(payout.Blocked, 4, 0)
			})
		})
	}
}

func TestALostChecksAnswerIsNotTakenForThatOfItsSuccessor(t *testing.T) {
	withShop(t, func(s *shop) {
		failOver := s.replica()
		slow := s.slowPayer(checks)
		var wg sync.WaitGroup
		wg.Go(func() { _, _ = slow.Pay(s.Context(), order) }) // Leeri says clear
		time.Sleep(5 * time.Second)
		failOver()
		require.NoError(s, s.client.Operations.Restored(s.Context(), note))
		s.status("sanctioned")
		s.sim.Break(checks, payoncetest.RequestLost)
		_, err := s.payer.Rescreen(s.Context(), order, note)
		require.Error(s, err)
		s.sim.Break(checks, payoncetest.None)
		wg.Wait()
		s.endRestore()
		s.pay(payout.Blocked, 2, 0)
	})
}
