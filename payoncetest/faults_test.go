package payoncetest_test

import (
	"context"
	"fmt"
	"io"
	"net/http/httptrace"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

func TestNetworkFaultsLeaveTheKeyGoodForARetry(t *testing.T) {
	for _, tc := range []struct {
		fault             payoncetest.Fault
		status            int
		broken            bool
		requests, effects int
	}{
		{fault: payoncetest.None, status: 201, requests: 1, effects: 1},
		{fault: payoncetest.Refused, broken: true},
		{fault: payoncetest.RequestLost, broken: true},
		{fault: payoncetest.AnswerLost, broken: true, requests: 1, effects: 1},
		{fault: payoncetest.CutOff, status: 201, broken: true, requests: 1, effects: 1},
		{fault: payoncetest.ErrorBefore, status: 503, requests: 1},
		{fault: payoncetest.ErrorAfter, status: 502, requests: 1, effects: 1},
		{fault: payoncetest.Replaced(499), status: 499, requests: 1, effects: 1},
		{fault: payoncetest.Replaced(400), status: 400, requests: 1, effects: 1},
		{fault: payoncetest.RateLimited(time.Second), status: 429, requests: 1},
		{fault: payoncetest.Slow(time.Millisecond), status: 201, requests: 1, effects: 1},
		{fault: payoncetest.SlowWork(time.Millisecond), status: 201, requests: 1, effects: 1},
	} {
		t.Run(tc.fault.String(), func(t *testing.T) {
			onEachProvider(t, func(t *testing.T, w wire, c call) {
				w.Script(tc.fault)
				r, err := w.try(t.Context(), c)
				assert.Equal(t, tc.broken, err != nil, "error: %v", err)
				assert.Equal(t, tc.status, r.status)
				assert.Equal(t, tc.requests, w.Requests())
				assert.Len(t, w.AllEffects(), tc.effects)

				retry := w.expect(201, c)
				require.Len(t, w.AllEffects(), 1)
				assert.Contains(t, retry.body, w.AllEffects()[0].ID)
			})
		})
	}
}

func TestCutOffSendsHalfOfTheBody(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.CutOff, payoncetest.None, payoncetest.CutOff)
		cut, err := w.try(t.Context(), aCheck)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		whole := w.expect(201, aCheck).body
		assert.Equal(t, whole[:len(whole)/2], cut.body)

		_ = w.expectNoAnswer(aLinkDelete)
		assert.Len(t, w.AllEffects(), 2)
	})
}

func TestGatewayErrorsAreNotTheProviders(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.ErrorAfter)
		r := w.expect(502, aWithdrawal)
		assert.Equal(t, "text/html", r.header.Get("Content-Type"))
		assert.NotContains(t, r.header, "Request-Id")

		w.Script(payoncetest.Replaced(403), payoncetest.Replaced(400))
		assert.Equal(t, "text/html", w.expect(403, aWithdrawal).header.Get("Content-Type"))
		r = w.expect(400, aWithdrawal)
		assert.Equal(t, "application/json", r.header.Get("Content-Type"))
		assert.JSONEq(t, `{"message":"Bad Request"}`, r.body)
	})
	assert.Panics(t, func() { payoncetest.Replaced(502) })
}

func TestABrokenPathStaysBrokenAndSparesTheRest(t *testing.T) {
	bothWays(t, func(_ *testing.T, w wire) {
		w.Break(aWithdrawal.path, payoncetest.ErrorBefore)
		w.ScriptPath(aWithdrawal.path, payoncetest.ErrorAfter)
		for range 3 {
			w.expect(503, aWithdrawal)
			w.expect(201, aCheck)
		}
		w.Break(aWithdrawal.path, payoncetest.None)
		w.expect(502, aWithdrawal)
		w.expect(201, aWithdrawal)
	})
}

func TestRateLimitedRoundsRetryAfterUp(t *testing.T) {
	onEachProvider(t, func(t *testing.T, w wire, c call) {
		for wait, want := range map[time.Duration]string{-time.Hour: "0", 0: "0", 1500 * time.Millisecond: "2", time.Minute: "60"} {
			w.Script(payoncetest.RateLimited(wait))
			r := w.expect(429, c)
			assert.Equal(t, want, r.header.Get("Retry-After"))
			assert.NotEmpty(t, r.field("error", "code"))
		}
	})
}

func TestFaultsInTheWorkSpareAReplay(t *testing.T) {
	onEachProvider(t, func(t *testing.T, w wire, c call) {
		first := w.expect(201, c)
		w.Script(payoncetest.StoredErrorBefore, payoncetest.StoredErrorAfter, payoncetest.SlowWork(time.Hour))
		for range 3 {
			assert.Equal(t, first.body, w.expect(201, c).body)
		}
	})
}

