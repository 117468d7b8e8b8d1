package payonce_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// shopTest runs a subtest on a new shop in virtual time.
func shopTest(t *testing.T, name string, test func(*testing.T, *shop)) {
	bubble(t, name, func(t *testing.T) { test(t, newShop(t)) })
}

func TestARepeat(t *testing.T) {
	shopTest(t, "after a crash gets the same withdrawal", func(t *testing.T, s *shop) {
		s.crashPaying(key)
		w, err := s.pay(key)
		require.NoError(t, err)
		require.Len(t, s.sim.Effects("k"), 1)
		assert.Equal(t, s.sim.Effects("k")[0].ID, w.ID)
	})
	shopTest(t, "of a success sends nothing, even a year later", func(t *testing.T, s *shop) {
		want, err := s.pay(key)
		require.NoError(t, err)
		time.Sleep(365 * 24 * time.Hour)
		got, err := s.pay(key)
		require.NoError(t, err)
		want.Replayed, want.Attempts, want.Header = true, 0, nil
		assert.Equal(t, want, got)
		assert.Equal(t, 1, s.sim.Requests())
	})
	shopTest(t, "of an Aeses rejection stays rejected after a top-up", func(t *testing.T, s *shop) {
		s.sim.SetBalance("1")
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrRejected)
		s.sim.SetBalance("1000")
		time.Sleep(48 * time.Hour)
		_, err := s.pay(key)
		_ = requireKind(t, err, payonce.ErrRejected)
		assert.Equal(t, "insufficient_funds", apiError(t, err).Code)
		assert.True(t, apiError(t, err).Replayed)
		assert.Equal(t, 1, s.sim.Requests())
	})
	shopTest(t, "of an open operation 25 hours later sends nothing", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.AnswerLost)
		time.Sleep(25 * time.Hour)
		_ = requireKind(t, s.op("k").Err, payonce.ErrKeyExpired)
		for range 2 {
			_ = requireKind(t, errOf(s.pay(key)), payonce.ErrKeyExpired)
		}
		assert.Equal(t, payonce.StateParked, s.op("k").State)
		assert.Equal(t, 1, s.sim.Requests())
	})
	shopTest(t, "stops at 23 hours from the first send", func(t *testing.T, s *shop) {
		start := time.Now()
		s.leaveOpen("k", payoncetest.AnswerLost)
		time.Sleep(23*time.Hour - 5*time.Second)
		s.sim.RandomFaults(1, 1, payoncetest.ErrorBefore)
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrKeyExpired)
		assert.LessOrEqual(t, time.Since(start), 23*time.Hour)
		assert.Equal(t, payonce.StateParked, s.op("k").State)
	})
	shopTest(t, "of a key proved not executed takes any body and a new clock", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.Refused)
		_ = requireKind(t, errOf(s.pay(key, oneTry)), payonce.ErrNotExecuted)
		time.Sleep(48 * time.Hour)
		s.sim.Script(payoncetest.AnswerLost)
		w, err := s.Withdrawals.Create(t.Context(), otherPayout(), key)
		require.NoError(t, err)
		assert.Equal(t, otherPayout().Amount, w.Amount)
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
	shopTest(t, "with another request is a local conflict", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.AnswerLost)
		body := string(s.op("k").Request.Body)
		for _, other := range []invocation{withdraw(otherPayout()), do(payonce.Aeses, "POST", "/v1/charges", body)} {
			err := other(t.Context(), s.Client, key)
			_ = requireKind(t, err, payonce.ErrKeyConflict)
			var conflict *payonce.KeyConflictError
			require.ErrorAs(t, err, &conflict)
			assert.True(t, conflict.Local)
		}
		assert.Equal(t, 1, s.sim.Requests())
		assert.Equal(t, payonce.StateOpen, s.op("k").State)
	})
	shopTest(t, "spelled differently sends the stored bytes", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.AnswerLost)
		require.Error(t, screen(screening)(t.Context(), s.Client, key, oneTry))
		respelled := do(payonce.Leeri, "POST", "/v1/checks", "{\"address\": \"1abc\",\r\n\"asset\": \"BTC\", \"subject\": \"address\"}\n")
		require.NoError(t, respelled(t.Context(), s.Client, key))
		assert.Len(t, s.sim.Effects("k"), 1)
	})
	shopTest(t, "of a replayed 500 is parked", func(t *testing.T, s *shop) {
		s.park("k")
		_, err := s.pay(key)
		_ = requireKind(t, err, payonce.ErrNeedsReview)
		assert.Equal(t, 500, apiError(t, err).StatusCode)
		assert.Equal(t, 2, s.sim.Requests())
		assert.Len(t, s.sim.Effects("k"), 1)
	})
	shopTest(t, "of a provider's conflict is parked", func(t *testing.T, s *shop) {
		require.NoError(t, withdraw(otherPayout())(t.Context(), newClient(t, s.sim.Config()), key))
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrKeyConflict)
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrNeedsReview)
		assert.Equal(t, 2, s.sim.Requests())
	})
}

