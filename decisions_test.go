package payonce_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// desk is a client with the store and the namespace, and no API key.
func (s *shop) desk() payonce.Operations {
	return s.client(func(cfg *payonce.Config) { cfg.Aeses.APIKey, cfg.Leeri.APIKey = "", "" }).Operations
}

// free leaves a key that was proved not executed.
func (s *shop) free(key string, opts ...payonce.CallOption) (recordID string) {
	s.t.Helper()
	s.sim.Script(payoncetest.Refused)
	return requireKind(s.t, errOf(s.pay(append(opts, payonce.WithKey(key), oneTry)...)), payonce.ErrNotExecuted).RecordID
}

// payInBackground starts a payout, and returns a function that waits for its error.
func (s *shop) payInBackground(opts ...payonce.CallOption) func() error {
	done := make(chan error, 1)
	go func() { done <- errOf(s.pay(opts...)) }()
	synctest.Wait()
	return func() error { return <-done }
}

func actions(op payonce.Operation) (done []payonce.Action) {
	for _, d := range op.History.Decisions {
		done = append(done, d.Action)
	}
	return done
}

func apiKeys(keys ...string) func(context.Context) ([]string, error) {
	return func(context.Context) ([]string, error) { return keys, nil }
}

func TestHold(t *testing.T) {
	shopTest(t, "stops calls, Resume and Recover until it is released", func(t *testing.T, s *shop) {
		id := s.leaveOpen("k", payoncetest.RequestLost)
		for range 2 {
			require.NoError(t, s.desk().Hold(t.Context(), id, onCall))
		}
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrHeld)
		_ = requireKind(t, errOf(s.Operations.Resume(t.Context(), id)), payonce.ErrHeld)
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrHeld)
		assert.Empty(t, s.recover())
		assert.Equal(t, []string{"k"}, s.list(payonce.StateOpen, 10))
		assert.Zero(t, s.sim.Requests())

		for range 2 {
			require.NoError(t, s.desk().Release(t.Context(), id, onCall))
		}
		assert.NotNil(t, s.recover()["k"].Response)
		assert.Equal(t, []payonce.Action{payonce.ActionHold, payonce.ActionRelease}, actions(s.op("k")))
	})
	shopTest(t, "stops a freed key", func(t *testing.T, s *shop) {
		require.NoError(t, s.desk().Hold(t.Context(), s.free("k"), onCall))
		s.recover()
		assert.Zero(t, must(s.Operations.Prune(t.Context(), 0)))
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrHeld)
		_ = requireKind(t, withdraw(otherPayout())(t.Context(), s.Client, key), payonce.ErrHeld)
		assert.Zero(t, s.sim.Requests())
	})
	for name, fault := range map[string]payoncetest.Fault{"may have run": payoncetest.ErrorBefore, "has not": payoncetest.RateLimited(0)} {
		shopTest(t, "stops a sender that "+name+" within a second, and survives its sign-off", func(t *testing.T, s *shop) {
			s.sim.Break("/v1/withdrawals", fault)
			paid := s.payInBackground(key, payonce.WithRetry(payonce.RetryPolicy{MaxDelay: 300 * time.Millisecond}))
			require.NoError(t, s.desk().Hold(t.Context(), s.op("k").RecordID, onCall))
			time.Sleep(time.Second)
			s.sim.Break("/v1/withdrawals", payoncetest.None)
			_ = requireKind(t, paid(), payonce.ErrHeld)
			_ = requireKind(t, errOf(s.pay(key)), payonce.ErrHeld)
			assert.Zero(t, s.sim.Withdrawals())
		})
	}
	shopTest(t, "stops a sender that waits for its limiter", func(t *testing.T, s *shop) {
		s.Client = s.client(func(cfg *payonce.Config) { cfg.Aeses.Limiter = &spacing{next: time.Now().Add(5 * time.Second)} })
		paid := s.payInBackground(key)
		require.NoError(t, s.desk().Hold(t.Context(), s.op("k").RecordID, onCall))
		_ = requireKind(t, paid(), payonce.ErrHeld)
		assert.Zero(t, s.sim.Requests())
	})
	shopTest(t, "records a success that was on its way", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.Slow(5 * time.Second))
		paid := s.payInBackground(key)
		require.NoError(t, s.desk().Hold(t.Context(), s.op("k").RecordID, onCall))
		require.NoError(t, paid())
		assert.Equal(t, "wd_1", s.op("k").ResourceID)
		assert.NotNil(t, s.recover()["k"].Response)
	})
	shopTest(t, "does not invite a new key after a rejection that was on its way", func(t *testing.T, s *shop) {
		s.sim.SetBalance("1")
		s.sim.Script(payoncetest.Slow(5 * time.Second))
		paid := s.payInBackground(key)
		require.NoError(t, s.desk().Hold(t.Context(), s.op("k").RecordID, onCall))
		_ = requireKind(t, paid(), payonce.ErrHeld)
		require.NoError(t, s.desk().Release(t.Context(), s.op("k").RecordID, onCall))
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrRejected)
	})
	shopTest(t, "is ended by Resolve", func(t *testing.T, s *shop) {
		id := s.leaveOpen("k", payoncetest.RequestLost)
		require.NoError(t, s.desk().Hold(t.Context(), id, onCall))
		time.Sleep(time.Until(s.op("k").QuietAt))
		require.NoError(t, s.desk().Resolve(t.Context(), id, payonce.NotRun(time.Now()).With(onCall)))
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrKeyClosed)
		assert.False(t, s.op("k").Held)
	})
	shopTest(t, "refuses what it cannot stop", func(t *testing.T, s *shop) {
		id := must(s.pay(key)).RecordID
		assert.ErrorIs(t, s.desk().Hold(t.Context(), id, onCall), payonce.ErrAlreadySettled)
		assert.ErrorIs(t, s.desk().Hold(t.Context(), id+"2", onCall), payonce.ErrNoRecord)
		assert.ErrorContains(t, s.desk().Hold(t.Context(), s.free("free"), payonce.Note{By: " "}), "Note.By")
	})
}

