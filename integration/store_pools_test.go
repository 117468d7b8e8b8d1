package integration

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

// payAtOnce makes n payouts at once, and then repeats each, which reads its record.
func payAtOnce(t *testing.T, store *sqlstore.Store, n int) {
	sim := payoncetest.NewSimulator()
	client := storeClient(t, sim, store)
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() {
			for range 2 {
				assert.NoError(t, storePay(t, client, i))
			}
		})
	}
	callers.Wait()
	assert.Equal(t, n, sim.Requests())
	assert.Equal(t, n, sim.Withdrawals())
}

func TestStoreTakesABurstOnADefaultPool(t *testing.T) {
	eachServer(t, func(t *testing.T, d *testdb.Database) {
		var traffic storeTraffic
		payAtOnce(t, storeOn(t, traffic.open(t, d), d.Dialect), 3000)
		t.Logf("%d connections, %d messages", traffic.dials.Load(), traffic.writes.Load())
		assert.Less(t, traffic.dials.Load(), int64(30), "connections ever opened")
		assert.Less(t, traffic.writes.Load(), int64(6000), "messages for 12,000 store calls")
	})
}

func TestStoreThroughPgBouncer(t *testing.T) {
	for _, params := range []string{"application_name=default", "default_query_exec_mode=exec"} {
		t.Run(params, func(t *testing.T) {
			d := testdb.New(t, sqlstore.Postgres).ThroughPgBouncer(t)
			// The second store meets the statements that the first left in the sessions.
			require.NoError(t, payoncetest.TestKeyStore(t.Context(), storeOn(t, d.Open(t, params), d.Dialect)))
			payAtOnce(t, storeOn(t, d.Open(t, params), d.Dialect), 500)
		})
	}
}

func storeOnPgxpool(pool *pgxpool.Pool) *sqlstore.Store {
	db := stdlib.OpenDBFromPool(pool) // leave SetMaxIdleConns at 0: an idle connection is kept from the pgxpool
	store := sqlstore.New(db, sqlstore.Postgres)
	return store
}

func openPgxpool(t *testing.T, d *testdb.Database) (*pgxpool.Pool, *sqlstore.Store) {
	pool, err := pgxpool.New(t.Context(), d.DSNWith("pool_max_conns=4"))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	store := storeOnPgxpool(pool)
	require.NoError(t, store.Migrate(t.Context()))
	return pool, store
}

func TestStoreSharesAPgxpool(t *testing.T) {
	pool, store := openPgxpool(t, testdb.New(t, sqlstore.Postgres))
	var merchant sync.WaitGroup
	merchant.Go(func() {
		for range 200 {
			_, err := pool.Exec(t.Context(), `SELECT 1`)
			assert.NoError(t, err)
		}
	})
	require.NoError(t, payoncetest.TestKeyStore(t.Context(), store))
	payAtOnce(t, store, 1000)
	merchant.Wait()
	assert.Zero(t, pool.Stat().AcquiredConns())
	assert.LessOrEqual(t, pool.Stat().NewConnsCount(), int64(4))

	pool.Close()
	for _, err := range storeErrors(t.Context(), store) {
		assert.True(t, isPermanent(err), "%v", err)
	}
}

// makeReadOnly fills db's pool with n sessions that cannot write, as a failover leaves them.
func makeReadOnly(t *testing.T, db *sql.DB, dialect sqlstore.Dialect, n int) {
	db.SetMaxIdleConns(n)
	for range n {
		conn, err := db.Conn(t.Context())
		require.NoError(t, err)
		defer func() { assert.NoError(t, conn.Close()) }()
		_, err = conn.ExecContext(t.Context(), map[sqlstore.Dialect]string{
			sqlstore.Postgres: `SET default_transaction_read_only = on`,
			sqlstore.MySQL:    `SET SESSION TRANSACTION READ ONLY`,
		}[dialect])
		require.NoError(t, err)
	}
}

func TestStoreReplacesReadOnlyConnections(t *testing.T) {
	eachServer(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		makeReadOnly(t, d.DB, d.Dialect, 10)
		storePut(t, store, storeRecord("a", 1, 1))
		assert.Equal(t, 1, d.DB.Stats().OpenConnections)

		makeReadOnly(t, d.DB, d.Dialect, 10)
		payAtOnce(t, store, 200)
	})
	t.Run("pgxpool", func(t *testing.T) {
		pool, store := openPgxpool(t, testdb.New(t, sqlstore.Postgres))
		_, err := pool.Exec(t.Context(), `SET default_transaction_read_only = on`)
		require.NoError(t, err)
		storePut(t, store, storeRecord("a", 1, 1))
	})
}

func TestStoreDoesNotBelieveAReplica(t *testing.T) {
	t.Parallel()
	server := testdb.StartPostgres(t)
	server.Store(t)
	server.Stop()
	server.StartAsStandby()
	db := server.Open(t)
	store := storeOn(t, db, server.Dialect)
	together(t, db, 10, func(i int) {
		_, _, err := store.Get(t.Context(), fmt.Sprint(i))
		assert.ErrorContains(t, err, "replica")
		assert.False(t, isPermanent(err))
	})()

	require.True(t, storeValue[bool](t, db, `SELECT pg_promote()`))
	storePut(t, store, storeRecord("a", 1, 1))
}

func TestStoreGoesRoundAConnectionThatHangs(t *testing.T) {
	d := testdb.New(t, sqlstore.Postgres)
	db := d.Open(t) // on a default pool the store runs one write at a time
	store := storeOn(t, db, d.Dialect)
	storeExec(t, d.DB, `ALTER TABLE payonce_operations ADD CHECK (CASE id WHEN 'hangs' THEN pg_sleep(600)::text = '' ELSE true END)`)
	ctx, cancel := context.WithCancel(t.Context())
	var hung sync.WaitGroup
	defer hung.Wait()
	defer cancel()
	hung.Go(func() {
		_, err := store.Insert(ctx, storeRecord("hangs", 1, 1))
		assert.ErrorIs(t, err, context.Canceled)
	})
	require.Eventually(t, func() bool { return db.Stats().InUse == 1 }, 20*time.Second, time.Millisecond)
	storePut(t, store, storeRecord("a", 1, 1))
}

func storeClient(t *testing.T, sim *payoncetest.Simulator, store *sqlstore.Store) *payonce.Client {
	config := sim.Config()
	config.KeyStore = store
	client, err := payonce.New(config)
	require.NoError(t, err)
	return client
}

func storePay(t *testing.T, client *payonce.Client, order int) error {
	params := payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
	_, err := client.Withdrawals.Create(t.Context(), params, payonce.WithKey(fmt.Sprint("order-", order)))
	return err
}