func TestIdentity(t *testing.T) {
	s := newShop(t)
	otherShop := s.client(func(cfg *payonce.Config) { cfg.Aeses.Namespace, cfg.Aeses.APIKey = "other/shop", "sk_test_other" })
	long := strings.Repeat("é", 254)
	for _, k := range []string{"Order-1", "order-1", "a/b", "a%2Fb", long + "a", long + "b"} {
		require.NoError(t, withdraw(payout)(t.Context(), s.Client, payonce.WithKey(k)))
		assert.LessOrEqual(t, len(s.op(k).RecordID), 255)
		assert.Len(t, s.sim.Effects(k), 1)
	}

	for _, call := range []invocation{withdraw(payout), screen(screening), deleteLink("1")} {
		require.NoError(t, call(t.Context(), s.Client, key))
	}
	require.NoError(t, withdraw(payout)(t.Context(), otherShop, key))
	assert.Len(t, s.sim.Effects("k"), 4)
	_ = requireKind(t, do(payonce.Leeri, "POST", "/v1/checks/", "")(t.Context(), s.Client, key), payonce.ErrKeyConflict)
	ops, err := s.Operations.Find(t.Context(), " k\n")
	require.NoError(t, err)
	assert.Len(t, ops, 3)
}

func TestCredentials(t *testing.T) {
	rotate := func(cfg *payonce.Config) { cfg.Aeses.APIKey, cfg.Leeri.APIKey = "sk_test_new", "sk_test_new" }

	shopTest(t, "an open Aeses record waits for its own API key", func(t *testing.T, s *shop) {
		s.leaveOpen("k", payoncetest.AnswerLost)
		rotated := s.client(rotate)
		_ = requireKind(t, withdraw(payout)(t.Context(), rotated, key), payonce.ErrNeedsReview)
		heard, err := recovered(t.Context(), rotated)
		require.NoError(t, err)
		_ = requireKind(t, heard["k"].Err, payonce.ErrNeedsReview)

		require.NoError(t, s.recover()["k"].Err)
		require.NoError(t, withdraw(payout)(t.Context(), rotated, key))
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
	shopTest(t, "an open Leeri record does not", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.AnswerLost)
		require.Error(t, screen(screening)(t.Context(), s.Client, key, oneTry))
		require.NoError(t, screen(screening)(t.Context(), s.client(rotate), key))
		assert.Len(t, s.sim.Effects("k"), 1)
	})
	shopTest(t, "live and test keys never see each other's records", func(t *testing.T, s *shop) {
		live := s.client(func(cfg *payonce.Config) { cfg.Aeses.APIKey = "sk_live_1" })
		for k, clients := range map[string][2]*payonce.Client{"a": {s.Client, live}, "b": {live, s.Client}} {
			w, err := clients[0].Withdrawals.Create(t.Context(), payout, payonce.WithKey(k))
			require.NoError(t, err)
			err = withdraw(payout)(t.Context(), clients[1], payonce.WithKey(k))
			_ = requireKind(t, err, payonce.ErrInvalidRequest)
			assert.ErrorContains(t, err, "Namespace")
			assert.ErrorContains(t, errOf(clients[1].Operations.Get(t.Context(), w.RecordID)), "Namespace")
			_ = requireKind(t, errOf(clients[1].Operations.Resume(t.Context(), w.RecordID)), payonce.ErrInvalidRequest)
		}
	})
}

