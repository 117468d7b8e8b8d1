// Package testdb gives a test a fresh, empty database. It imports no driver:
// the test must register "sqlite", "pgx" or "mysql".
//
// PostgreSQL and MySQL live on the servers named by PAYONCE_TEST_POSTGRES (a
// URL) and PAYONCE_TEST_MYSQL (a go-sql-driver DSN), which scripts/servers.sh
// starts, with a PgBouncer at the address in PAYONCE_TEST_PGBOUNCER. Without
// them a test is skipped, or fails if CI is set.
package testdb

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/sqlstore"
)

// Dialects lists every kind of database.
var Dialects = []sqlstore.Dialect{sqlstore.SQLite, sqlstore.Postgres, sqlstore.MySQL}

// Database is an empty database that is dropped when its test ends.
type Database struct {
	Dialect sqlstore.Dialect
	// Driver and DSN are the arguments for sql.Open, in any process. For
	// SQLite the DSN is a plain path.
	Driver, DSN string
	// DB is a pool with default settings.
	DB *sql.DB
}

// Each runs test as a subtest on a new database of each kind.
func Each(t *testing.T, test func(*testing.T, *Database)) {
	t.Helper()
	for _, dialect := range Dialects {
		t.Run(dialect.String(), func(t *testing.T) { test(t, New(t, dialect)) })
	}
}

// New creates a database. On a server, options are added to CREATE DATABASE.
func New(tb testing.TB, dialect sqlstore.Dialect, options ...string) *Database {
	tb.Helper()
	d := &Database{Dialect: dialect}
	name := "payonce_" + strings.ToLower(rand.Text())
	create := "CREATE DATABASE " + name + " " + strings.Join(options, " ")
	switch dialect {
	case sqlstore.SQLite:
		d.Driver, d.DSN = "sqlite", filepath.Join(tb.TempDir(), "payonce.db")
	case sqlstore.Postgres:
		server := serverDSN(tb, "PAYONCE_TEST_POSTGRES")
		u, err := url.Parse(server)
		require.NoError(tb, err, "PAYONCE_TEST_POSTGRES must be a URL")
		u.Path = "/" + name
		d.Driver, d.DSN = "pgx", u.String()
		createOnServer(tb, d.Driver, server, create, "DROP DATABASE "+name+" WITH (FORCE)")
	case sqlstore.MySQL:
		server := serverDSN(tb, "PAYONCE_TEST_MYSQL")
		slash := strings.LastIndex(server, "/") + 1
		d.Driver, d.DSN = "mysql", server[:slash]+name
		if _, params, ok := strings.Cut(server[slash:], "?"); ok {
			d.DSN += "?" + params
		}
		createOnServer(tb, d.Driver, server, create, "DROP DATABASE "+name)
	default:
		tb.Fatalf("testdb: unknown dialect %v", dialect)
	}
	d.DB = d.Open(tb)
	return d
}

// ThroughPgBouncer returns a PostgreSQL database as it is reached through
// PgBouncer in transaction mode.
func (d *Database) ThroughPgBouncer(tb testing.TB) *Database {
	tb.Helper()
	u, err := url.Parse(d.DSN)
	require.NoError(tb, err)
	u.Host = serverDSN(tb, "PAYONCE_TEST_PGBOUNCER")
	pooled := &Database{Dialect: d.Dialect, Driver: d.Driver, DSN: u.String()}
	pooled.DB = pooled.Open(tb)
	return pooled
}

// DSNWith returns the DSN with more parameters, each spelled "name=value".
func (d *Database) DSNWith(params ...string) string {
	dsn := d.DSN
	for _, param := range params {
		if strings.Contains(dsn, "?") {
			dsn += "&" + param
		} else {
			dsn += "?" + param
		}
	}
	return dsn
}

// Open opens another pool, with more DSN parameters, until the test ends.
func (d *Database) Open(tb testing.TB, params ...string) *sql.DB {
	tb.Helper()
	return open(tb, d.Driver, d.DSNWith(params...))
}

// Store returns a migrated store on d.DB.
func (d *Database) Store(tb testing.TB) *sqlstore.Store {
	tb.Helper()
	store := sqlstore.New(d.DB, d.Dialect)
	require.NoError(tb, store.Migrate(tb.Context()))
	return store
}

func serverDSN(tb testing.TB, variable string) string {
	tb.Helper()
	dsn := os.Getenv(variable)
	if dsn == "" {
		unavailable(tb, `%s is not set; start the servers with: eval "$(scripts/servers.sh start)"`, variable)
	}
	return dsn
}

// unavailable skips the test, or fails it in CI.
func unavailable(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf(format, args...)
	}
	tb.Skipf(format, args...)
}

func createOnServer(tb testing.TB, driver, dsn, create, drop string) {
	tb.Helper()
	admin := open(tb, driver, dsn)
	admin.SetMaxIdleConns(0)
	_, err := admin.ExecContext(tb.Context(), create)
	require.NoError(tb, err, "creating a test database")
	tb.Cleanup(func() {
		_, err := admin.Exec(drop)
		assert.NoError(tb, err, "dropping the test database")
	})
}

func open(tb testing.TB, driver, dsn string) *sql.DB {
	tb.Helper()
	db, err := sql.Open(driver, dsn)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, db.Close()) })
	return db
}
