package faults_test

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

// damages are ways to spoil a row, given its data and another row's, with what
// the error must then say.
var damages = map[string]struct {
	column string
	value  func(own, other []byte) any
	cause  string
}{
	"amount edited": {"data", func(own, _ []byte) any { return bytes.Replace(own, []byte("125.50"), []byte("925.50"), 1) }, "corrupt"},
	"cut short":     {"data", func(own, _ []byte) any { return own[:len(own)/2] }, "corrupt"},
	"emptied":       {"data", func(_, _ []byte) any { return []byte{} }, "corrupt"},
	"another row's": {"data", func(_, other []byte) any { return other }, "belongs to another key"},
	"version reset": {"version", func(_, _ []byte) any { return 0 }, "corrupt"},
}

func TestCorruptRow(t *testing.T) {
	const bad = "order-2"
	keys := []string{"order-1", bad, "order-3"}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, d *testdb.Database) {
				s := newShop(t, d, d.DB)
				rows := map[string]payonce.Record{}
				for _, key := range keys {
					rows[key] = s.leaveOpen(key)
				}
				badID := rows[bad].ID
				setColumn(t, d, badID, damage.column, damage.value(rows[bad].Data, rows["order-1"].Data))

				_, err := s.pay(bad)
				requireStoreError(t, err, damage.cause)
				_, err = s.client.Operations.Resume(t.Context(), badID)
				requireStoreError(t, err, damage.cause)
				_, err = s.client.Operations.Find(t.Context(), bad)
				assert.ErrorContains(t, err, damage.cause)
				assert.Zero(t, s.sim.Requests())

				page, err := s.client.Operations.List(t.Context(), payonce.ListParams{State: payonce.StateOpen})
				require.NoError(t, err)
				require.Len(t, page.Operations, len(keys))
				assert.Equal(t, "order-1", page.Operations[0].Key)
				assert.Equal(t, badID, page.Operations[1].RecordID)
				assert.ErrorContains(t, page.Operations[1].Err, damage.cause)
				assert.Equal(t, "order-3", page.Operations[2].Key)

				paid, err := s.recover()
				assert.ErrorContains(t, err, badID)
				assert.ErrorContains(t, err, damage.cause)
				assert.Len(t, paid, 2)
				s.ranOnce("order-1", paid["order-1"])
				s.ranOnce("order-3", paid["order-3"])
				assert.Equal(t, 2, s.sim.Requests())
			})
		})
	}
}

// leaveOpen makes a call whose only request is lost, and returns its row.
func (s *shop) leaveOpen(key string) payonce.Record {
	s.sim.Script(payoncetest.RequestLost)
	_, err := s.pay(key, payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1}))
	require.ErrorIs(s.t, err, payonce.ErrOutcomeUnknown)
	row, found, err := s.config.KeyStore.Get(s.t.Context(), s.operation(key).RecordID)
	require.NoError(s.t, err)
	require.True(s.t, found)
	return row
}

func setColumn(t *testing.T, d *testdb.Database, id, column string, value any) {
	update := "UPDATE payonce_operations SET %s = ? WHERE id = ?"
	if d.Dialect == sqlstore.Postgres {
		update = "UPDATE payonce_operations SET %s = $1 WHERE id = $2"
	}
	_, err := d.DB.ExecContext(t.Context(), fmt.Sprintf(update, column), value, id)
	require.NoError(t, err)
}

// recover runs Recover, and returns the withdrawals' IDs by key.
func (s *shop) recover() (map[string]string, error) {
	var mu sync.Mutex
	paid := map[string]string{}
	err := s.client.Operations.Recover(s.t.Context(), func(_ context.Context, r payonce.Recovered) error {
		var w payonce.Withdrawal
		assert.NoError(s.t, r.Response.Decode(&w), "%s: %v", r.Key, r.Err)
		mu.Lock()
		defer mu.Unlock()
		paid[r.Key] = w.ID
		return nil
	})
	return paid, err
}
