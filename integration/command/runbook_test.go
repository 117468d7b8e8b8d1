package command

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

// These tests follow docs/runbook.md.

// recovered runs the program's own Recover, and returns what its handler heard.
func (s *shop) recovered() map[string]error {
	var mu sync.Mutex
	heard := map[string]error{}
	require.NoError(s.t, s.client.Operations.Recover(s.t.Context(), func(_ context.Context, r payonce.Recovered) error {
		mu.Lock()
		defer mu.Unlock()
		heard[r.Key] = r.Err
		return nil
	}))
	return heard
}

func TestDidItGoOut(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.leave("paid")
		s.run(0, "stats")
		s.leave("parked", parkedAndRan...)
		s.leave("open", openAndRan...)

		for _, name := range []string{"paid", " paid\u200b\n", "wd_1", namespace + "/aeses/paid"} {
			assert.Equal(t, "wd_1", s.show(0, name).ResourceID)
		}
		page := s.run(2, "show", "parked").out
		for _, part := range []string{"may have gone out", "125.50", "0xabc", "500", "req_", "Next:"} {
			assert.Contains(t, page, part)
		}
		missing := s.run(1, "show", "piad", "--json")
		assert.Empty(t, missing.out)
		assert.Contains(t, missing.err, `no operation with the key, record ID or resource ID "piad"`)

		stats := decode[struct{ Open, Parked, Held struct{ Count int } }](t, s.run(2, "stats", "--json"))
		assert.Equal(t, []int{1, 1, 0}, []int{stats.Open.Count, stats.Parked.Count, stats.Held.Count})
		assert.Equal(t, []string{"open", "parked"}, s.listed("--unsettled"))
		assert.Equal(t, []string{"parked"}, s.listed("--state", "Parked", "--kind", "withdrawal"))
		assert.Equal(t, []string{"paid"}, s.listed("--after", namespace+"/aeses/open", "--limit", "1"))
		assert.Empty(t, s.listed("--older-than", "1d"))
		assert.Contains(t, s.run(0, "list", "--limit", "1").err, "--after "+namespace+"/aeses/open")
		assert.Contains(t, s.run(0, "list", "--held").out, "No operation")
	})
}

func TestStopIt(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.leave("k", openAndNotRun...)
		assert.Contains(t, s.run(1, "hold", "k").err, "--by")
		s.decide(0, "hold", "k")

		_, err := s.withdraw("k")
		require.ErrorIs(t, err, payonce.ErrHeld)
		s.sender.run(2, "recover", "--yes")
		s.sender.decide(2, "resume", "k")
		s.typing("n\n").run(1, "release", "k", "--by", "compliance", "--reason", "false match")
		assert.Contains(t, s.run(1, "release", "k", "--by", "compliance", "--reason", "false match").err, "--yes")
		assert.Equal(t, []string{"k"}, s.listed("--held"))
		assert.Zero(t, s.sim.Requests())

		asked := s.typing("y\n").run(0, "release", "k", "--by", "compliance", "--reason", "false match").err
		assert.Contains(t, asked, "0xabc")
		s.leave("k")
		assert.Equal(t, []struct{ Action, By, Reason string }{
			{"hold", "on-call", "ticket 4471"}, {"release", "compliance", "false match"},
		}, s.show(0, "k").Decisions)
		assert.Contains(t, s.decide(1, "hold", "k").err, "It went out")
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
}

func TestStopAnOrderBeforeItsFirstCall(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.decide(0, "hold", "--order", "002291")
		assert.Equal(t, payout.Review, s.pay("2291").State)
		assert.Zero(t, s.sim.Requests())
		assert.Contains(t, s.run(2, "show", "--order", "2291").out, "ticket 4471")
		assert.Contains(t, s.run(0, "list", "--held-orders").out, "2291")
		s.run(2, "stats")

		s.decide(0, "release", "--order", "2291")
		assert.Equal(t, payout.Paid, s.pay("2291").State)
		assert.Contains(t, s.run(0, "show", "--order", "2291").out, "It went out")
		assert.Contains(t, s.decide(1, "hold", "2291").err, "--order 2291")
		assert.Contains(t, s.decide(2, "hold", "--order", "2291").out, "It went out")

		s.leave("own-key", openAndNotRun...)
		assert.Contains(t, s.decide(2, "hold", "--order", "own-key").err, "payonce hold own-key")
	})
}

