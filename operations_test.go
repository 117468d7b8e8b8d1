package payonce_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// damage rewrites a stored record.
func (s *shop) damage(id string, change func(data string) string) {
	r, _, err := s.store.Get(s.t.Context(), id)
	require.NoError(s.t, err)
	r.Version, r.Data = r.Version+1, []byte(change(string(r.Data)))
	swapped, err := s.store.Swap(s.t.Context(), r)
	require.NoError(s.t, err)
	require.True(s.t, swapped)
}

func (s *shop) list(state payonce.State, limit int) (keys []string) {
	for params := (payonce.ListParams{State: state, Limit: limit}); ; {
		page, err := s.Operations.List(s.t.Context(), params)
		require.NoError(s.t, err)
		require.LessOrEqual(s.t, len(page.Operations), limit)
		for _, op := range page.Operations {
			keys = append(keys, op.Key)
		}
		if params.After = page.Next; params.After == "" {
			return keys
		}
	}
}

func TestGetAndResume(t *testing.T) {
	shopTest(t, "Get only reads, and Resume sends once", func(t *testing.T, s *shop) {
		id := s.leaveOpen("k", payoncetest.AnswerLost)
		op, err := s.Operations.Get(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, payonce.StateOpen, op.State)
		_ = requireKind(t, op.Err, payonce.ErrOutcomeUnknown)
		require.Error(t, op.Response.Decode(new(payonce.Withdrawal)))
		assert.Equal(t, 1, s.sim.Requests())

		for range 2 {
			resp, err := s.Operations.Resume(t.Context(), id, payonce.WithKey("ignored"))
			require.NoError(t, err)
			var w payonce.Withdrawal
			require.NoError(t, resp.Decode(&w))
			assert.Equal(t, []any{"wd_1", payout.Amount, "k"}, []any{w.ID, w.Amount, w.Key})
		}
		assert.Equal(t, 2, s.sim.Requests())
		assert.Equal(t, "wd_1", s.op("k").ResourceID)
		assert.Empty(t, s.recover())
	})
	shopTest(t, "Resume does not reopen a key that was proved not executed", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.Refused)
		e := requireKind(t, errOf(s.pay(key, oneTry)), payonce.ErrNotExecuted)
		_ = requireKind(t, errOf(s.Operations.Resume(t.Context(), e.RecordID)), payonce.ErrNotExecuted)
		assert.Zero(t, s.sim.Requests())
	})
	shopTest(t, "what is not there", func(t *testing.T, s *shop) {
		id := s.park("k")
		assert.ErrorIs(t, errOf(s.Operations.Get(t.Context(), id+"2")), payonce.ErrNoRecord)
		assert.ErrorContains(t, errOf(s.Operations.Get(t.Context(), "k")), "Find")
		_ = requireKind(t, errOf(s.Operations.Resume(t.Context(), id+"2")), payonce.ErrInvalidRequest)
		ops, err := s.Operations.Find(t.Context(), "other")
		require.NoError(t, err)
		assert.Empty(t, ops)

		s.store.fail("get", false)
		_, err = s.Operations.Find(t.Context(), "other")
		assert.ErrorIs(t, err, errStoreDown, "a failure is not an absence")
		_ = requireKind(t, errOf(s.Operations.Resume(t.Context(), id)), payonce.ErrOutcomeUnknown)

		_, err = recovered(t.Context(), newClient(t, s.sim.Config()))
		assert.ErrorContains(t, err, "Config.KeyStore")
	})
}