func TestStoreFailures(t *testing.T) {
	for _, commit := range []bool{false, true} {
		suffix := fmt.Sprint(", committed ", commit)
		shopTest(t, "before the send"+suffix, func(t *testing.T, s *shop) {
			s.store.fail("insert", commit)
			_, err := s.pay(key)
			_ = requireKind(t, err, payonce.ErrOutcomeUnknown)
			assert.ErrorIs(t, err, errStoreDown)
			generated := requireKind(t, errOf(s.pay()), payonce.ErrNotExecuted)
			assert.Zero(t, s.sim.Requests())

			s.store.hook = nil
			s.recover()
			require.Error(t, errOf(s.Operations.Resume(t.Context(), generated.RecordID)))
			assert.Empty(t, s.sim.Effects(generated.Key), "not executed stays true")
		})
		shopTest(t, "after a success"+suffix, func(t *testing.T, s *shop) {
			s.store.fail("swap", commit)
			first, err := s.pay(key)
			require.NoError(t, err)
			s.store.hook = nil
			second, err := s.pay(key)
			require.NoError(t, err)
			assert.Equal(t, first.ID, second.ID)
			assert.Equal(t, 1, s.sim.Withdrawals())
		})
		shopTest(t, "after a proof"+suffix, func(t *testing.T, s *shop) {
			s.store.fail("swap", commit)
			s.sim.Script(payoncetest.Refused)
			_ = requireKind(t, errOf(s.pay(key, oneTry)), payonce.ErrOutcomeUnknown)
		})
	}
	shopTest(t, "a store that hangs", func(t *testing.T, s *shop) {
		hangOn := "insert"
		s.store.hook = func(ctx context.Context, op string, _ payonce.Record, do func() error) error {
			if op == hangOn {
				<-ctx.Done()
			}
			return do()
		}
		start := time.Now()
		_, err := s.pay(key)
		assert.ErrorContains(t, err, "KeyStore")
		assert.Equal(t, 90*time.Second, time.Since(start))
		assert.Zero(t, s.sim.Requests())

		hangOn = "swap"
		require.NoError(t, errOf(s.pay(key)))
		assert.Equal(t, 100*time.Second, time.Since(start))
	})
	shopTest(t, "a write that outlasts the deadline", func(t *testing.T, s *shop) {
		s.store.hook = func(_ context.Context, op string, _ payonce.Record, do func() error) error {
			err := do()
			if op == "insert" {
				time.Sleep(2 * time.Minute)
			}
			return err
		}
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrNotExecuted)
		assert.Zero(t, s.sim.Requests())
	})
	shopTest(t, "an answer too large to keep", func(t *testing.T, s *shop) {
		s.store.hook = func(_ context.Context, _ string, r payonce.Record, do func() error) error {
			if len(r.Data) > 1<<20 {
				return errStoreDown
			}
			return do()
		}
		big := s.client(func(cfg *payonce.Config) {
			cfg.Transport = reply{status: 201, body: created.body + strings.Repeat(" ", 2<<20)}
		})
		require.NoError(t, withdraw(payout)(t.Context(), big, key))
		assert.Equal(t, "wd_1", s.op("k").ResourceID)

		require.NoError(t, screenAll(batch)(t.Context(), big, payonce.WithKey("batch")))
		assert.Equal(t, payonce.StateOpen, s.op("batch").State, "a repeat can still fetch the items")

		s.store.hook = func(_ context.Context, op string, _ payonce.Record, do func() error) error {
			if op != "swap" {
				return do()
			}
			s.store.hook = nil
			return errStoreDown
		}
		require.NoError(t, withdraw(payout)(t.Context(), big, payonce.WithKey("blip")))
		assert.False(t, s.op("blip").Response.IDOnly, "one failed write loses no answer")
	})
}