func TestSlowFaultsOutliveTheClient(t *testing.T) {
	for fault, effectsAtOnce := range map[payoncetest.Fault]int{
		payoncetest.Slow(10 * time.Second):     1,
		payoncetest.SlowWork(10 * time.Second): 0,
		payoncetest.Delayed(10 * time.Second):  0,
	} {
		for _, c := range []call{aWithdrawal, aCheck} {
			t.Run(fault.String()+c.path, func(t *testing.T) {
				inMemory(t, func(t *testing.T, w wire) {
					w.Script(fault, fault)
					start := time.Now()
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					_, err := w.try(ctx, c)
					require.Error(t, err)
					assert.LessOrEqual(t, time.Since(start), time.Second)

					advance(10*time.Second - time.Since(start) - time.Nanosecond)
					assert.Len(t, w.AllEffects(), effectsAtOnce)
					advance(time.Nanosecond)
					assert.Len(t, w.AllEffects(), 1)

					// The bubble must be able to end while this one is still to come.
					ctx, cancel = context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					_, err = w.try(ctx, c.withKey("unfinished"))
					require.Error(t, err)
				})
			})
		}
	}
}

func TestSlowHoldsBackOnlyTheAnswer(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.Slow(time.Minute))
		start := time.Now()
		slow := w.start(aCheck)
		assert.Equal(t, w.expect(201, aCheck).body, (<-slow).body)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestDelayedRequestMeetsItsOwnRetry(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.Delayed(time.Minute))
		_ = w.expectNoAnswer(aWithdrawal)
		assert.False(t, w.expect(201, aWithdrawal).replayed())
		assert.Equal(t, 1, w.Requests())
		advance(time.Minute)
		assert.Equal(t, 2, w.Requests())
		assert.Equal(t, 1, w.Withdrawals())
	})
}

func TestOnlyRefusedGetsNoConnection(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		var events []string
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GetConn: func(string) { events = append(events, "get") },
			GotConn: func(info httptrace.GotConnInfo) { events = append(events, "got "+info.Conn.RemoteAddr().String()) },
		})
		w.Script(payoncetest.Refused, payoncetest.RequestLost)
		_, err := w.try(ctx, aCheck)
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		_, err = w.try(ctx, aCheck)
		require.Error(t, err)
		_, err = w.try(ctx, aCheck)
		require.NoError(t, err)
		assert.Equal(t, []string{"get", "get", "got pipe", "get", "got pipe"}, events)
	})
}

func TestScriptsAreConsumedInOrder(t *testing.T) {
	bothWays(t, func(_ *testing.T, w wire) {
		w.RandomFaults(1, 1, payoncetest.ErrorAfter)
		w.Script(payoncetest.ErrorBefore, payoncetest.Fault{})
		w.Script(payoncetest.ErrorBefore)
		w.ScriptPath("/v1/withdrawals", payoncetest.RateLimited(0))
		w.expect(503, aCheck)
		w.expect(429, aWithdrawal)
		w.expect(201, aWithdrawal)
		w.expect(503, aWithdrawal)
		w.expect(502, aWithdrawal)
		w.RandomFaults(1, 0)
		w.expect(201, aWithdrawal)
	})
}

func TestRandomFaultsFollowTheirSeedAndRate(t *testing.T) {
	outcomes := func(seed uint64, rate float64, faults ...payoncetest.Fault) (list []string, count map[string]int) {
		count = map[string]int{}
		inMemory(t, func(t *testing.T, w wire) {
			w.RandomFaults(seed, rate, faults...)
			for i := range 1000 {
				key, start := strconv.Itoa(i), time.Now()
				r, err := w.try(t.Context(), aWithdrawal.withKey(key))
				outcome := fmt.Sprint(r.status, err == nil, len(w.Effects(key)), time.Since(start))
				list = append(list, outcome)
				count[outcome]++
			}
		})
		return list, count
	}

	first, count := outcomes(7, 0.5)
	again, _ := outcomes(7, 0.5)
	other, _ := outcomes(8, 0.5)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, other)
	for _, outcome := range []string{
		"0 false 0 0s", "0 false 1 0s", "201 false 1 0s", "201 true 1 2s", "201 true 1 40s",
		"429 true 0 0s", "500 true 0 0s", "500 true 1 0s", "502 true 1 0s", "503 true 0 0s",
		"499 true 1 0s", "403 true 1 0s", "400 true 1 0s",
	} {
		assert.Contains(t, count, outcome)
	}

	_, count = outcomes(7, 0.2, payoncetest.ErrorBefore)
	assert.Len(t, count, 2)
	assert.InDelta(t, 200, count["503 true 0 0s"], 50)
}

func TestFaultString(t *testing.T) {
	assert.Equal(t, "[None AnswerLost Slow(2s)]",
		fmt.Sprint([]payoncetest.Fault{{}, payoncetest.AnswerLost, payoncetest.Slow(2 * time.Second)}))
}