func TestAGroup(t *testing.T) {
	order := payonce.WithGroup(payonce.Group{Name: "order/1", Terms: "a"})
	shopTest(t, "can be held before, during and after its calls", func(t *testing.T, s *shop) {
		require.NoError(t, errOf(s.pay(payonce.WithKey("done"), order)))
		s.sim.Break("/v1/withdrawals", payoncetest.ErrorBefore)
		paid := s.payInBackground(key, order)
		require.NoError(t, s.desk().HoldGroup(t.Context(), "order/1", onCall))
		time.Sleep(time.Second)
		s.sim.Break("/v1/withdrawals", payoncetest.None)

		_ = requireKind(t, paid(), payonce.ErrHeld)
		_ = requireKind(t, errOf(s.pay(payonce.WithKey("new"), order)), payonce.ErrHeld)
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrHeld)
		_ = requireKind(t, s.op("k").Err, payonce.ErrHeld)
		require.NoError(t, errOf(s.pay(payonce.WithKey("done"), order)))
		assert.Equal(t, 1, must(s.desk().Stats(t.Context())).HeldGroups.Count)
		assert.Equal(t, 1, s.sim.Withdrawals())

		require.NoError(t, s.desk().ReleaseGroup(t.Context(), "order/1", onCall))
		assert.NotNil(t, s.recover()["k"].Response)
		assert.Len(t, must(s.desk().GroupStatus(t.Context(), "order/1")).Decisions, 2)
	})
	shopTest(t, "needs both providers, except to be recovered", func(t *testing.T, s *shop) {
		onlyAeses := s.client(func(cfg *payonce.Config) { cfg.Leeri = payonce.Account{} })
		_ = requireKind(t, withdraw(payout)(t.Context(), onlyAeses, key, order), payonce.ErrInvalidRequest)
		s.sim.Script(payoncetest.AnswerLost)
		require.Error(t, errOf(s.pay(key, order, oneTry)))
		assert.NotNil(t, must(recovered(t.Context(), onlyAeses))["k"].Response)
	})
	shopTest(t, "keeps even a freed key to its terms", func(t *testing.T, s *shop) {
		s.free("k", order)
		for _, other := range []payonce.CallOption{nil, payonce.WithGroup(payonce.Group{Name: "order/1", Terms: "b"})} {
			_ = requireKind(t, errOf(s.pay(key, other)), payonce.ErrKeyConflict)
		}
		require.NoError(t, errOf(s.pay(key, order)))
	})
}

