package payonce_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestRecover(t *testing.T) {
	errHandler := errors.New("the orders table is locked")
	failing := func(context.Context, payonce.Recovered) error { return errHandler }

	shopTest(t, "waits out a crashed sender, then reports once", func(t *testing.T, s *shop) {
		s.crashPaying(key)
		require.NoError(t, errOf(s.pay(payonce.WithKey("settled by its call"))))
		start := time.Now()
		heard := s.recover()
		assert.Equal(t, 90*time.Second, time.Since(start))

		require.Len(t, heard, 1)
		var w payonce.Withdrawal
		require.NoError(t, heard["k"].Response.Decode(&w))
		assert.Equal(t, s.sim.Effects("k")[0].ID, w.ID)
		assert.Equal(t, "/v1/withdrawals", heard["k"].Request.Path)
		assert.Len(t, s.sim.Effects("k"), 1)
		assert.Empty(t, s.recover())
	})
	shopTest(t, "leaves a live sender to finish", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.Slow(3 * time.Second))
		go func() { assert.NoError(t, errOf(s.pay(key))) }()
		synctest.Wait()
		start := time.Now()
		assert.Empty(t, s.recover())
		assert.Less(t, time.Since(start), 4*time.Second)
		assert.Equal(t, 1, s.sim.Requests())
	})
	shopTest(t, "reports again until the handler succeeds", func(t *testing.T, s *shop) {
		s.leaveOpen("paid", payoncetest.AnswerLost)
		s.leaveOpen("rejected", payoncetest.RequestLost)
		s.sim.SetBalance("1")
		require.ErrorIs(t, s.Operations.Recover(t.Context(), failing), errHandler)
		requests := s.sim.Requests()

		heard := s.recover()
		assert.NotNil(t, heard["paid"].Response)
		_ = requireKind(t, heard["rejected"].Err, payonce.ErrRejected)
		assert.Equal(t, requests, s.sim.Requests())
		assert.Empty(t, s.recover())
	})
	shopTest(t, "reports what is still unknown and keeps it open", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.AnswerLost)
		s.sim.RandomFaults(1, 1, payoncetest.Refused)
		for range 2 {
			_ = requireKind(t, s.recover()["k"].Err, payonce.ErrOutcomeUnknown)
		}
		time.Sleep(23 * time.Hour)
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrKeyExpired)
		assert.Empty(t, s.recover())
	})
	shopTest(t, "never sends what is parked, generated or makes a secret", func(t *testing.T, s *shop) {
		s.park("parked")
		s.crashPaying()
		s.crash(func(c *payonce.Client) {
			_, _ = c.Webhooks.Create(t.Context(), payonce.WebhookParams{URL: "https://shop.example"}, payonce.WithKey("create"))
		})
		s.crash(func(c *payonce.Client) {
			_ = do(payonce.Leeri, "POST", "/v1/webhooks/wh_1/rotate", "")(t.Context(), c, payonce.WithKey("rotate"))
		})
		requests := s.sim.Requests()

		require.ErrorIs(t, s.Operations.Recover(t.Context(), failing), errHandler)
		heard := s.recover()
		require.Len(t, heard, 4)
		for _, r := range heard {
			_ = requireKind(t, r.Err, payonce.ErrNeedsReview)
		}
		assert.Empty(t, s.recover())
		assert.Len(t, s.list(payonce.StateOpen, 10), 3)
		assert.Equal(t, requests, s.sim.Requests())
	})
	shopTest(t, "follows a conflict with a call for review", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.RequestLost)
		require.NoError(t, withdraw(otherPayout())(t.Context(), newClient(t, s.sim.Config()), key))
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrKeyConflict)
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrNeedsReview)
		assert.Empty(t, s.recover())
	})
	shopTest(t, "is not held for hours by one sender", func(t *testing.T, s *shop) {
		s.crashPaying(key, payonce.WithRetry(payonce.RetryPolicy{MaxElapsed: 20 * time.Hour}))
		start := time.Now()
		assert.Empty(t, s.recover())
		assert.Equal(t, 10*time.Minute, time.Since(start))
	})
	shopTest(t, "survives a handler that exits or overwrites what it is given", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.AnswerLost)
		require.NoError(t, s.Operations.Recover(t.Context(), func(context.Context, payonce.Recovered) error {
			runtime.Goexit()
			return nil
		}))
		require.NoError(t, s.Operations.Recover(t.Context(), func(_ context.Context, r payonce.Recovered) error {
			clear(r.Request.Body)
			clear(r.Response.Raw)
			return nil
		}))
		assert.Empty(t, s.recover())
		w, err := s.pay(key)
		require.NoError(t, err)
		assert.Equal(t, payout.Amount, w.Amount)
	})
	shopTest(t, "leaves another namespace alone", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.RequestLost)
		heard, err := recovered(t.Context(), s.client(func(cfg *payonce.Config) { cfg.Aeses.Namespace += "-2" }))
		require.NoError(t, err)
		assert.Empty(t, heard)
	})
	shopTest(t, "works through many pages concurrently", func(t *testing.T, s *shop) {
		for i := range 600 {
			s.leaveOpen(fmt.Sprint(i), payoncetest.RequestLost)
		}
		start := time.Now()
		var calls atomic.Int32
		err := s.Operations.Recover(t.Context(), func(context.Context, payonce.Recovered) error {
			calls.Add(1)
			time.Sleep(time.Second)
			return errHandler
		})
		assert.ErrorContains(t, err, "590 more")
		assert.EqualValues(t, 600, calls.Load())
		assert.Less(t, time.Since(start), 30*time.Second)
		assert.Equal(t, 600, s.sim.Withdrawals())
	})
	shopTest(t, "returns the store's errors and sends nothing", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.RequestLost)
		for _, op := range []string{"list", "get", "swap"} {
			s.store.fail(op, false)
			heard, err := recovered(t.Context(), s.Client)
			assert.ErrorIs(t, err, errStoreDown)
			assert.Empty(t, heard)
		}
		assert.Zero(t, s.sim.Requests())
	})
	shopTest(t, "ends with its context", func(t *testing.T, s *shop) {
		s.crashPaying(key)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := recovered(ctx, s.Client)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
	})
}
