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
	killsFlag = flag.Int("kills", 100, "the fewest processes to kill on each database")
	seedFlag  = flag.Uint64("seed", 0, "the seed of faults, orders and kills, though not of scheduling (default random)")
)

const longestFault = 400 * time.Millisecond

// DeadRequest is left out, since it holds a Leeri key for 30 s of real time.
var faults = []payoncetest.Fault{
	payoncetest.RequestLost, payoncetest.AnswerLost, payoncetest.CutOff,
	payoncetest.ErrorBefore, payoncetest.ErrorAfter,
	payoncetest.StoredErrorBefore, payoncetest.StoredErrorAfter,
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

		random := rand.New(rand.NewPCG(seed, 0))
		fleet := &fleet{
			t: t, book: book, random: random, interrupted: map[role]int{},
			job: job{Dialect: d.Dialect, Driver: d.Driver, DSN: d.DSN, URL: server.URL},
			// Funds come and go, so that any order might be run or rejected.
			afterKill: func() { setFunded(sim, random.IntN(6) > 0) },
		}
		stranded := strandings{seen: map[string]bool{}}
		for fleet.kills < *killsFlag {
			fleet.run(15, caller, caller, caller, caller, recoverer)
			stranded.count(t, client, sim, book)
			fleet.run(3, recoverer, recoverer)
		}

		// Once the providers are well again, one pass must finish everything.
		sim.RandomFaults(seed, 0)
		setFunded(sim, true)
		require.NoError(t, client.Operations.Recover(t.Context(), reportRecovered(book.note)))
		time.Sleep(longestFault) // let the last delayed request have its effect

		totals := audit(t, client, sim, book)
		t.Logf("%d kills, %d of them in the middle of a call and %d in the middle of a recovery",
			fleet.kills, fleet.interrupted[caller], fleet.interrupted[recoverer])
		t.Logf("kills left %d records open, %d of them with an effect already", stranded.open, stranded.withEffect)
		t.Logf("%+v", totals)

		require.Positive(t, stranded.withEffect, "no kill fell between an effect and its record")
		require.Positive(t, fleet.interrupted[recoverer], "no kill interrupted a recovery")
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
