package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/examples/internal/testproc"
	"github.com/payonce/payonce/payoncetest"
)

func TestMain(m *testing.M) { testproc.Main(m, main) }

func TestRunsOnItsOwnSimulator(t *testing.T) {
	t.Parallel()
	p := testproc.Start(t, "-db", newDatabase(t), "-orders", "20")
	require.NoError(t, p.Exit(t))
	assert.Contains(t, p.Output(), "orders: 20 paid, 0 rejected, 0 in review, 0 pending\nwithdrawals at this simulator: 20\n")
}

func TestNeedsADatabase(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), "", "", 0), "-db is required")
}

// victim is a worker process that is killed between a payout and its answer.
type victim struct {
	*testproc.Process
	riverID string
}

// startVictim starts a worker that dies at its first payout from the simulator's
// nth on. It is River's leader, whose death is the harder one to get over.
func (f *fixture) startVictim(dbURL string, sim *payoncetest.Simulator, nth int) *victim {
	v, leading := &victim{}, make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-leading:
		case <-f.Context().Done():
			return
		}
		if r.URL.Path != withdrawals || sim.Withdrawals() < nth-1 {
			sim.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		if sim.ServeHTTP(answer, r); answer.Code == http.StatusCreated {
			_ = v.Kill()
		}
		panic(http.ErrAbortHandler)
	}))
	f.Cleanup(server.Close)
	v.Process = testproc.Start(f.T, "-db", dbURL, "-simulator", server.URL)
	require.Eventually(f, func() bool {
		return f.db.QueryRow(f.Context(), `SELECT leader_id FROM river_leader`).Scan(&v.riverID) == nil
	}, time.Minute, 20*time.Millisecond)
	close(leading)
	return v
}

// bury waits for the victim's death, then skips the minutes for which River
// would wait for it. The rescue of its jobs is left to River.
func (f *fixture) bury(v *victim) {
	require.ErrorContains(f, v.Exit(f.T), "killed")
	f.exec(`UPDATE river_job SET attempted_at = attempted_at - interval '6 minutes'
		WHERE state = 'running' AND $1 = ANY(attempted_by)`, v.riverID)
	f.exec(`DELETE FROM river_leader WHERE leader_id = $1`, v.riverID)
}

func TestDeathOnTheLastAttemptEndsInReview(t *testing.T) {
	t.Parallel()
	dbURL := newDatabase(t)
	f := newFixture(t, dbURL, payonce.RetryPolicy{})
	server := f.sim.Listen()
	defer server.Close()
	f.place("o")
	f.exec(`UPDATE river_job SET max_attempts = 1`)

	f.bury(f.startVictim(dbURL, f.sim, 1))
	require.Equal(t, pending, f.order("o").state)
	require.NoError(t, testproc.Start(t, "-db", dbURL, "-simulator", server.URL).Exit(t))

	assert.Equal(t, rivertype.JobStateDiscarded, f.job("o").State)
	assert.Equal(t, review, f.order("o").state)
	assert.Equal(t, 1, f.sim.Withdrawals())
}

func TestTwoWorkersPayAThousandOrdersThoughOneIsKilled(t *testing.T) {
	t.Parallel()
	const orders = 1000
	dbURL := newDatabase(t)
	f := newFixture(t, dbURL, payonce.RetryPolicy{})
	sim := faultySimulator()
	server := sim.Listen()
	defer server.Close()
	for i := range orders {
		f.place(fmt.Sprint("order-", i))
	}

	v := f.startVictim(dbURL, sim, orders/2)
	survivor := testproc.Start(t, "-db", dbURL, "-simulator", server.URL)
	f.bury(v)
	require.NoError(t, survivor.Exit(t))

	assert.Equal(t, orders, sim.Withdrawals())
	assert.Len(t, sim.AllEffects(), 2*orders, "a check and a withdrawal for each order")
	for i := range orders {
		id := fmt.Sprint("order-", i)
		effects := sim.Effects(f.order(id).payoutKey)
		require.Len(t, effects, 1, id)
		require.Equal(t, effects[0].ID, queryOne[string](f, `SELECT withdrawal_id FROM orders WHERE id = $1 AND state = 'paid'`, id))
	}
	rescued := queryOne[int](f, `SELECT count(*) FROM river_job WHERE kind = 'payout' AND errors::text LIKE '%rescued%'`)
	assert.Positive(t, rescued)
	assert.Greater(t, sim.Requests(), 2*orders+100, "the faults caused retries")
	t.Logf("%d withdrawals, %d requests, %d jobs rescued", sim.Withdrawals(), sim.Requests(), rescued)
}
