package main

import (
	"context"
	"database/sql"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// flushesCommits asks a database whether it flushes each commit to disk, as
// sqlstore always does. A peer on one that does not would have less to do.
var flushesCommits = map[sqlstore.Dialect]string{
	sqlstore.SQLite:   `SELECT synchronous = 2 AND journal_mode = 'wal' FROM pragma_synchronous, pragma_journal_mode`,
	sqlstore.Postgres: `SELECT current_setting('synchronous_commit') = 'on' AND current_setting('fsync') = 'on'`,
	sqlstore.MySQL:    `SELECT @@innodb_flush_log_at_trx_commit = 1`,
}

func requireDurable(t *testing.T, d *testdb.Database) {
	var flushes bool
	require.NoError(t, d.DB.QueryRow(flushesCommits[d.Dialect]).Scan(&flushes))
	require.True(t, flushes, "the database does not flush its commits: %s", flushesCommits[d.Dialect])
}

// storeOn returns a migrated store with the default settings.
func storeOn(t *testing.T, d *testdb.Database) *sqlstore.Store {
	store := sqlstore.New(d.DB, d.Dialect)
	require.NoError(t, store.Migrate(t.Context()))
	return store
}

// newSQLite opens a new file, with one connection since SQLite has one writer.
func newSQLite(t *testing.T) *testdb.Database {
	d := testdb.New(t, sqlstore.SQLite)
	d.DB = d.Open(t, "_pragma=journal_mode(WAL)", "_pragma=synchronous(FULL)")
	d.DB.SetMaxOpenConns(1)
	requireDurable(t, d)
	return d
}

// connect gives a database on a server a pool of connections through w.
func (w *wire) connect(t *testing.T, d *testdb.Database) *testdb.Database {
	if d.Dialect == sqlstore.Postgres {
		config, err := pgx.ParseConfig(d.DSN)
		require.NoError(t, err)
		config.DialFunc = w.dial
		d.DB = stdlib.OpenDB(*config)
	} else {
		config, err := mysql.ParseDSN(d.DSN)
		require.NoError(t, err)
		config.DialFunc = w.dial
		connector, err := mysql.NewConnector(config)
		require.NoError(t, err)
		d.DB = sql.OpenDB(connector)
	}
	d.DB.SetMaxOpenConns(*poolSize)
	d.DB.SetMaxIdleConns(*poolSize)
	t.Cleanup(func() { require.NoError(t, d.DB.Close()) })
	requireDurable(t, d)
	return d
}

// pgxPool is a pool of the same size, of the kind that DBOS and River use.
func (w *wire) pgxPool(t *testing.T, dsn string) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(dsn)
	require.NoError(t, err)
	config.MaxConns, config.ConnConfig.DialFunc = int32(*poolSize), w.dial
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// distance is how far away a database server is made to seem.
type distance struct {
	name    string
	eachWay time.Duration
}

var distances = []distance{{"on loopback", 0}, {"1 ms away", time.Millisecond}}

// wire is the way to a database server. It counts round trips and can delay them.
type wire struct {
	trips   atomic.Int64
	eachWay atomic.Int64 // a time.Duration
}

func (w *wire) stretch(to distance) { w.eachWay.Store(int64(to.eachWay)) }

func (w *wire) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &wireConn{Conn: conn, wire: w}, nil
}

// wireConn delays what it reads. A relay would spend CPU on each round trip,
// and so count against whoever makes more of them.
type wireConn struct {
	net.Conn
	wire   *wire
	asked  atomic.Bool // a write awaits its answer
	midway bool        // the last read filled its buffer
}

func (c *wireConn) Write(p []byte) (int, error) {
	c.asked.Store(true)
	return c.Conn.Write(p)
}

func (c *wireConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 0 {
		return n, err
	}
	eachWay := time.Duration(c.wire.eachWay.Load())
	if c.asked.Swap(false) {
		c.wire.trips.Add(1)
		time.Sleep(2 * eachWay)
	} else if !c.midway { // a notification
		time.Sleep(eachWay)
	}
	c.midway = n == len(p)
	return n, err
}
