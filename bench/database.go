package main

import (
	"context"
	"database/sql"
	"net"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// newSQLite opens a new file on which every commit is flushed to disk.
func newSQLite(t *testing.T) *testdb.Database {
	d := testdb.New(t, sqlstore.SQLite)
	d.DB = d.Open(t, "_pragma=journal_mode(WAL)", "_pragma=synchronous(FULL)")
	var synchronous int
	require.NoError(t, d.DB.QueryRow(`PRAGMA synchronous`).Scan(&synchronous))
	require.Equal(t, 2, synchronous, "synchronous is not FULL")
	return d
}

// newOnServer opens a new database with a pool of 64, and counts round trips at
// its sockets.
func newOnServer(t *testing.T, dialect sqlstore.Dialect, trips *atomic.Int64) *testdb.Database {
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &countedConn{Conn: conn, trips: trips}, nil
	}
	d := testdb.New(t, dialect)
	if dialect == sqlstore.Postgres {
		config, err := pgx.ParseConfig(d.DSN)
		require.NoError(t, err)
		config.DialFunc = dial
		d.DB = stdlib.OpenDB(*config)
	} else {
		config, err := mysql.ParseDSN(d.DSN)
		require.NoError(t, err)
		config.DialFunc = dial
		connector, err := mysql.NewConnector(config)
		require.NoError(t, err)
		d.DB = sql.OpenDB(connector)
	}
	d.DB.SetMaxOpenConns(64)
	d.DB.SetMaxIdleConns(64)
	t.Cleanup(func() { require.NoError(t, d.DB.Close()) })
	return d
}

// countedConn counts a round trip whenever bytes come back after a write.
type countedConn struct {
	net.Conn
	trips *atomic.Int64
	asked atomic.Bool
}

func (c *countedConn) Write(p []byte) (int, error) {
	c.asked.Store(true)
	return c.Conn.Write(p)
}

func (c *countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.asked.Swap(false) {
		c.trips.Add(1)
	}
	return n, err
}
