package payout_test

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// numbered yields n orders, and counts those that were asked for.
func numbered(n int, taken *atomic.Int64) iter.Seq[payout.Order] {
	return func(yield func(payout.Order) bool) {
		for i := range n {
			if taken.Add(1); !yield(withID(fmt.Sprint(i))) {
				return
			}
		}
	}
}

func (s *shop) payAll(ctx context.Context, n int, opts payout.BatchOptions) map[payout.State]int {
	states := map[payout.State]int{}
	for o, res := range s.payer.PayAll(ctx, numbered(n, new(atomic.Int64)), opts) {
		assert.Equal(s, o.ID, res.OrderID)
		states[res.State]++
	}
	return states
}

func TestPayAllIsBoundedAndYieldsAsEachEnds(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetLatency(100 * time.Millisecond)
		s.sim.Script(payoncetest.Slow(10 * time.Second))
		var taken atomic.Int64
		var ended []time.Duration
		start := time.Now()
		for _, res := range s.payer.PayAll(s.Context(), numbered(91, &taken), payout.BatchOptions{Concurrency: 10}) {
			assert.Equal(s, payout.Paid, res.State)
			assert.LessOrEqual(s, int(taken.Load())-len(ended), 11)
			ended = append(ended, time.Since(start))
		}
		assert.Equal(s, 2*time.Second, ended[89], "nine at a time pass the slow one")
		assert.Greater(s, ended[90], 10*time.Second)
		assert.Equal(s, 91, s.sim.Withdrawals())
	})
}

func TestPayAllRetriesOnlyIfAsked(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetBalance("1255")
		assert.Equal(s, map[payout.State]int{payout.Paid: 10, payout.Rejected: 90}, s.payAll(s.Context(), 100, payout.BatchOptions{}))
		s.sim.SetBalance("100000")
		assert.Equal(s, 90, s.payAll(s.Context(), 100, payout.BatchOptions{})[payout.Rejected])
		assert.Equal(s, 100, s.payAll(s.Context(), 100, payout.BatchOptions{RetryRejected: true})[payout.Paid])
		assert.Equal(s, 100, s.sim.Withdrawals())
	})
}

func TestPayAllStopsWithItsContext(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetLatency(time.Second)
		ctx, cancel := context.WithTimeout(s.Context(), 3500*time.Millisecond)
		defer cancel()
		assert.Equal(s, map[payout.State]int{payout.Paid: 5, payout.Pending: 5}, s.payAll(ctx, 1e9, payout.BatchOptions{Concurrency: 5}))
	})
}

func TestLeavingPayAllEarlyLeavesNothingUnknown(t *testing.T) {
	withShop(t, func(s *shop) {
		s.sim.SetLatency(time.Second)
		s.sim.ScriptPath(withdrawals, payoncetest.Slow(5*time.Second))
		for range s.payer.PayAll(s.Context(), numbered(1e9, new(atomic.Int64)), payout.BatchOptions{Concurrency: 5}) {
			break
		}
		stats, err := s.client.Operations.Stats(s.Context())
		assert.NoError(s, err)
		assert.Zero(s, stats.Open.Count)
		assert.Equal(s, 5, s.sim.Withdrawals())
	})
}

func TestAPanicInPayAllReachesItsCaller(t *testing.T) {
	withShop(t, func(s *shop) {
		s.store.around = func(string, string, func() error) error { panic("a bug in the store") }
		assert.PanicsWithValue(s, "a bug in the store", func() { s.payAll(s.Context(), 100, payout.BatchOptions{}) })
	})
}
