package payoncetest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/payonce/payonce/payoncetest"
)

// accepted sends c without a key until it gets a 429, and counts the rest.
func (w wire) accepted(c call) (n int) {
	for ; n < 1000; n++ {
		if r, _ := w.try(w.t.Context(), c.withKey()); r.status == 429 {
			break
		}
	}
	return n
}

func TestTheBucketRefillsEvenlyAndHoldsOneSecond(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.SetRateLimit(payoncetest.RateLimit{PerSecond: 20})
		assert.Equal(t, 20, w.accepted(aWithdrawal))
		assert.Equal(t, 20, w.accepted(aCheck), "each provider has its own limit")
		advance(250*time.Millisecond - 1)
		assert.Equal(t, 4, w.accepted(aWithdrawal))
		advance(1)
		assert.Equal(t, 1, w.accepted(aWithdrawal))
		advance(time.Hour)
		assert.Equal(t, 20, w.accepted(aWithdrawal))
		assert.Equal(t, 45, w.Withdrawals())

		w.SetRateLimit(payoncetest.RateLimit{})
		assert.Equal(t, 1000, w.accepted(aWithdrawal))
		assert.Equal(t, 5, w.RateLimited())
	})
}

func TestAFixedWindowRefillsAllAtOnce(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.SetRateLimit(payoncetest.RateLimit{PerSecond: 20, FixedWindow: true})
		advance(500 * time.Millisecond)
		assert.Equal(t, 20, w.accepted(aCheck))
		advance(500*time.Millisecond - 1)
		assert.Zero(t, w.accepted(aCheck))
		advance(1)
		assert.Equal(t, 20, w.accepted(aCheck))
	})
}

func TestTheLimitAnswersInTheProvidersEnvelopeAndStoresNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.SetRateLimit(payoncetest.RateLimit{PerSecond: 1, RetryAfter: 1500 * time.Millisecond})
		w.accepted(aWithdrawal)
		r := w.expectError(429, "rate_limited", aWithdrawal)
		assert.Equal(t, "rate_limit_error", r.field("error", "type"))
		assert.Equal(t, "2", r.header.Get("Retry-After"))

		w.SetRateLimit(payoncetest.RateLimit{PerSecond: 1})
		w.accepted(aCheck)
		assert.NotContains(t, w.expectError(429, "RATE_LIMITED", aCheck).header, "Retry-After")
		assert.False(t, w.expect(201, aWithdrawal).replayed())
	})
}

func TestLatencyDelaysEveryAnswerButNotTheWork(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		const latency = 300 * time.Millisecond
		w.SetLatency(latency)
		w.SetRateLimit(payoncetest.RateLimit{PerSecond: 1})
		w.Script(payoncetest.None, payoncetest.None, payoncetest.ErrorBefore)
		start := time.Now()
		for _, status := range []int{201, 429, 503} {
			w.expect(status, aWithdrawal)
		}
		assert.Equal(t, 3*latency, time.Since(start))
		assert.Equal(t, start, w.AllEffects()[0].Time)

		w.Script(payoncetest.SlowWork(time.Second))
		w.expect(201, aCheck)
		assert.Equal(t, 4*latency+time.Second, time.Since(start))
	})
}
