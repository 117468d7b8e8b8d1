package main

import (
	"database/sql"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

func Example() {
	main()
	// Output:
	// saved     order-2291, with its keys
	// screened  chk_1: clear
	// paid      wd_1: 125.50 USDT in 2 attempts, as the first answer was lost
	// repeated  wd_1: a new client got it from the KeyStore in 0 attempts
	// conflict  999.00 USDT refused: the KeyStore holds a different request under this key
	// withdrawals at the simulator: 1
}

func TestRunLeavesNoFiles(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	require.NoError(t, run(t.Context()))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

// shopWithOrder returns a client on sim and its database, with one order saved.
func shopWithOrder(t *testing.T, sim *payoncetest.Simulator) (*payonce.Client, *sql.DB, order) {
	ctx, db := t.Context(), testdb.New(t, sqlstore.SQLite).DB
	_, err := db.ExecContext(ctx, schema)
	require.NoError(t, err)
	client, err := newClient(ctx, sim.Config(), db)
	require.NoError(t, err)
	o, err := saveOrder(ctx, db, "order-1", payonce.WithdrawalParams{
		Asset: "USDT", Chain: "ethereum", Amount: "1", Address: "0xabc",
	})
	require.NoError(t, err)
	return client, db, o
}

func TestPayBooksOnlyAClearedAddress(t *testing.T) {
	for status, want := range map[string]int{"clear": 1, "pending": 0, "flagged": 0} {
		t.Run(status, func(t *testing.T) {
			ctx, sim := t.Context(), payoncetest.NewSimulator()
			sim.SetCheckStatus("0xabc", status)
			sim.ScriptPath("/v1/withdrawals", payoncetest.AnswerLost) // so the answer is a replay
			client, db, o := shopWithOrder(t, sim)

			_, _, err := pay(ctx, client, db, o)

			assert.Equal(t, want == 1, err == nil, "error: %v", err)
			assert.Equal(t, want, sim.Withdrawals())
			var booked int
			require.NoError(t, db.QueryRowContext(ctx, `SELECT count(withdrawal_id) FROM orders`).Scan(&booked))
			assert.Equal(t, want, booked)

			// Pruning changes nothing.
			pruned, err := client.Operations.Prune(ctx, 0)
			require.NoError(t, err)
			require.Positive(t, pruned)
			_, _, err = pay(ctx, client, db, o)
			assert.Equal(t, want == 1, err == nil, "error: %v", err)
			assert.Equal(t, want, sim.Withdrawals())
		})
	}
}

func TestAClearanceCoversOnlyItsAddress(t *testing.T) {
	ctx, sim := t.Context(), payoncetest.NewSimulator()
	client, db, o := shopWithOrder(t, sim)
	_, err := screen(ctx, client, db, o)
	require.NoError(t, err)

	o.params.Address = "0xdef"
	_, _, err = pay(ctx, client, db, o)

	assert.ErrorContains(t, err, "no saved order")
	assert.Zero(t, sim.Withdrawals())
}