func TestHistory(t *testing.T) {
	shopTest(t, "keeps the first three and the latest five attempts", func(t *testing.T, s *shop) {
		s.sim.Break("/v1/withdrawals", payoncetest.RateLimited(0))
		for range 2 {
			require.Error(t, errOf(s.pay(key, payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 10}))))
			time.Sleep(time.Second)
		}
		s.sim.Break("/v1/withdrawals", payoncetest.None)
		require.NoError(t, errOf(s.pay(key)))

		var got []string
		for _, a := range s.op("k").History.Attempts {
			got = append(got, fmt.Sprint(a.RequestID, " ", a.StatusCode, " ", a.ErrorCode))
		}
		assert.Equal(t, []string{
			"req_1 429 rate_limited", "req_2 429 rate_limited", "req_3 429 rate_limited",
			"req_17 429 rate_limited", "req_18 429 rate_limited", "req_19 429 rate_limited", "req_20 429 rate_limited", "req_21 201 ",
		}, got)
		assert.Equal(t, 13, s.op("k").History.Omitted)
	})
	shopTest(t, "keeps decisions through reuse and pruning", func(t *testing.T, s *shop) {
		id := s.free("k")
		require.NoError(t, s.desk().Hold(t.Context(), id, onCall))
		require.NoError(t, s.desk().Release(t.Context(), id, onCall))
		require.NoError(t, withdraw(otherPayout())(t.Context(), s.Client, key))
		require.Equal(t, 1, must(s.Operations.Prune(t.Context(), 0)))
		now := time.Now().UTC()
		assert.Equal(t, []payonce.Decision{
			{Time: now, Action: payonce.ActionHold, Note: onCall}, {Time: now, Action: payonce.ActionRelease, Note: onCall},
		}, s.op("k").History.Decisions)
	})
	shopTest(t, "costs a plain success nothing more than its two writes", func(t *testing.T, s *shop) {
		var calls []string
		s.store.hook = func(_ context.Context, op string, _ payonce.Record, do func() error) error {
			calls = append(calls, op)
			return do()
		}
		require.NoError(t, errOf(s.pay(key)))
		assert.Equal(t, []string{"insert", "swap"}, calls)
	})
}

func TestResolveIsKeptAndReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		id := s.park("k")
		s.recover()
		var logged bytes.Buffer
		var events []payonce.Event
		desk := s.client(func(cfg *payonce.Config) {
			cfg.Logger = slog.New(slog.NewTextHandler(&logged, nil))
			cfg.Hook = func(ctx context.Context, e payonce.Event) context.Context {
				events = append(events, e)
				return ctx
			}
		}).Operations

		for _, resource := range []string{"wd_typo", "wd_1"} {
			require.NoError(t, desk.Resolve(t.Context(), id, payonce.Ran(resource).With(onCall)))
			var w payonce.Withdrawal
			require.NoError(t, s.recover()["k"].Response.Decode(&w))
			assert.Equal(t, resource, w.ID)
		}
		op := s.op("k")
		assert.Equal(t, []any{500, "req_1"}, []any{op.LastError.StatusCode, op.LastError.RequestID})
		require.Len(t, events, 2)
		assert.Equal(t, op.History.Decisions[1], *events[1].Decision)
		assert.Contains(t, logged.String(), `action=ran key=k record_id=payoncetest/aeses/k by=on-call reason="ticket 4471" resource_id=wd_1`)

		paid := must(s.pay(payonce.WithKey("paid"))).RecordID
		assert.ErrorIs(t, desk.Resolve(t.Context(), paid, payonce.Ran("wd_9")), payonce.ErrAlreadySettled, "the provider's own ID stands")
	})
}