func TestResolve(t *testing.T) {
	shopTest(t, "as run", func(t *testing.T, s *shop) {
		id := s.park("k")
		assert.ErrorContains(t, s.Operations.Resolve(t.Context(), id, payonce.Ran("")), "ID")
		assert.ErrorContains(t, s.Operations.Resolve(t.Context(), id, payonce.Resolution{}), "Ran or NotRun")
		for range 2 {
			require.NoError(t, s.Operations.Resolve(t.Context(), id, payonce.Ran("wd_7")))
		}
		assert.ErrorIs(t, s.Operations.Resolve(t.Context(), id, payonce.NotRun(time.Now())), payonce.ErrAlreadySettled)

		w, err := s.pay(key)
		require.NoError(t, err)
		assert.Equal(t, "wd_7", w.ID)
		assert.True(t, w.IDOnly)
		assert.Equal(t, 2, s.sim.Requests())
	})
	shopTest(t, "as not run", func(t *testing.T, s *shop) {
		s.sim.Script(payoncetest.StoredErrorBefore)
		e := requireKind(t, errOf(s.pay(key)), payonce.ErrNeedsReview)
		time.Sleep(10 * time.Minute)
		require.NoError(t, s.Operations.Resolve(t.Context(), e.RecordID, payonce.NotRun(time.Now())))
		time.Sleep(48 * time.Hour)
		_ = requireKind(t, errOf(s.pay(key)), payonce.ErrKeyClosed)
		_ = requireKind(t, withdraw(otherPayout())(t.Context(), s.Client, key), payonce.ErrKeyConflict)
		assert.Zero(t, s.sim.Withdrawals())
	})
	shopTest(t, "as not run agrees with a rejection", func(t *testing.T, s *shop) {
		s.sim.SetBalance("1")
		e := requireKind(t, errOf(s.pay(key)), payonce.ErrRejected)
		require.NoError(t, s.Operations.Resolve(t.Context(), e.RecordID, payonce.NotRun(time.Now())))
		assert.ErrorIs(t, s.Operations.Resolve(t.Context(), e.RecordID, payonce.Ran("wd_1")), payonce.ErrAlreadySettled)
	})
	shopTest(t, "does not trust a conflict to stop an unanswered request", func(t *testing.T, s *shop) {
		require.NoError(t, withdraw(otherPayout())(t.Context(), newClient(t, s.sim.Config()), key))
		time.Sleep(24*time.Hour - 20*time.Second)
		s.sim.Script(payoncetest.Delayed(40 * time.Second))
		e := requireKind(t, errOf(s.pay(key)), payonce.ErrKeyConflict)
		assert.ErrorIs(t, s.Operations.Resolve(t.Context(), e.RecordID, payonce.NotRun(time.Now())), payonce.ErrSenderLive)
		time.Sleep(time.Minute)
		assert.Equal(t, 2, s.sim.Withdrawals(), "it did arrive after Aeses forgot the other request")
	})
	for name, retry := range map[string]func(*shop){
		"lost its answer": func(s *shop) { s.leaveOpen("k", payoncetest.AnswerLost) },
		"was parked":      func(s *shop) { s.park("k") },
		"crashed": func(s *shop) {
			s.crashPaying(key)
			time.Sleep(time.Hour)
			s.leaveOpen("k", payoncetest.Refused)
		},
	} {
		shopTest(t, "refuses an answer from before a retry that "+name, func(t *testing.T, s *shop) {
			id := s.leaveOpen("k", payoncetest.RequestLost)
			time.Sleep(time.Hour)
			asked := time.Now()
			time.Sleep(time.Minute)
			retry(s)
			time.Sleep(time.Hour)
			require.Equal(t, 1, s.sim.Withdrawals())
			for _, clockAhead := range []time.Duration{0, 3 * time.Minute, 10 * time.Minute} {
				stale := payonce.NotRun(asked.Add(clockAhead))
				assert.ErrorIs(t, s.Operations.Resolve(t.Context(), id, stale), payonce.ErrSenderLive, "by a clock %v ahead", clockAhead)
			}
			for _, unusable := range []time.Time{{}, time.Now().Add(time.Hour)} {
				assert.ErrorContains(t, s.Operations.Resolve(t.Context(), id, payonce.NotRun(unusable)), "needs the time")
			}
		})
	}
	shopTest(t, "waits ten minutes past a crashed sender's deadline", func(t *testing.T, s *shop) {
		s.crashPaying(key)
		time.Sleep(11*time.Minute + 29*time.Second)
		assert.ErrorIs(t, s.Operations.Resolve(t.Context(), s.op("k").RecordID, payonce.Ran("wd_1")), payonce.ErrSenderLive)
		time.Sleep(time.Second)
		assert.NoError(t, s.Operations.Resolve(t.Context(), s.op("k").RecordID, payonce.Ran("wd_1")))
	})
	shopTest(t, "does not close a key whose request may still arrive", func(t *testing.T, s *shop) {
		id := s.leaveOpen("k", payoncetest.Delayed(time.Minute))
		require.Zero(t, s.sim.Withdrawals())
		assert.ErrorIs(t, s.Operations.Resolve(t.Context(), id, payonce.NotRun(time.Now())), payonce.ErrSenderLive)
		time.Sleep(2 * time.Minute)
		require.Equal(t, 1, s.sim.Withdrawals())
		assert.NoError(t, s.Operations.Resolve(t.Context(), id, payonce.Ran("wd_1")))
	})
}

