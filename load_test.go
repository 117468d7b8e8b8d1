package payonce_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

var charge = payonce.ChargeParams{Asset: "USDT", Chain: "ethereum", Amount: "1"}

func numbered(prefix string, i int) payonce.CallOption { return payonce.WithKey(fmt.Sprint(prefix, i)) }

// together runs n calls at once and waits for them.
func together(n int, call func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { call(i) })
	}
	wg.Wait()
}

// overload offers payouts at a steady rate, and returns the share that ended unknown
// and how many succeeded within the span.
func overload(t *testing.T, client *payonce.Client, perSecond int, span time.Duration) (unknownShare float64, succeeded int) {
	var unknown, inTime atomic.Int64
	var wg sync.WaitGroup
	start, calls := time.Now(), perSecond*int(span/time.Second)
	for range calls {
		wg.Go(func() {
			switch err := withdraw(payout)(t.Context(), client); {
			case errors.Is(err, payonce.ErrOutcomeUnknown):
				unknown.Add(1)
			case err == nil && time.Since(start) <= span:
				inTime.Add(1)
			}
		})
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	wg.Wait()
	return float64(unknown.Load()) / float64(calls), int(inTime.Load())
}

func requireOverloadHolds(t *testing.T, client *payonce.Client, limit int, span time.Duration) {
	unknown, succeeded := overload(t, client, 3*limit, span)
	used := float64(succeeded) / span.Seconds() / float64(limit)
	t.Logf("%.3f%% unknown, %.1f%% of the limit used", 100*unknown, 100*used)
	assert.LessOrEqual(t, unknown, 0.001)
	assert.GreaterOrEqual(t, used, 0.9)
}

func TestThreeTimesARateLimit(t *testing.T) {
	for _, tt := range []struct {
		limit         payoncetest.RateLimit
		latency, span time.Duration
	}{
		{payoncetest.RateLimit{PerSecond: 20, RetryAfter: time.Second}, 300 * time.Millisecond, 5 * time.Minute},
		{payoncetest.RateLimit{PerSecond: 20, RetryAfter: time.Second, FixedWindow: true}, 300 * time.Millisecond, 2 * time.Minute},
		{payoncetest.RateLimit{PerSecond: 20}, 300 * time.Millisecond, 2 * time.Minute},
		{payoncetest.RateLimit{PerSecond: 5, RetryAfter: time.Second, FixedWindow: true}, 20 * time.Millisecond, 2 * time.Minute},
		{payoncetest.RateLimit{PerSecond: 10, RetryAfter: time.Second}, 2 * time.Second, 2 * time.Minute},
	} {
		bubble(t, fmt.Sprint(tt), func(t *testing.T) {
			sim := payoncetest.NewSimulator()
			sim.SetRateLimit(tt.limit)
			sim.SetLatency(tt.latency)
			requireOverloadHolds(t, newClient(t, sim.Config()), tt.limit.PerSecond, tt.span)
		})
	}
}

// A gateway's 429 comes at once, while real answers take their time, some far longer
// than the rest.
func TestThreeTimesAGatewaysRateLimit(t *testing.T) {
	for _, fixed := range []bool{false, true} {
		bubble(t, fmt.Sprint("fixed window ", fixed), func(t *testing.T) {
			sim := payoncetest.NewSimulator()
			sim.SetRateLimit(payoncetest.RateLimit{PerSecond: 20, RetryAfter: time.Second, FixedWindow: fixed})
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(1, 0))
			client := newClient(t, configWith(transportFunc(func(req *http.Request) (*http.Response, error) {
				resp, err := sim.RoundTrip(req)
				if err != nil || resp.StatusCode == http.StatusTooManyRequests {
					return resp, err
				}
				mu.Lock()
				latency := time.Duration(math.Exp(random.NormFloat64()/2) * float64(300*time.Millisecond))
				mu.Unlock()
				select {
				case <-time.After(latency):
					return resp, nil
				case <-req.Context().Done():
					return nil, req.Context().Err()
				}
			})))
			requireOverloadHolds(t, client, 20, 3*time.Minute)
		})
	}
}

// spacing is a Limiter that lets one attempt through in each interval.
type spacing struct {
	mu    sync.Mutex
	every time.Duration
	next  time.Time
}