func TestAdopt(t *testing.T) {
	s := newShop(t)
	for range 2 {
		require.NoError(t, s.desk().Adopt(t.Context(), must(payout.Request()), payonce.Ran("wd_old").With(onCall), key))
	}
	live := s.client(func(cfg *payonce.Config) { cfg.Aeses.APIKey = "sk_live_1" })
	assert.Equal(t, "wd_old", must(live.Withdrawals.Create(t.Context(), payout, key)).ID)
	_ = requireKind(t, s.desk().Adopt(t.Context(), must(otherPayout().Request()), payonce.Ran("wd_old"), key), payonce.ErrKeyConflict)
	assert.ErrorContains(t, s.desk().Adopt(t.Context(), must(payout.Request()), payonce.Ran("wd_old")), "WithKey")
	assert.Zero(t, s.sim.Requests())
}

func TestRestored(t *testing.T) {
	shopTest(t, "holds a key that was closed after the backup", func(t *testing.T, s *shop) {
		id := s.leaveOpen("k", payoncetest.RequestLost)
		backup := payoncetest.NewMemoryStore()
		saved, _, err := s.store.Get(t.Context(), id)
		require.NoError(t, err)
		require.True(t, must(backup.Insert(t.Context(), saved)))

		time.Sleep(time.Hour)
		require.NoError(t, s.Operations.Resolve(t.Context(), id, payonce.NotRun(time.Now())))
		require.NoError(t, errOf(s.pay()))

		s.store.KeyStore = backup
		require.NoError(t, s.desk().Restored(t.Context(), onCall))
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrHeld)
		time.Sleep(15 * time.Minute)
		require.NoError(t, s.desk().EndRestored(t.Context(), time.Now(), onCall))
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrHeld)
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
	shopTest(t, "stops claims on the store's word until it is ended", func(t *testing.T, s *shop) {
		freed := s.free("freed")
		require.NoError(t, withdraw(payout)(t.Context(), newClient(t, s.sim.Config()), payonce.WithKey("lost")))
		require.NoError(t, s.desk().Restored(t.Context(), onCall))
		assert.True(t, must(s.desk().Stats(t.Context())).Restored)

		s.leaveOpen("lost", payoncetest.RateLimited(0))
		_ = requireKind(t, s.op("freed").Err, payonce.ErrOutcomeUnknown)
		_ = requireKind(t, must(s.Operations.List(t.Context(), payonce.ListParams{State: payonce.StateNotExecuted})).Operations[0].Err, payonce.ErrOutcomeUnknown)
		_ = requireKind(t, errOf(s.Operations.Resume(t.Context(), freed)), payonce.ErrOutcomeUnknown)

		s.sim.Script(payoncetest.Refused)
		_ = requireKind(t, errOf(s.pay(oneTry)), payonce.ErrNotExecuted) // a generated key has no past
		s.sim.SetBalance("1")
		assert.Equal(t, 2, requireKind(t, errOf(s.pay(key)), payonce.ErrRejected).Attempts, "on Aeses's own word")

		time.Sleep(15 * time.Minute)
		require.NoError(t, s.desk().EndRestored(t.Context(), time.Now(), onCall))
		s.free("later")
	})
}