func TestAnOutcomeIsRecordedAfterTheContextEnds(t *testing.T) {
	s := newShop(t)
	ctx, cancel := context.WithCancel(t.Context())
	client := s.client(func(cfg *payonce.Config) {
		cfg.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
			assert.Equal(t, payonce.StateOpen, s.op("k").State, "the record is written first")
			cancel()
			return created.RoundTrip(req)
		})
	})
	require.NoError(t, withdraw(payout)(ctx, client, key))
	assert.Equal(t, payonce.StateSucceeded, s.op("k").State)
}

func TestRivals(t *testing.T) {
	// slowly answers a second after each request, on the shop's store.
	slowly := func(s *shop, replies ...reply) *payonce.Client {
		tp := &tape{replies: replies}
		return s.client(func(cfg *payonce.Config) {
			cfg.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
				time.Sleep(time.Second)
				return tp.RoundTrip(req)
			})
		})
	}
	background := func(t *testing.T, call invocation, client *payonce.Client) func() error {
		done := make(chan error, 1)
		go func() { done <- call(t.Context(), client, key) }()
		synctest.Wait()
		return func() error { return <-done }
	}

	shopTest(t, "a hundred callers make one payout", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.SlowWork(time.Second))
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { assert.NoError(t, errOf(s.pay(key))) })
		}
		wg.Wait()
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
	shopTest(t, "neither of two can prove not executed", func(t *testing.T, s *shop) {
		first := background(t, withdraw(payout), slowly(s, coded(401, "auth")))
		s.sim.Script(payoncetest.Refused)
		_ = requireKind(t, errOf(s.pay(key, oneTry)), payonce.ErrOutcomeUnknown)
		_ = requireKind(t, first(), payonce.ErrOutcomeUnknown)
	})
	shopTest(t, "a late rival makes the first ask again", func(t *testing.T, s *shop) {
		noFunds := coded(402, "insufficient_funds")
		first := background(t, withdraw(payout), slowly(s, noFunds, noFunds.replayed()))
		s.leaveOpen("k", payoncetest.RequestLost)
		assert.Equal(t, 2, requireKind(t, first(), payonce.ErrRejected).Attempts)
	})
	shopTest(t, "a failure takes its rival's success", func(t *testing.T, s *shop) {
		first := background(t, withdraw(payout), slowly(s, coded(401, "auth")))
		require.NoError(t, errOf(s.pay(key)))
		require.NoError(t, first())
		assert.Equal(t, payonce.StateSucceeded, s.op("k").State)
	})
	shopTest(t, "a success that contradicts a rejection is recorded and reported", func(t *testing.T, s *shop) {
		first := background(t, withdraw(payout), slowly(s, created))
		s.sim.SetBalance("1")
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrRejected)
		require.NoError(t, first())
		assert.NotNil(t, s.recover()["k"].Response)
	})
	shopTest(t, "Leeri's 400 waits out a crashed sender and an unanswered send", func(t *testing.T, s *shop) {
		refusing := slowly(s, coded(400, "VALIDATION_ERROR"))
		s.sim.Script(payoncetest.RequestLost, payoncetest.RequestLost)
		s.crash(func(c *payonce.Client) { _ = screen(screening)(t.Context(), c, payonce.WithKey("crashed")) })
		require.Error(t, screen(screening)(t.Context(), s.Client, payonce.WithKey("lost"), oneTry))
		for _, want := range []error{payonce.ErrOutcomeUnknown, payonce.ErrOutcomeUnknown, payonce.ErrRejected} {
			_ = requireKind(t, screen(screening)(t.Context(), refusing, payonce.WithKey("crashed")), want)
			_ = requireKind(t, screen(screening)(t.Context(), refusing, payonce.WithKey("lost")), want)
			time.Sleep(9 * time.Minute)
		}
		assert.Equal(t, payonce.StateNotExecuted, s.op("lost").State)
	})
	shopTest(t, "a batch that got part-way is never not executed", func(t *testing.T, s *shop) {
		s.sim.SetCheckCredits(1)
		_ = requireKind(t, screenAll(batch)(t.Context(), s.Client, key), payonce.ErrOutcomeUnknown)
		time.Sleep(time.Hour)
		_ = requireKind(t, screenAll(batch)(t.Context(), slowly(s, coded(400, "VALIDATION_ERROR")), key), payonce.ErrOutcomeUnknown)
		s.sim.SetCheckCredits(1)
		require.NoError(t, screenAll(batch)(t.Context(), s.Client, key))
		assert.Len(t, s.sim.Effects("k"), 2)
	})
	shopTest(t, "a refusal that Aeses is about to forget does not bind a rival", func(t *testing.T, s *shop) {
		missing := coded(404, "not_found")
		_ = requireKind(t, withdraw(payout)(t.Context(), slowly(s, missing), key), payonce.ErrNotExecuted)
		time.Sleep(24*time.Hour - 2*time.Second)
		rival := background(t, withdraw(payout), slowly(s, created))
		replaying := s.client(func(cfg *payonce.Config) { cfg.Transport = missing.replayed() })
		_ = requireKind(t, withdraw(payout)(t.Context(), replaying, key), payonce.ErrOutcomeUnknown)
		require.NoError(t, rival())
	})
	shopTest(t, "nor does it bind the call's own unanswered attempt", func(t *testing.T, s *shop) {
		missing := coded(404, "not_found")
		_ = requireKind(t, withdraw(payout)(t.Context(), slowly(s, missing), key), payonce.ErrNotExecuted)
		time.Sleep(24*time.Hour - 20*time.Second)
		_ = requireKind(t, withdraw(payout)(t.Context(), slowly(s, lost, missing.replayed()), key), payonce.ErrOutcomeUnknown)
	})
}