func (l *spacing) Wait(ctx context.Context) error {
	l.mu.Lock()
	wait := max(time.Until(l.next), 0)
	if deadline, _ := ctx.Deadline(); time.Until(deadline) < wait {
		l.mu.Unlock()
		return errors.New("the wait would outlast the deadline")
	}
	l.next = time.Now().Add(wait + l.every)
	l.mu.Unlock()
	time.Sleep(wait)
	return nil
}

func TestALimiterAtTheLimitMeetsNo429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		sim.SetRateLimit(payoncetest.RateLimit{PerSecond: 20, RetryAfter: time.Second})
		sim.SetLatency(300 * time.Millisecond)
		cfg := sim.Config()
		cfg.Aeses.Limiter = &spacing{every: time.Second / 20}
		cfg.Retry.AttemptTimeout = time.Second // far less than the wait for the limiter
		unknown, succeeded := overload(t, newClient(t, cfg), 60, 3*time.Minute)
		assert.Zero(t, unknown)
		assert.Zero(t, sim.RateLimited())
		assert.Greater(t, succeeded, 3550)
	})
}

func TestABrokenEndpointTakesNoOthersRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.sim.Break("/v1/charges", payoncetest.ErrorBefore)
		together(501, func(i int) {
			if i < 500 {
				assert.Error(t, errOf(s.Charges.Create(t.Context(), charge)))
				return
			}
			time.Sleep(3 * time.Second)
			s.sim.ScriptPath("/v1/withdrawals", payoncetest.AnswerLost)
			start := time.Now()
			assert.NoError(t, errOf(s.pay(key)))
			assert.Less(t, time.Since(start), time.Second)
		})
	})
}

func TestRetryAfterHoldsTheEndpoint(t *testing.T) {
	shopTest(t, "but for a probe a second", func(t *testing.T, s *shop) {
		s.sim.Break("/v1/withdrawals", payoncetest.RateLimited(time.Hour))
		assert.Equal(t, time.Hour, requireKind(t, errOf(s.pay()), payonce.ErrNotExecuted).RetryAfter)
		together(200, func(int) {
			assert.Greater(t, requireKind(t, errOf(s.pay()), payonce.ErrNotExecuted).RetryAfter, 58*time.Minute)
		})
		assert.InDelta(t, 90, s.sim.Requests(), 2)
		require.NoError(t, errOf(s.Charges.Create(t.Context(), charge, oneTry)), "another endpoint is not held")
	})
	shopTest(t, "until a probe succeeds", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.RateLimited(time.Hour))
		require.Error(t, errOf(s.pay()))
		start := time.Now()
		together(200, func(int) { assert.NoError(t, errOf(s.pay())) })
		assert.Equal(t, time.Second, time.Since(start))
	})
	shopTest(t, "and a call that was told to wait does not probe", func(t *testing.T, s *shop) {
		s.sim.SetLatency(time.Millisecond)
		s.sim.Script(payoncetest.RateLimited(time.Second), payoncetest.RateLimited(30*time.Second))
		start := time.Now()
		together(2, func(int) {
			assert.NoError(t, errOf(s.pay()))
			assert.GreaterOrEqual(t, time.Since(start), 30*time.Second)
		})
	})
}

func TestADateInRetryAfterIsReadAgainstTheAnswersOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		theirs := time.Now().Add(2 * time.Minute).UTC()
		busy := reply{status: 503}.with("Date", theirs.Format(http.TimeFormat)).with("Retry-After", theirs.Add(5*time.Second).Format(http.TimeFormat))
		var waits sync.Map
		together(40, func(int) {
			client, tp := taped(t, busy, created)
			if assert.NoError(t, withdraw(payout)(t.Context(), client)) {
				wait := tp.sent[1].at.Sub(tp.sent[0].at)
				assert.InDelta(t, 5.5, wait.Seconds(), 0.5)
				_, inStep := waits.LoadOrStore(wait, true)
				assert.False(t, inStep)
			}
		})
	})
}

func TestNoRetryStartsThatTheDeadlineWouldCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.sim.SetLatency(2 * time.Second)
		require.NoError(t, errOf(s.pay()))
		s.sim.Script(payoncetest.RateLimited(0))
		_, err := s.pay(key, payonce.WithRetry(payonce.RetryPolicy{MaxElapsed: 3 * time.Second}))
		assert.Equal(t, 1, requireKind(t, err, payonce.ErrNotExecuted).Attempts)
	})
}