func TestSendBy(t *testing.T) {
	in := func(d time.Duration) payonce.CallOption { return payonce.WithSendBy(time.Now().Add(d)) }
	shopTest(t, "binds later calls and Recover, and the earliest wins", func(t *testing.T, s *shop) {
		s.sim.Break("/v1/withdrawals", payoncetest.RequestLost)
		for _, d := range []time.Duration{3 * time.Hour, time.Hour, 2 * time.Hour} {
			_ = requireKind(t, errOf(s.pay(key, in(d), oneTry)), payonce.ErrOutcomeUnknown)
		}
		s.sim.Break("/v1/withdrawals", payoncetest.None)
		time.Sleep(time.Hour)
		_ = requireKind(t, s.recover()["k"].Err, payonce.ErrNeedsReview)
		_ = requireKind(t, errOf(s.pay(key, in(time.Hour))), payonce.ErrNeedsReview)
		assert.Equal(t, payonce.ReasonSendBy, s.op("k").Reason)
		assert.Zero(t, s.sim.Requests())
	})
	shopTest(t, "frees a key that provably has not run, and a new call sets its own", func(t *testing.T, s *shop) {
		_ = requireKind(t, errOf(s.pay(key, in(-time.Second))), payonce.ErrNotExecuted)
		s.sim.Break("/v1/withdrawals", payoncetest.Refused)
		start := time.Now()
		_ = requireKind(t, errOf(s.pay(key, in(5*time.Second))), payonce.ErrNotExecuted)
		assert.LessOrEqual(t, time.Since(start), 5*time.Second)
		s.sim.Break("/v1/withdrawals", payoncetest.None)
		time.Sleep(time.Hour)
		require.NoError(t, errOf(s.pay(key)))
	})
	shopTest(t, "cuts off no request", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.Slow(5 * time.Second))
		require.NoError(t, errOf(s.pay(key, in(time.Second))))
	})
}

func TestAPIKeys(t *testing.T) {
	with := func(s *shop, keys func(context.Context) ([]string, error)) *payonce.Client {
		return s.client(func(cfg *payonce.Config) { cfg.Aeses.APIKey, cfg.Aeses.APIKeys = "", keys })
	}
	shopTest(t, "finish an open record under the key that began it", func(t *testing.T, s *shop) {
		old, asked := s.sim.Config().Aeses.APIKey, 0
		s.leaveOpen("k", payoncetest.AnswerLost)
		rotated := with(s, func(context.Context) ([]string, error) {
			asked++
			return []string{"sk_test_new", old}, nil
		})
		s.sim.Script(payoncetest.AnswerLost)
		require.NoError(t, withdraw(payout)(t.Context(), rotated, key))
		assert.Equal(t, []int{1, 1}, []int{s.sim.Withdrawals(), asked})

		s.sim.RevokeKey(old)
		require.NoError(t, withdraw(payout)(t.Context(), rotated), "a new operation takes the current key")
	})
	shopTest(t, "that fail send nothing", func(t *testing.T, s *shop) {
		vault := errors.New("the vault is sealed")
		err := withdraw(payout)(t.Context(), with(s, func(context.Context) ([]string, error) { return nil, vault }), key)
		_ = requireKind(t, err, payonce.ErrOutcomeUnknown)
		assert.ErrorIs(t, err, vault)
		for _, bad := range [][]string{nil, {""}, {"a b"}, {"sk_test_1", "sk_live_1"}} {
			_ = requireKind(t, withdraw(payout)(t.Context(), with(s, apiKeys(bad...)), key), payonce.ErrInvalidRequest)
		}
		_ = requireKind(t, withdraw(payout)(t.Context(), with(s, nil), key), payonce.ErrInvalidRequest)
		assert.Zero(t, s.sim.Requests())
	})
}

