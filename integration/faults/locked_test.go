package faults_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// lockTable shuts everyone else out of the store's table until unlock.
func lockTable(t *testing.T, d *testdb.Database) (unlock func()) {
	statements := map[sqlstore.Dialect]struct{ lock, unlock string }{
		sqlstore.SQLite:   {"BEGIN EXCLUSIVE", "ROLLBACK"},
		sqlstore.Postgres: {"BEGIN; LOCK TABLE payonce_operations", "ROLLBACK"},
		sqlstore.MySQL:    {"LOCK TABLES payonce_operations WRITE", "UNLOCK TABLES"},
	}[d.Dialect]
	conn, err := d.Open(t).Conn(t.Context())
	require.NoError(t, err)
	_, err = conn.ExecContext(t.Context(), statements.lock)
	require.NoError(t, err)
	unlock = sync.OnceFunc(func() {
		_, err := conn.ExecContext(context.Background(), statements.unlock)
		assert.NoError(t, err)
		assert.NoError(t, conn.Close())
	})
	t.Cleanup(unlock)
	return unlock
}

func TestLockThatOutlastsTheCall(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		s.paysOnce("earlier")
		unlock := lockTable(t, d)

		_, err := s.pay("later", payonce.WithRetry(payonce.RetryPolicy{MaxElapsed: 200 * time.Millisecond}))
		requireStoreError(t, err, "later")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, s.client.Operations.Recover(ctx, ignoreRecovered), context.DeadlineExceeded)
		assert.Equal(t, 1, s.sim.Requests())

		unlock() // the abandoned write may land now
		s.paysOnce("later")
	})
}

func TestLockThatEndsInTime(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		unlock := lockTable(t, d)
		var holder sync.WaitGroup
		defer holder.Wait()
		holder.Go(func() {
			time.Sleep(300 * time.Millisecond)
			assert.Zero(t, s.sim.Requests(), "a request left before its record was written")
			unlock()
		})
		s.paysOnce("order")
	})
}
