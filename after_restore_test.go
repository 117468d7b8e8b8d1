package payonce_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// A restored store does not know when Aeses stored a refusal, so Aeses may forget it
// before the request that got no answer lands.
func TestReplayedRefusalAfterARestore(t *testing.T) {
	bubble(t, "with a request astray", func(t *testing.T) {
		cfg := configWith(&tape{replies: []reply{lost, coded(402, "insufficient_funds").replayed()}})
		cfg.KeyStore = payoncetest.NewMemoryStore()
		client := newClient(t, cfg)
		require.NoError(t, client.Operations.Restored(t.Context(), payonce.Note{By: "on-call"}))

		_, err := client.Withdrawals.Create(t.Context(), payout, key)
		_ = requireKind(t, err, payonce.ErrOutcomeUnknown)
	})
}

// A retry may have paid since the provider was asked, in a commit that the store lost.
func TestNotRunFromBeforeARestore(t *testing.T) {
	bubble(t, "on a freed key", func(t *testing.T) {
		cfg := configWith(coded(401, "unauthorized"))
		cfg.KeyStore = payoncetest.NewMemoryStore()
		client := newClient(t, cfg)
		ops, note := client.Operations, payonce.Note{By: "on-call"}
		_, err := client.Withdrawals.Create(t.Context(), payout, key)
		id, asked := requireKind(t, err, payonce.ErrNotExecuted).RecordID, time.Now()

		time.Sleep(time.Hour)
		require.NoError(t, ops.Restored(t.Context(), note))
		time.Sleep(time.Hour)
		require.ErrorIs(t, ops.Resolve(t.Context(), id, payonce.NotRun(asked)), payonce.ErrSenderLive)
		require.NoError(t, ops.EndRestored(t.Context(), time.Now(), note))
		require.ErrorIs(t, ops.Resolve(t.Context(), id, payonce.NotRun(asked)), payonce.ErrSenderLive)
		require.NoError(t, ops.Resolve(t.Context(), id, payonce.NotRun(time.Now())))
	})
}

// A request that the store lost may land after the provider has listed what ran.
func TestARestoreEndsOnlyOnALateEnoughAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newShop(t), t.Context()
		require.NoError(t, s.Operations.Restored(ctx, onCall))
		require.ErrorIs(t, s.Operations.EndRestored(ctx, time.Now(), onCall), payonce.ErrSenderLive)
		time.Sleep(15*time.Minute - time.Second)
		early := time.Now()
		time.Sleep(time.Hour)
		require.ErrorIs(t, s.Operations.EndRestored(ctx, early, onCall), payonce.ErrSenderLive)
		require.ErrorContains(t, s.Operations.EndRestored(ctx, time.Time{}, onCall), "needs the time")
		require.True(t, must(s.Operations.RestoredStatus(ctx)).InForce)

		require.NoError(t, s.Operations.EndRestored(ctx, early.Add(time.Second), onCall))
		require.False(t, must(s.Operations.RestoredStatus(ctx)).InForce)
	})
}

// replica copies the store as it stands. Calling the result fails over to that copy.
func (s *shop) replica() (failOver func()) {
	ctx, copied := s.t.Context(), payoncetest.NewMemoryStore()
	for _, r := range must(s.store.KeyStore.List(ctx, payonce.Query{Before: "~", Limit: 1000})) {
		last := r.Version
		r.Version = 1
		require.True(s.t, must(copied.Insert(ctx, r)))
		for r.Version++; r.Version <= last; r.Version++ {
			require.True(s.t, must(copied.Swap(ctx, r)))
		}
	}
	return func() {
		synctest.Wait()
		s.store.KeyStore = copied
	}
}

// hang leaves a call five seconds into an attempt that takes 20 and gets no answer.
func (s *shop) hang() *sync.WaitGroup {
	slow := s.client(func(cfg *payonce.Config) {
		cfg.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			time.Sleep(20 * time.Second)
			return lost.RoundTrip(r)
		})
	})
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = slow.Withdrawals.Create(s.t.Context(), payout, key, oneTry) })
	time.Sleep(5 * time.Second)
	return &wg
}

func TestRestoredsHoldSurvivesASenderThatTheStoreLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		id := s.leaveOpen("k", payoncetest.RequestLost)
		failOver := s.replica()

		// A repeat registers (a commit that is lost), and its attempt hangs for 20 s.
		wg := s.hang()
		failOver()
		require.NoError(t, s.Operations.Restored(t.Context(), onCall))
		require.True(t, must(s.Operations.Get(t.Context(), id)).Held)
		wg.Wait()

		assert.True(t, s.op("k").Held, "the hold survives a sign-off")
		assert.Len(t, s.op("k").History.Decisions, 1)
		s.recover()
		assert.Zero(t, s.sim.Withdrawals(), "nobody released it")
	})
}