func TestSettleIt(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.anHourAgo(func() {
			s.leave("ran", parkedAndRan...)
			s.leave("not-run", parkedAndNotRun...)
		})
		s.leave("recent", openAndNotRun...)

		assert.Contains(t, s.decide(1, "resolve", "recent", "--not-run", "--asked-at", "1s ago").err, "may still reach Aeses until")
		s.decide(1, "resolve", "not-run", "--not-run", "--asked-at", "2h ago")
		assert.Contains(t, s.decide(1, "resolve", "not-run", "--not-run").err, "--asked-at")
		s.decide(1, "resolve", "ran", "--ran", "wd_1", "--not-run")
		s.decide(1, "resolve", "ran", "--ran", "--json")
		s.typing("\n").run(1, "resolve", "ran", "--ran", "wd_1", "--by", "on-call", "--reason", "ticket 4471")
		assert.Equal(t, []string{"not-run", "ran"}, s.listed("--state", "parked"))

		s.decide(0, "resolve", "ran", "--ran", "wd_typo")
		assert.Equal(t, "succeeded", decode[operation](t, s.decide(0, "resolve", "ran", "--ran", "wd_1", "--json")).State)
		s.decide(0, "resolve", "not-run", "--not-run", "--asked-at", "5m ago")

		w, err := s.withdraw("ran")
		require.NoError(t, err)
		assert.Equal(t, "wd_1", w.ID)
		_, err = s.withdraw("not-run")
		require.ErrorIs(t, err, payonce.ErrKeyClosed)
		assert.Equal(t, 1, s.sim.Withdrawals())
	})
}

func TestTheProgramStillHearsWhatTheCommandFinished(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.leave("a", openAndRan...)
		s.leave("b", openAndNotRun...)
		s.leave("c", openAndNotRun...)
		assert.Contains(t, s.run(1, "recover", "--yes").err, "AESES_API_KEY")
		assert.Contains(t, s.decide(1, "resume", "c").err, "AESES_API_KEY")
		s.sender.run(1, "recover")
		assert.Equal(t, 1, s.sim.Withdrawals())

		assert.Contains(t, s.sender.decide(0, "resume", "c").out, "It went out")
		assert.Contains(t, s.sender.run(0, "recover", "--yes").out, "Succeeded: 3.")
		assert.Equal(t, map[string]error{"a": nil, "b": nil, "c": nil}, s.recovered())

		s.leave("d", openAndRan...)
		told := decode[struct{ Key, Outcome string }](t, s.sender.run(0, "recover", "--yes", "--mark-reported", "--json"))
		assert.Equal(t, "d succeeded", told.Key+" "+told.Outcome)
		assert.Empty(t, s.recovered())
		assert.Equal(t, 4, s.sim.Withdrawals())
	})
}

func TestClearABlockedOrder(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.sim.SetCheckStatus("0xabc", "sanctioned")
		require.Equal(t, payout.Blocked, s.pay("2291").State)
		assert.Contains(t, s.run(0, "show", "--order", "2291").out, "sanctioned")

		rescreen := func(status int, details ...string) output {
			return s.sender.decide(status, append([]string{"rescreen", "--order", "2291", "--cleared", "clear"}, details...)...)
		}
		assert.Contains(t, rescreen(1).err, "--chain, --amount")
		assert.Contains(t, rescreen(1, "--chain", "ethereum", "--amount", "125.5").err, "recorded with another")
		details := []string{"--chain", "ethereum", "--amount", "125.5", "--extra", "memo=77"}
		rescreen(2, details...)
		s.sim.SetCheckStatus("0xabc", "clear")
		rescreen(0, details...)
		assert.Zero(t, s.sim.Withdrawals())
		assert.Equal(t, payout.Paid, s.pay("2291").State)
	})
}

