package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/examples/internal/testproc"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

func TestMain(m *testing.M) { testproc.Main(m, main) }

func TestRunsOnItsOwnSimulator(t *testing.T) {
	t.Parallel()
	p := testproc.Start(t, "-db", testdb.New(t, sqlstore.Postgres).DSN, "-orders", "20")
	require.NoError(t, p.Exit(t))
	assert.Contains(t, p.Output(), "orders: 20 paid, 0 rejected, 0 blocked, 0 in review, 0 pending\nwithdrawals at this simulator: 20\n")
}

func TestNeedsADatabase(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), "", "", 0), "-db is required")
}

func TestBooksWhatIsNotPaid(t *testing.T) {
	t.Parallel()
	d, sim := testdb.New(t, sqlstore.Postgres), payoncetest.NewSimulator()
	sim.SetBalance("25")
	server := sim.Listen()
	defer server.Close()

	p := testproc.Start(t, "-db", d.DSN, "-simulator", server.URL, "-orders", "5")

	require.NoError(t, p.Exit(t))
	assert.Contains(t, p.Output(), "orders: 2 paid, 3 rejected, 0 blocked")
	var explained int
	require.NoError(t, d.DB.QueryRow(`SELECT count(*) FROM payouts WHERE note LIKE '%insufficient_funds%'`).Scan(&explained))
	assert.Equal(t, 3, explained)
}

func TestASecondWorkerFinishesWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	const orders = 200
	d, sim := testdb.New(t, sqlstore.Postgres), faultySimulator()
	halfway := func() bool { return sim.Withdrawals() >= orders/2 }
	// From halfway on, the first worker's requests take effect and get no answer.
	stalling := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sim.ServeHTTP(w, r); halfway() {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(stalling.Close)
	victim := testproc.Start(t, "-db", d.DSN, "-simulator", stalling.URL, "-orders", "200")
	require.Eventually(t, halfway, 2*time.Minute, 10*time.Millisecond)
	require.NoError(t, victim.Kill())
	require.ErrorContains(t, victim.Exit(t), "killed")

	// Skip the minutes for which River would wait for it.
	_, err := d.DB.Exec(`UPDATE river_job SET attempted_at = attempted_at - interval '6 minutes' WHERE state = 'running';
		DELETE FROM river_leader`)
	require.NoError(t, err)
	server := sim.Listen()
	defer server.Close()
	survivor := testproc.Start(t, "-db", d.DSN, "-simulator", server.URL)

	require.NoError(t, survivor.Exit(t))
	assert.Contains(t, survivor.Output(), "orders: 200 paid,")
	assert.Equal(t, orders, sim.Withdrawals())
	var booked int
	require.NoError(t, d.DB.QueryRow(`SELECT count(DISTINCT withdrawal_id) FROM payouts`).Scan(&booked))
	assert.Equal(t, orders, booked)
}

func TestRefusesADatabaseInWhichVersion010LeftOrders(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, sqlstore.Postgres)
	_, err := d.DB.Exec(`CREATE TABLE orders (id text, state text); INSERT INTO orders VALUES ('a', 'paid'), ('b', 'pending'), ('c', 'review')`)
	require.NoError(t, err)

	assert.ErrorContains(t, run(t.Context(), d.DSN, "", 0), "version 0.1.0 left 2 unfinished")

	_, err = d.DB.Exec(`UPDATE orders SET state = 'paid'`)
	require.NoError(t, err)
	assert.NoError(t, run(t.Context(), d.DSN, "", 0))
}
