package main

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
)

// capture is a KeyStore that keeps only the two writes of the latest new call.
type capture struct {
	payonce.KeyStore // nil: a new call never reads
	opened, settled  payonce.Record
}

func (c *capture) Insert(_ context.Context, r payonce.Record) (bool, error) {
	r.Data = bytes.Clone(r.Data)
	c.opened = r
	return true, nil
}

func (c *capture) Swap(_ context.Context, r payonce.Record) (bool, error) {
	r.Data = bytes.Clone(r.Data)
	c.settled = r
	return true, nil
}

// fill loads records that the SDK wrote, in one transaction. The open ones are
// as a crash leaves them, and are spread evenly among the settled ones.
func fill(t *testing.T, d *testdb.Database, open, settled int) {
	const senderDeadline = 2 * time.Second
	var writes capture
	call := withdrawWith(inMemory(paying()).client(t, payonce.Config{KeyStore: &writes, Retry: payonce.RetryPolicy{MaxElapsed: senderDeadline}}))

	tx, err := d.DB.Begin()
	require.NoError(t, err)
	defer func() { _ = tx.Rollback() }()
	insert, err := tx.Prepare(`INSERT INTO payonce_operations (id, version, label, data) VALUES (?, ?, ?, ?)`)
	require.NoError(t, err)
	total := open + settled
	for i := range total {
		require.NoError(t, wantID(call(context.Background(), orderFor(fmt.Sprintf("payout-%07d", i)))))
		r := writes.settled
		if i*open%total < open {
			r = writes.opened
		}
		require.NoError(t, errOf(insert.Exec(r.ID, r.Version, r.Label, r.Data)))
	}
	require.NoError(t, tx.Commit())
	require.NoError(t, errOf(d.DB.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)))
	time.Sleep(senderDeadline) // until then Recover leaves a record to its sender
}