func TestTheFirstRetryAfterAReusedConnectionDropsLeavesAtOnce(t *testing.T) {
	sim := payoncetest.NewSimulator()
	srv := sim.Listen()
	defer srv.Close()
	var waits []time.Duration
	cfg := srv.Config()
	cfg.Hook = func(ctx context.Context, e payonce.Event) context.Context {
		if e.Retry {
			waits = append(waits, e.Wait)
		}
		return ctx
	}
	client := newClient(t, cfg)
	require.NoError(t, withdraw(payout)(t.Context(), client))

	sim.Script(payoncetest.AnswerLost, payoncetest.AnswerLost)
	w, err := client.Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.Equal(t, 3, w.Attempts)
	assert.Zero(t, waits[0])
	assert.Positive(t, waits[1])
}

func TestAStoreThatIsDownForThreeSecondsFailsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newShop(t), time.Now()
		s.sim.SetLatency(200 * time.Millisecond)
		s.store.hook = func(_ context.Context, _ string, _ payonce.Record, do func() error) error {
			if since := time.Since(start); since < time.Second || since > 4*time.Second {
				return do()
			}
			if rand.IntN(2) == 0 {
				_ = do() // it commits, and the answer is lost
			}
			return errStoreDown
		}
		together(500, func(i int) {
			time.Sleep(time.Duration(i) * 10 * time.Millisecond)
			assert.NoError(t, errOf(s.pay(numbered("k", i))))
		})
		assert.Equal(t, 500, s.sim.Withdrawals())
		assert.Empty(t, s.list(payonce.StateOpen, 10))
	})
}

func TestAWriteThatCommittedInDoubtStillProves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, failed := newShop(t), map[string]bool{}
		s.store.hook = func(_ context.Context, op string, _ payonce.Record, do func() error) error {
			if err := do(); failed[op] {
				return err
			}
			failed[op] = true
			return errStoreDown
		}
		s.sim.Script(payoncetest.Refused)
		_ = requireKind(t, errOf(s.pay(key, oneTry)), payonce.ErrNotExecuted)
	})
}

type permanentError struct{ error }

func (permanentError) Permanent() bool { return true }

func TestAPermanentStoreErrorIsNotRetried(t *testing.T) {
	s, calls := newShop(t), 0
	s.store.hook = func(context.Context, string, payonce.Record, func() error) error {
		calls++
		return permanentError{errStoreDown}
	}
	_ = requireKind(t, errOf(s.pay(key)), payonce.ErrOutcomeUnknown)
	assert.Equal(t, 1, calls)
}

func TestWorkGrowsWithTheRivalsAndNotTheirSquare(t *testing.T) {
	for _, rivals := range []int{50, 500} {
		bubble(t, fmt.Sprint(rivals), func(t *testing.T) {
			s := newShop(t)
			var calls, written atomic.Int64
			s.store.hook = func(_ context.Context, _ string, r payonce.Record, do func() error) error {
				calls.Add(1)
				written.Add(int64(len(r.Data)))
				time.Sleep(time.Millisecond)
				return do()
			}
			s.sim.Break("/v1/withdrawals", payoncetest.ErrorBefore)
			time.AfterFunc(20*time.Second, func() { s.sim.Break("/v1/withdrawals", payoncetest.None) })
			together(rivals, func(int) { assert.NoError(t, errOf(s.pay(key))) })

			t.Logf("%d store calls, %d bytes written", calls.Load(), written.Load())
			assert.Equal(t, 1, s.sim.Withdrawals())
			assert.Less(t, calls.Load(), int64(20*rivals))
			assert.Less(t, written.Load(), int64(8<<10*rivals))
		})
	}
}

func TestColdCallersShareHTTP2Connections(t *testing.T) {
	var connections atomic.Int64
	srv := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(300 * time.Millisecond)
		_, _ = w.Write([]byte(created.body))
	}))
	srv.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 100}
	srv.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		connections.Add(1)
		return ctx
	}
	client := newClient(t, overHTTP2(t, srv))
	together(8000, func(int) { assert.NoError(t, withdraw(payout)(t.Context(), client)) })
	t.Log(connections.Load(), "connections")
	assert.Less(t, connections.Load(), int64(400))
}