func TestASuccessIsRecordedThoughItsRecordWasLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		failOver := s.replica()
		s.sim.Script(payoncetest.Slow(10 * time.Second))
		var wg sync.WaitGroup
		wg.Go(func() { _, err := s.pay(key); assert.NoError(t, err) })
		time.Sleep(5 * time.Second)
		failOver()
		require.NoError(t, s.Operations.Restored(t.Context(), onCall))
		wg.Wait() // the success arrives at a store that works
		time.Sleep(25 * time.Hour)
		_, _ = s.pay(key)
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
}

func TestASecondRestoreCountsThoughItsNoteIsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newShop(t), t.Context()
		id := s.leaveOpen("k", payoncetest.RequestLost)
		require.NoError(t, s.Operations.Restored(ctx, onCall))
		time.Sleep(time.Hour)
		asked := time.Now() // the provider says, rightly, that it has not run
		failOver := s.replica()

		time.Sleep(time.Minute)
		require.NoError(t, s.Operations.Release(ctx, id, onCall))
		s.recover()
		require.Equal(t, 1, s.sim.Withdrawals())
		failOver()
		require.NoError(t, s.Operations.Restored(ctx, onCall))

		assert.ErrorIs(t, s.Operations.Resolve(ctx, id, payonce.NotRun(asked)), payonce.ErrSenderLive)
		_, err := s.pay(key)
		assert.NotErrorIs(t, err, payonce.ErrNotExecuted, "it was paid")
	})
}

func TestARestoredStoresWordIsNoProofForAGeneratedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newShop(t), t.Context()
		s.sim.Script(payoncetest.Refused)
		_, err := s.pay(oneTry)
		e := requireKind(t, err, payonce.ErrNotExecuted)
		failOver := s.replica()
		must(s.pay(payonce.WithKey(e.Key))) // as the error advises
		failOver()
		require.NoError(t, s.Operations.Restored(ctx, onCall))
		_, err = s.Operations.Resume(ctx, e.RecordID)
		assert.NotErrorIs(t, err, payonce.ErrNotExecuted)
		assert.NotErrorIs(t, s.op(e.Key).Err, payonce.ErrNotExecuted)
	})
}

func TestARecordThatASenderPutsBackIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		failOver := s.replica()
		wg := s.hang()
		failOver()
		require.NoError(t, s.Operations.Restored(t.Context(), onCall))
		wg.Wait()
		s.recover()
		assert.Zero(t, s.sim.Withdrawals(), "Restored holds every open operation")
	})
}

func TestRestoredsHoldSurvivesRecoversReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.leaveOpen("k", payoncetest.RequestLost)
		var failOver func()
		worker := s.client(func(cfg *payonce.Config) {
			cfg.Retry.MaxAttempts = 1
			cfg.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
				failOver = s.replica() // only the sign-off is lost
				return lost.RoundTrip(r)
			})
		})
		require.NoError(t, worker.Operations.Recover(t.Context(), func(context.Context, payonce.Recovered) error {
			time.Sleep(20 * time.Second) // the handler waits for the same database
			failOver()
			assert.NoError(t, s.Operations.Restored(t.Context(), onCall))
			assert.True(t, s.op("k").Held)
			time.Sleep(5 * time.Second)
			return nil
		}))
		assert.True(t, s.op("k").Held, "the hold is gone")
		assert.Len(t, s.op("k").History.Decisions, 1)
		s.recover()
		assert.Zero(t, s.sim.Withdrawals())
	})
}

func TestASuccessIsRecordedThoughItsKeysReuseWasLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newShop(t), t.Context()
		s.sim.Script(payoncetest.Refused)
		_, err := s.Withdrawals.Create(ctx, otherPayout(), key, oneTry)
		_ = requireKind(t, err, payonce.ErrNotExecuted)
		failOver := s.replica()
		s.sim.Script(payoncetest.Slow(10 * time.Second))
		var wg sync.WaitGroup
		wg.Go(func() { _, err := s.pay(key); assert.NoError(t, err) })
		time.Sleep(5 * time.Second)
		failOver()
		require.NoError(t, s.Operations.Restored(ctx, onCall))
		wg.Wait()
		assert.Equal(t, payonce.StateSucceeded, s.op("k").State)
		time.Sleep(25 * time.Hour)
		_, _ = s.pay(key)
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
}

func TestARestoreCountsInEitherOfAClientsNamespaces(t *testing.T) {
	s := newShop(t)
	require.NoError(t, s.client(func(cfg *payonce.Config) { cfg.Aeses.Namespace, cfg.Leeri.Namespace = "screen", "screen" }).Operations.Restored(t.Context(), onCall))
	s.Client = s.client(func(cfg *payonce.Config) { cfg.Leeri.Namespace = "screen" })
	s.leaveOpen("k", payoncetest.Refused)
}
