//go:build unix

// Package kill_test kills worker processes in the middle of their calls, and
// checks against the simulator's effects that Recover accounts for every one.
//
//	go test ./integration/kill -v -timeout 1h -kills 1000
package kill_test

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
)

var (
	killsFlag = flag.Int("kills", 50, "the fewest processes to kill on each database")
	seedFlag  = flag.Uint64("seed", 0, "the seed of faults, orders and kills, though not of scheduling (default random)")
)

const longestFault = 400 * time.Millisecond

// DeadRequest is left out, since it holds a Leeri key for 30 s of real time.
var faults = []payoncetest.Fault{
	payoncetest.RequestLost, payoncetest.AnswerLost, payoncetest.CutOff,
	payoncetest.ErrorBefore, payoncetest.ErrorAfter,
	payoncetest.StoredErrorBefore, payoncetest.StoredErrorAfter,
	payoncetest.Replaced(499), payoncetest.Replaced(http.StatusForbidden), payoncetest.Replaced(http.StatusBadRequest),
	payoncetest.RateLimited(0), payoncetest.Delayed(100 * time.Millisecond),
	payoncetest.Slow(100 * time.Millisecond), payoncetest.Slow(longestFault),
	payoncetest.SlowWork(100 * time.Millisecond), payoncetest.SlowWork(longestFault),
}

func TestKilledWorkersAreRecovered(t *testing.T) {
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		t.Logf("-seed %d", seed)
		sim := payoncetest.NewSimulator()
		sim.RandomFaults(seed, 0.4, faults...)
		book := newBook(seed)
		mux := http.NewServeMux()
		mux.Handle("/v1/", sim)
		mux.HandleFunc(nextOrderPath, book.handOut)
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)

		config := payoncetest.Config(server.URL)
		config.KeyStore = d.Store(t)
		client, err := payonce.New(config)
		require.NoError(t, err)
		payroll := newPayroll(t, seed, sim, client)
		mux.HandleFunc(nextTaskPath, payroll.handOut)

		random := rand.New(rand.NewPCG(seed, 0))
		fleet := &fleet{
			t: t, random: random, interrupted: map[role]int{},
			note: func(r report) { book.note(r); payroll.note(r) },
			job:  job{Dialect: d.Dialect, Driver: d.Driver, DSN: d.DSN, URL: server.URL},
			// Funds come and go, so that any order might be run or rejected.
			afterKill: func() { setFunded(sim, random.IntN(6) > 0) },
		}
		stranded := strandings{seen: map[string]bool{}}
		for fleet.kills < *killsFlag {
			fleet.run(15, caller, caller, caller, payer, payer, recoverer)
			stranded.count(t, client, sim, book)
			fleet.run(3, recoverer, recoverer)
			_, err := client.Operations.Prune(t.Context(), 0)
			require.NoError(t, err)
		}

		// Once the providers are well again, one pass must finish everything.
		sim.RandomFaults(seed, 0)
		setFunded(sim, true)
		require.NoError(t, client.Operations.Recover(t.Context(), reportRecovered(book.note)))
		time.Sleep(longestFault) // let the last delayed request have its effect

		effects := effectsByAddress(t, sim, book, payroll)
		totals, payouts := audit(t, client, effects, book), payroll.audit(effects)
		t.Logf("%d kills, %d of them in the middle of a call, %d of a screened payout and %d of a recovery",
			fleet.kills, fleet.interrupted[caller], fleet.interrupted[payer], fleet.interrupted[recoverer])
		t.Logf("kills left %d records open, %d of them with an effect already", stranded.open, stranded.withEffect)
		t.Logf("plain calls: %+v", totals)
		t.Logf("screened payouts: %+v", payouts)

		require.Positive(t, stranded.withEffect, "no kill fell between an effect and its record")
		require.Positive(t, fleet.interrupted[recoverer], "no kill interrupted a recovery")
		require.Positive(t, fleet.interrupted[payer], "no kill interrupted a screened payout")
		require.Positive(t, payouts.Payouts, "no screened payout was made")
		require.Positive(t, totals.Shared, "no order was called from two processes")
		require.Positive(t, totals.KnownOnlyByRecover, "Recover had no success to find")
	})
}

func setFunded(sim *payoncetest.Simulator, funded bool) {
	balance, credits := "0", 0
	if funded {
		balance, credits = "1000000000", -1
	}
	sim.SetBalance(balance)
	sim.SetCheckCredits(credits)
}