func TestStatsAndTheIterator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.park("parked")
		time.Sleep(time.Hour)
		for i := range 600 {
			require.NoError(t, errOf(s.pay(numbered("paid-", i))))
		}
		require.NoError(t, screen(screening)(t.Context(), s.Client, payonce.WithKey("check")))
		require.NoError(t, s.desk().Hold(t.Context(), s.leaveOpen("held", payoncetest.RequestLost), onCall))
		s.crashPaying(payonce.WithKey("crashed"))
		time.Sleep(time.Minute)

		listed := 0
		s.store.KeyStore = countingStore{s.store.KeyStore, &listed}
		stats := must(s.desk().Stats(t.Context()))
		assert.Equal(t, 3, listed)
		assert.Equal(t, payonce.Backlog{Count: 2, Oldest: time.Minute}, stats.Open)
		assert.Equal(t, payonce.Backlog{Count: 1, Oldest: time.Minute}, stats.Held)
		assert.Equal(t, []any{1, 1, 61 * time.Minute}, []any{stats.Parked.Count, stats.Unreported.Count, stats.Parked.Oldest.Round(time.Second)})

		keys := func(f payonce.Filter) (found []string) {
			for op, err := range s.desk().All(t.Context(), f) {
				require.NoError(t, err)
				found = append(found, op.Key)
			}
			return found
		}
		assert.Equal(t, []string{"crashed", "held", "parked"}, keys(payonce.Filter{Unsettled: true}))
		assert.Equal(t, []string{"held"}, keys(payonce.Filter{Held: true}))
		assert.Equal(t, []string{"check"}, keys(payonce.Filter{Kind: payonce.KindCheck}))
		assert.Equal(t, []string{"parked"}, keys(payonce.Filter{OlderThan: time.Hour}))
		assert.Equal(t, []string{"paid-0"}, keys(payonce.Filter{ResourceID: " wd_2"}))
		assert.Len(t, keys(payonce.Filter{}), 604)

		parked, crashed := s.op("parked"), s.op("crashed")
		assert.Equal(t, []any{payonce.KindWithdrawal, payonce.ReasonErrorReplayed, false}, []any{parked.Kind, parked.Reason, parked.SenderLive})
		assert.True(t, crashed.SenderLive)
		assert.Equal(t, payonce.Details{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}, crashed.Request.Details())
	})
}

type countingStore struct {
	payonce.KeyStore
	listed *int
}

func (s countingStore) List(ctx context.Context, q payonce.Query) ([]payonce.Record, error) {
	page, err := s.KeyStore.List(ctx, q)
	*s.listed += len(page)
	return page, err
}

func TestRegister(t *testing.T) {
	s := newShop(t)
	assert.False(t, must(s.desk().Registered(t.Context())))
	for range 2 {
		require.NoError(t, s.desk().Register(t.Context()))
	}
	assert.True(t, must(s.Operations.Registered(t.Context())))
	assert.False(t, must(s.client(func(cfg *payonce.Config) { cfg.Leeri.Namespace += "x" }).Operations.Registered(t.Context())))
	assert.Empty(t, s.list("", 10))
}

func TestAPrunedCheckKeepsItsStatus(t *testing.T) {
	s := newShop(t)
	s.sim.SetCheckStatus(screening.Address, "flagged")
	first := must(s.Checks.Create(t.Context(), screening, key))
	require.Equal(t, 1, must(s.Operations.Prune(t.Context(), 0)))
	again := must(s.Checks.Create(t.Context(), screening, key))
	assert.Equal(t, []any{true, "flagged", first.FirstSend}, []any{again.IDOnly, again.Status, again.FirstSend})
}

func TestAReleaseThatFailedCannotUndoALaterHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newShop(t), t.Context()
		id := s.leaveOpen("k", payoncetest.RequestLost)
		require.NoError(t, s.Operations.Hold(ctx, id, onCall))
		var late func() error
		s.store.hook = func(_ context.Context, op string, _ payonce.Record, do func() error) error {
			if op == "swap" && late == nil {
				late = do
				return errStoreDown
			}
			return do()
		}
		require.Error(t, s.Operations.Release(ctx, id, onCall))
		require.NoError(t, s.Operations.Hold(ctx, id, onCall)) // the person thinks again
		_ = late()
		time.Sleep(time.Minute)
		s.recover()
		assert.Zero(t, s.sim.Withdrawals(), "sent after a Hold that returned nil")
	})
}