func TestRotateAnAPIKey(t *testing.T) {
	s := sqliteShop(t)
	s.leave("k", openAndRan...)
	rotated := s.sender.with("AESES_API_KEY=sk_live_simulated_new")
	rotated.run(2, "recover", "--yes")
	assert.Equal(t, []string{"k"}, s.listed("--state", "open"))

	s.sender.run(0, "recover", "--yes")
	assert.Empty(t, s.listed("--state", "open"))
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestRestoreABackup(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.anHourAgo(func() { s.pay("parked", parkedAndRan...) })
		s.leave("open", openAndNotRun...)
		elsewhere := *s
		elsewhere.use(testdb.New(t, sqlstore.SQLite).Store(t))
		lost := elsewhere.pay("lost").Withdrawal.ID

		assert.Contains(t, s.decide(0, "restored").out, "in force")
		assert.Contains(t, s.run(2, "stats").out, "restore is in force")
		assert.Contains(t, s.listed("--held"), "open")
		assert.Contains(t, s.run(1, "show", "--order", "lost").err, "may have been lost")
		assert.Equal(t, payout.Review, s.pay("lost").State)
		assert.Equal(t, payout.Review, s.pay("new").State)
		require.ErrorIs(t, s.recovered()["open"], payonce.ErrHeld)

		assert.Contains(t, s.decide(1, "resolve", "--order", "lost", "--ran", lost).err, "--asset, --chain, --amount, --address")
		s.decide(0, "resolve", "--order", "lost", "--ran", lost,
			"--asset", "USDT", "--chain", "ethereum", "--amount", "125.50", "--address", "0xabc", "--extra", "memo=77")
		s.decide(0, "resolve", "--order", "parked", "--ran", "wd_1")
		assert.Contains(t, s.decide(1, "restored", "--end").err, "--asked-at")
		assert.Contains(t, s.decide(1, "restored", "--end", "--asked-at", "1s ago").err, "fifteen minutes")
		s.anHourLater()
		s.decide(0, "restored", "--end", "--asked-at", "5m ago")
		assert.Equal(t, []string{"open"}, s.listed("--held"))

		for _, id := range []string{"lost", "parked", "new"} {
			assert.Equal(t, payout.Paid, s.pay(id).State, id)
		}
		assert.Equal(t, 3, s.sim.Withdrawals())
	})
}

func TestADatabaseOfTheFirstReleaseCanBeReadAndHeld(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("../fixture/testdata/format1.db")
	require.NoError(t, err)
	s := shop{terminal: newTerminal(t).with("PAYONCE_DB=old.db", "PAYONCE_NAMESPACE=shop-test")}
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "old.db"), data, 0o600))

	assert.Len(t, s.listed(), 11)
	assert.Equal(t, "wd_2", s.show(0, "paid").ResourceID)
	s.run(2, "stats")
	s.decide(0, "hold", "open")
	s.run(0, "migrate")
	assert.True(t, s.show(2, "open").Held)
}

func TestPruningKeepsTheOutcome(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.anHourAgo(func() { s.leave("old") })
		s.leave("new")
		s.run(1, "prune", "--yes")
		s.run(1, "prune", "--older-than", "30m")
		assert.Equal(t, "125.50", s.show(0, "old").Amount)

		assert.JSONEq(t, `{"pruned":1}`, s.run(0, "prune", "--older-than", "30m", "--yes", "--json").out)
		old := s.show(0, "old")
		assert.Equal(t, []string{"", "wd_1"}, []string{old.Amount, old.ResourceID})
		s.leave("old")
		assert.Equal(t, 2, s.sim.Withdrawals())
	})
}
