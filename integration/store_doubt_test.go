package integration

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/payonce/payonce/sqlstore"
)

var errCommitLied = errors.New("disk I/O error after the commit")

// lyingConnector opens SQLite connections whose COMMIT succeeds and reports
// failure.
type lyingConnector string

func (path lyingConnector) Driver() driver.Driver { return new(sqlite.Driver) }

func (path lyingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := path.Driver().Open(string(path))
	return lyingConn{conn}, err
}

type lyingConn struct{ driver.Conn }

func (c lyingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.Conn.(driver.ExecerContext).ExecContext(ctx, query, args)
	if err == nil && query == `COMMIT` {
		return nil, errCommitLied
	}
	return result, err
}

// If it were run again, each insert would take its own row for a rival's.
func TestStoreSQLiteSharedCommitThatOnlySeemsToFail(t *testing.T) {
	withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
		lying := *rig.Database
		lying.DB = sql.OpenDB(lyingConnector(lying.DSN))
		defer func() { assert.NoError(t, lying.DB.Close()) }()
		lying.DB.SetMaxOpenConns(1)
		rig.Database, rig.store = &lying, sqlstore.New(lying.DB, sqlstore.SQLite)
		_, _, err := rig.store.Get(t.Context(), "opens-the-store")
		require.NoError(t, err)

		for _, outcome := range rig.insertTogether(storeRecords(3, 1), nil, nil) {
			assert.ErrorIs(t, outcome.err, errCommitLied)
		}
		assert.Equal(t, 3, storeRows(t, rig.other))
	})
}