// leaveCharges leaves charges open on a route that stays broken.
func (s *shop) leaveCharges(n int) {
	s.sim.Break("/v1/charges", payoncetest.ErrorBefore)
	for i := range n {
		require.Error(s.t, errOf(s.Charges.Create(s.t.Context(), charge, numbered("charge-", i), oneTry)))
	}
}

// shortPass runs Recover in a new process until time runs out.
func (s *shop) shortPass(length time.Duration, change func(*payonce.Config)) map[string]payonce.Recovered {
	ctx, cancel := context.WithTimeout(s.t.Context(), length)
	defer cancel()
	heard, err := recovered(ctx, s.client(change))
	if err != nil {
		require.ErrorIs(s.t, err, context.DeadlineExceeded)
	}
	return heard
}

func TestRecoverIsFair(t *testing.T) {
	shopTest(t, "to other endpoints", func(t *testing.T, s *shop) {
		s.leaveCharges(500)
		time.Sleep(time.Second)
		s.leaveOpen("payout", payoncetest.RequestLost)
		s.sim.Script(payoncetest.RequestLost)
		require.Error(t, screen(screening)(t.Context(), s.Client, payonce.WithKey("check"), oneTry))

		heard := s.shortPass(time.Second, func(*payonce.Config) {})
		assert.NotNil(t, heard["payout"].Response)
		assert.NotNil(t, heard["check"].Response)
	})

	// failingBut lets only the key "healthy" through.
	failingBut := func(s *shop) func(*payonce.Config) {
		return func(cfg *payonce.Config) {
			cfg.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
				if req.Header.Get("Idempotency-Key") != "healthy" {
					return reply{status: 502}.RoundTrip(req)
				}
				return s.sim.RoundTrip(req)
			})
		}
	}
	leave := func(s *shop) {
		for i := range 500 {
			s.leaveOpen(fmt.Sprint("failing-", i), payoncetest.RequestLost)
		}
		time.Sleep(time.Second)
		s.leaveOpen("healthy", payoncetest.RequestLost)
	}
	shopTest(t, "behind failing records of its own endpoint", func(t *testing.T, s *shop) {
		leave(s)
		start := time.Now()
		assert.Len(t, s.shortPass(5*time.Minute, failingBut(s)), 501, "the rest are reported as unknown")
		require.Len(t, s.sim.Effects("healthy"), 1)
		assert.Less(t, s.sim.Effects("healthy")[0].Time.Sub(start), 40*time.Second)
	})
	shopTest(t, "across passes that are cut short", func(t *testing.T, s *shop) {
		leave(s)
		for range 6 {
			s.shortPass(5*time.Second, failingBut(s))
		}
		assert.Len(t, s.sim.Effects("healthy"), 1)
	})
	shopTest(t, "when the handler hangs on some", func(t *testing.T, s *shop) {
		for i := range 100 {
			s.park(fmt.Sprint(i))
		}
		var heard sync.Map
		for range 4 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			assert.Error(t, s.Operations.Recover(ctx, func(ctx context.Context, r payonce.Recovered) error {
				heard.Store(r.Key, true)
				<-ctx.Done()
				return ctx.Err()
			}))
			cancel()
		}
		for i := range 100 {
			_, ok := heard.Load(fmt.Sprint(i))
			assert.True(t, ok, i)
		}
	})
}

func TestRecoverWaitsWhenItIsToldTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		for i := range 1000 {
			s.leaveOpen(fmt.Sprint(i), payoncetest.RequestLost)
		}
		s.sim.Break("/v1/withdrawals", payoncetest.RateLimited(2*time.Minute))
		s.shortPass(time.Minute, func(*payonce.Config) {})
		assert.LessOrEqual(t, s.sim.Requests(), 32+60, "those under way, then a probe a second")
	})
}

func TestAPanicReachesRecoversCaller(t *testing.T) {
	shopTest(t, "from the handler", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.AnswerLost)
		assert.PanicsWithValue(t, "a bug", func() {
			_ = s.Operations.Recover(t.Context(), func(context.Context, payonce.Recovered) error { panic("a bug") })
		})
		assert.NotNil(t, s.recover()["k"].Response)
	})
	shopTest(t, "from the hook", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.AnswerLost)
		assert.PanicsWithValue(t, "a bug", func() {
			s.shortPass(time.Minute, func(cfg *payonce.Config) {
				cfg.Hook = func(context.Context, payonce.Event) context.Context { panic("a bug") }
			})
		})
	})
}
