package faults_test

import (
	"context"
	"database/sql"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// openUnreliable opens d by a route that setDown cuts and mends, without
// disturbing a server that other tests use.
func openUnreliable(t *testing.T, d *testdb.Database) (db *sql.DB, setDown func(bool)) {
	switch d.Dialect {
	case sqlstore.Postgres:
		dsn, err := url.Parse(d.DSN)
		require.NoError(t, err)
		dsn.Host, setDown = relay(t, dsn.Host)
		routed := *d
		routed.DSN = dsn.String()
		return routed.Open(t), setDown
	case sqlstore.MySQL:
		dsn, err := mysql.ParseDSN(d.DSN)
		require.NoError(t, err)
		dsn.Addr, setDown = relay(t, dsn.Addr)
		dsn.Logger = new(mysql.NopLogger) // it would log each broken connection
		connector, err := mysql.NewConnector(dsn)
		require.NoError(t, err)
		db = sql.OpenDB(connector)
		t.Cleanup(func() { require.NoError(t, db.Close()) })
		return db, setDown
	default:
		return openUnmountable(t, d)
	}
}

// openUnmountable takes a SQLite file's directory away, like a lost volume.
func openUnmountable(t *testing.T, d *testdb.Database) (*sql.DB, func(bool)) {
	db := d.Open(t)
	db.SetMaxIdleConns(0) // an open file would outlive its name
	dir := filepath.Dir(d.DSN)
	return db, func(down bool) {
		from, to := dir, dir+".away"
		if !down {
			from, to = to, from
		}
		require.NoError(t, os.Rename(from, to))
	}
}

// relay forwards connections to target. While down it breaks them, old and new.
func relay(t *testing.T, target string) (address string, setDown func(bool)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })

	var (
		mu    sync.Mutex
		down  bool
		conns []net.Conn
	)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			mu.Lock()
			if down {
				_ = conn.Close()
			} else {
				conns = append(conns, conn)
				go forward(t.Context(), conn, target)
			}
			mu.Unlock()
		}
	}()
	return listener.Addr().String(), func(isDown bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range conns {
			_ = conn.Close()
		}
		down, conns = isDown, nil
	}
}

func forward(ctx context.Context, client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
