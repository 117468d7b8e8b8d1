package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

// backlog is how many records are open, and how many parked, among the settled ones.
const backlog = 500

func benchRecords(t *testing.T, r *report) {
	cmd, settled := buildCommand(t), sized(1_000_000, 10_000)
	tab := r.table("Among "+count(settled)+" settled records",
		fmt.Sprintf("Also %d open and %d parked. A command's time includes starting it and connecting. The files are in the system's cache.", backlog, backlog),
		"Database", "Work", "Time", "Peak resident memory")
	var searches []figure
	measure := func(database string, d *testdb.Database) {
		cmd.db = d.DSN
		cmd.run(t, 0, "migrate")
		client, soughtID := fill(t, d, settled)
		pages := console.New(client, console.Config{})

		page := func(query, want string) func() run {
			return func() run {
				answer, start := httptest.NewRecorder(), time.Now()
				pages.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/"+query, nil))
				elapsed := time.Since(start)
				require.Equal(t, http.StatusOK, answer.Code)
				require.Contains(t, answer.Body.String(), want)
				return run{time: elapsed}
			}
		}
		commandLine := func(status int, want string, args ...string) func() run {
			return func() run {
				done := cmd.run(t, status, args...)
				require.Contains(t, done.output, want)
				return done
			}
		}
		var figures []figure
		for _, look := range []struct {
			name string
			do   func() run
		}{
			{"`payonce stats`", commandLine(2, count(backlog), "stats")},
			{"The console's overview", page("", count(backlog))},
			{"The console's review list", page("?page=list&show=review", "parked-")},
			{"`payonce show KEY`", commandLine(0, soughtID, "show", soughtKey)},
		} {
			var times []time.Duration
			for range 7 {
				times = append(times, look.do().time)
			}
			slices.Sort(times)
			median := times[len(times)/2]
			tab.row(database, look.name, nanos(median), "")
			figures = append(figures, figure{100, median.Seconds() * 1000})
		}
		r.atMost(count(settled)+" settled records on "+database+": `stats` / overview / review list / `show`", "%s ms", figures...)

		search := commandLine(0, soughtKey, "show", soughtID)()
		tab.row(database, "`payonce show RESOURCE_ID`", nanos(search.time), memory(search.peak))
		searches = append(searches, figure{100, search.peak / mebibyte})
	}
	measure("SQLite", newSQLite(t))
	measure("PostgreSQL", new(wire).connect(t, testdb.New(t, sqlstore.Postgres)))
	r.atMost("A search of them by resource ID, SQLite / PostgreSQL", "%s MiB", searches...)
}

const soughtKey = "the-one-sought"

// fill makes every record with a real call, and returns the ID of soughtKey's withdrawal.
func fill(t *testing.T, d *testdb.Database, settled int) (_ *payonce.Client, soughtID string) {
	store, sim := storeOn(t, d), payoncetest.NewSimulator()
	client := inMemory(sim).client(t, payonce.Config{KeyStore: store})
	soughtID, err := withdrawWith(client)(t.Context(), orderFor(soughtKey))
	require.NoError(t, err)

	calls := func(prefix string, n int, c *payonce.Client, outcome error) {
		call := withdrawWith(c)
		require.NoError(t, times(n, func(i int) error {
			_, err := call(t.Context(), orderFor(prefix+strconv.Itoa(i)))
			if outcome == nil {
				return err
			}
			return wantErr(err, outcome)
		}))
	}
	calls("open-", backlog, inMemory(unavailable()).client(t, payonce.Config{KeyStore: store, Retry: payonce.RetryPolicy{MaxAttempts: 1}}), payonce.ErrOutcomeUnknown)
	sim.Break(withdrawalPath, payoncetest.StoredErrorAfter)
	calls("parked-", backlog, client, payonce.ErrNeedsReview)
	calls("settled-", settled-1, inMemory(paying()).client(t, payonce.Config{KeyStore: store}), nil)
	return client, soughtID
}