// Each bubble starts at the same instant, so one that sleeps first is a machine
// whose clock is ahead of the next.
func TestClocksThatDiffer(t *testing.T) {
	for ahead, want := range map[time.Duration]error{5 * time.Minute: nil, 2 * time.Hour: payonce.ErrNeedsReview} {
		store, tp := payoncetest.NewMemoryStore(), &tape{replies: []reply{lost, created}}
		pay := func(t *testing.T) error {
			cfg := configWith(tp)
			cfg.KeyStore = store
			return withdraw(payout)(t.Context(), newClient(t, cfg), key, oneTry)
		}
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(ahead)
			_ = requireKind(t, pay(t), payonce.ErrOutcomeUnknown)
		})
		synctest.Test(t, func(t *testing.T) { assert.ErrorIs(t, pay(t), want) })
	}

	// A machine five minutes ahead sees a working sender's deadline as past.
	store := payoncetest.NewMemoryStore()
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.store.KeyStore = store
		s.crash(func(c *payonce.Client) { _ = screen(screening)(t.Context(), c, key) })
	})
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(5 * time.Minute)
		cfg := configWith(coded(400, "VALIDATION_ERROR"))
		cfg.KeyStore = store
		client := newClient(t, cfg)
		e := requireKind(t, screen(screening)(t.Context(), client, key), payonce.ErrOutcomeUnknown)
		assert.ErrorIs(t, client.Operations.Resolve(t.Context(), e.RecordID, payonce.NotRun(time.Now())), payonce.ErrSenderLive)
	})
}

func TestASuccessIsToldThoughTheStoreIsDown(t *testing.T) {
	for _, latency := range []time.Duration{500 * time.Millisecond, 2 * time.Second} {
		bubble(t, fmt.Sprint(latency), func(t *testing.T) {
			s := newShop(t)
			s.sim.SetLatency(latency)
			down := time.Now().Add(100 * time.Millisecond)
			s.store.hook = func(_ context.Context, _ string, _ payonce.Record, do func() error) error {
				if time.Now().After(down) {
					return errStoreDown
				}
				return do()
			}
			_, err := s.pay(key)
			require.Equal(t, 1, s.sim.Withdrawals())
			assert.NoError(t, err, "a 201 arrived")
		})
	}
}
