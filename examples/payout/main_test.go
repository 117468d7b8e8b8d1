package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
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

func TestPayBooksOnlyAClearedAddress(t *testing.T) {
	for status, want := range map[string]int{"clear": 1, "pending": 0, "flagged": 0} {
		t.Run(status, func(t *testing.T) {
			ctx, sim, db := t.Context(), payoncetest.NewSimulator(), testdb.New(t, sqlstore.SQLite).DB
			sim.SetCheckStatus("0xabc", status)
			sim.ScriptPath("/v1/withdrawals", payoncetest.AnswerLost) // so the answer is a replay
			_, err := db.ExecContext(ctx, schema)
			require.NoError(t, err)
			payer, err := newPayer(ctx, sim.Config(), db)
			require.NoError(t, err)
			o := payout.Order{ID: "order-1", Asset: "USDT", Chain: "ethereum", Amount: "1", Address: "0xabc"}
			require.NoError(t, saveOrder(ctx, db, o))

			_, err = pay(ctx, payer, db, o)

			assert.Equal(t, want == 1, err == nil, "error: %v", err)
			assert.Equal(t, want, sim.Withdrawals())
			var booked int
			require.NoError(t, db.QueryRowContext(ctx, `SELECT count(withdrawal_id) FROM orders`).Scan(&booked))
			assert.Equal(t, want, booked)
		})
	}
}
