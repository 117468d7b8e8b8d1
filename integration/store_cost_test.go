package integration

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// storeCountingConn counts the messages sent to a server.
type storeCountingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c storeCountingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// storeTraffic counts what a pool sends to its server.
type storeTraffic struct{ dials, writes atomic.Int64 }

// open opens a pool with default settings.
func (s *storeTraffic) open(t *testing.T, d *testdb.Database) (db *sql.DB) {
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		s.dials.Add(1)
		return storeCountingConn{conn, &s.writes}, err
	}
	if d.Dialect == sqlstore.Postgres {
		config, err := pgx.ParseConfig(d.DSN)
		require.NoError(t, err)
		config.DialFunc = dial
		// pgx pings a connection that was idle for a second, as one may be on a slow machine.
		db = stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return false }))
	} else {
		config, err := mysql.ParseDSN(d.DSN)
		require.NoError(t, err)
		config.DialFunc = dial
		connector, err := mysql.NewConnector(config)
		require.NoError(t, err)
		db = sql.OpenDB(connector)
	}
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func TestStoreWriteIsOneRoundTrip(t *testing.T) {
	eachServer(t, func(t *testing.T, d *testdb.Database) {
		var traffic storeTraffic
		store := storeOn(t, traffic.open(t, d), d.Dialect)
		for _, id := range []string{"warm-up", "counted"} {
			traffic.writes.Store(0)
			storePut(t, store, storeRecord(id, 1, 400))
			storePut(t, store, storeRecord(id, 2, 800))
		}
		want := 2
		if d.Dialect == sqlstore.MySQL && !storeValue[bool](t, d.DB, `SELECT version() LIKE '%MariaDB%'`) {
			want++ // MySQL is asked about locks before an insert
		}
		assert.EqualValues(t, want, traffic.writes.Load())
	})
}

// storeWithOneOpenRecord fills a store with 5,000 settled records and an open
// one, and returns a function that lists the open one on the only connection.
func storeWithOneOpenRecord(t *testing.T, d *testdb.Database, analyze string) (list func()) {
	d.DB.SetMaxOpenConns(1)
	store := d.Store(t)
	storeExec(t, d.DB, `INSERT INTO payonce_operations
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
		SELECT concat(a.i + 1000, '-', b.i), 2, 'done', 'x' FROM n a, n b WHERE b.i <= 10 ORDER BY 1`)
	storeExec(t, d.DB, analyze)
	storePut(t, store, storeRecord("open", 1, 1))
	return func() {
		page, err := store.List(t.Context(), payonce.Query{Label: "open", Before: "~", Limit: 256})
		require.NoError(t, err)
		require.Len(t, page, 1)
	}
}

func TestStoreListByLabelReadsOnlyMatchesOnPostgres(t *testing.T) {
	d := testdb.New(t, sqlstore.Postgres)
	storeWithOneOpenRecord(t, d, `ANALYZE payonce_operations`)()
	name := storeValue[string](t, d.DB, `SELECT name FROM pg_prepared_statements WHERE statement LIKE 'SELECT id, %WHERE label%'`)
	for _, mode := range []string{"force_generic_plan", "force_custom_plan"} {
		storeExec(t, d.DB, `SET plan_cache_mode = `+mode)
		plan := storeValue[string](t, d.DB, fmt.Sprintf(`EXPLAIN (FORMAT JSON) EXECUTE %q ('open', '', '~', 256)`, name))
		assert.Contains(t, plan, `"Index Name": "payonce_operations_label"`, mode)
		assert.NotContains(t, plan, `"Sort"`, mode)
	}
}

func storeMySQLStatus(t *testing.T, db *sql.DB, name string) (value int) {
	require.NoError(t, db.QueryRow(`SHOW SESSION STATUS LIKE '`+name+`'`).Scan(&name, &value))
	return value
}

func TestStoreListByLabelReadsOnlyMatchesOnMySQL(t *testing.T) {
	d := testdb.New(t, sqlstore.MySQL)
	list := storeWithOneOpenRecord(t, d, `ANALYZE TABLE payonce_operations`)
	rowsRead := func() int {
		return storeMySQLStatus(t, d.DB, "Handler_read_next") + storeMySQLStatus(t, d.DB, "Handler_read_rnd_next")
	}
	before := rowsRead()
	list()
	assert.Less(t, rowsRead()-before, 2000, "reading the status counts some rows too")
}

func TestStoreThatIsDroppedFreesItsStatements(t *testing.T) {
	d := testdb.New(t, sqlstore.MySQL)
	d.DB.SetMaxOpenConns(1)
	for range 3 {
		d.Store(t)
	}
	prepared := storeMySQLStatus(t, d.DB, "Com_stmt_prepare")
	require.NotZero(t, prepared)
	for deadline := time.Now().Add(30 * time.Second); storeMySQLStatus(t, d.DB, "Com_stmt_close") < prepared; {
		require.True(t, time.Now().Before(deadline), "statements are still open")
		runtime.GC()
	}
}