func TestListAndPrune(t *testing.T) {
	shopTest(t, "every state is paged, however it is labelled", func(t *testing.T, s *shop) {
		var succeeded []string
		for i := range 9 {
			k := fmt.Sprint("s", i)
			succeeded = append(succeeded, k)
			if i%3 == 0 {
				s.leaveOpen(k, payoncetest.AnswerLost)
				require.Error(t, s.Operations.Recover(t.Context(), func(context.Context, payonce.Recovered) error { return errStoreDown }))
			} else {
				require.NoError(t, errOf(s.pay(payonce.WithKey(k))))
			}
			if i == 4 {
				pruned, err := s.Operations.Prune(t.Context(), 0)
				require.NoError(t, err)
				require.Equal(t, 3, pruned, "what is unreported is left")
			}
		}
		require.NoError(t, screen(screening)(t.Context(), s.Client, payonce.WithKey("check")))
		s.park("parked")
		s.leaveOpen("open", payoncetest.AnswerLost)

		for _, limit := range []int{1, 2, 1000} {
			assert.Equal(t, append(succeeded, "check"), s.list(payonce.StateSucceeded, limit))
			assert.Equal(t, []string{"parked"}, s.list(payonce.StateParked, limit))
			assert.Equal(t, []string{"open"}, s.list(payonce.StateOpen, limit))
			assert.Empty(t, s.list(payonce.StateRejected, limit))
			assert.Len(t, s.list("", limit), 12)
		}
		assert.ErrorContains(t, errOf(s.Operations.List(t.Context(), payonce.ListParams{State: "done"})), "State")
		assert.ErrorContains(t, errOf(s.Operations.List(t.Context(), payonce.ListParams{Limit: -1})), "Limit")
	})
	shopTest(t, "a pruned payout is still never paid twice", func(t *testing.T, s *shop) {
		require.NoError(t, errOf(s.pay(key)))
		s.leaveOpen("open", payoncetest.AnswerLost)
		s.sim.SetBalance("1")
		require.Error(t, errOf(s.pay(payonce.WithKey("rejected"))))
		s.sim.SetBalance("1000")
		time.Sleep(48 * time.Hour)
		require.NoError(t, errOf(s.pay(payonce.WithKey("recent"))))
		requests := s.sim.Requests()

		for _, want := range []int{2, 0} {
			pruned, err := s.Operations.Prune(t.Context(), 24*time.Hour)
			require.NoError(t, err)
			assert.Equal(t, want, pruned)
		}
		stored, _, err := s.store.Get(t.Context(), s.op("k").RecordID)
		require.NoError(t, err)
		assert.NotContains(t, string(stored.Data), payout.Address)
		assert.NotEmpty(t, s.op("open").Request.Body)

		w, err := s.pay(key)
		require.NoError(t, err)
		assert.Equal(t, "wd_1", w.ID)
		assert.True(t, w.IDOnly)
		require.NoError(t, errOf(s.Operations.Resume(t.Context(), w.RecordID)))
		respelled := `{"address":"0xabc", "amount":"125.50", "asset":"USDT", "chain":"ethereum"}`
		require.NoError(t, do(payonce.Aeses, "POST", "/v1/withdrawals", respelled)(t.Context(), s.Client, key))
		_ = requireKind(t, withdraw(otherPayout())(t.Context(), s.Client, key), payonce.ErrKeyConflict)
		_ = requireKind(t, errOf(s.pay(payonce.WithKey("rejected"))), payonce.ErrRejected)
		assert.Equal(t, requests, s.sim.Requests())
	})
}

func TestADamagedRecordIsNeitherSentNorBelievedAndStopsNoOther(t *testing.T) {
	for want, damage := range map[string]func(data, neighbour string) string{
		"checksum":    func(data, _ string) string { return strings.Replace(data, "125.50", "925.50", 1) },
		"corrupt":     func(string, string) string { return "?" },
		"newer":       func(data, _ string) string { return strings.Replace(data, "payonce/2", "payonce/3", 1) },
		"another key": func(_, neighbour string) string { return neighbour },
	} {
		shopTest(t, want, func(t *testing.T, s *shop) {
			bad, good := s.leaveOpen("k", payoncetest.RequestLost), s.leaveOpen("l", payoncetest.RequestLost)
			neighbour, _, err := s.store.Get(t.Context(), good)
			require.NoError(t, err)
			s.damage(bad, func(data string) string { return damage(data, string(neighbour.Data)) })

			_, err = s.pay(key)
			kind := payonce.ErrNeedsReview
			if want == "newer" {
				kind = payonce.ErrOutcomeUnknown // a newer process can still finish it
			}
			_ = requireKind(t, err, kind)
			assert.ErrorContains(t, err, want)

			page, err := s.Operations.List(t.Context(), payonce.ListParams{State: payonce.StateOpen})
			require.NoError(t, err)
			require.Len(t, page.Operations, 2)
			assert.ErrorContains(t, page.Operations[0].Err, want)

			heard, err := recovered(t.Context(), s.Client)
			assert.ErrorContains(t, err, bad)
			assert.Len(t, heard, 1)
			assert.Empty(t, s.sim.Effects("k"))
			assert.Len(t, s.sim.Effects("l"), 1)
		})
	}
}
