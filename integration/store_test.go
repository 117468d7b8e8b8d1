package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

func storeRecord(id string, version int64, size int) payonce.Record {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return payonce.Record{ID: id, Version: version, Label: "open", Data: data}
}

// storeRecords returns records with the IDs "0", "1" and so on.
func storeRecords(n int, version int64) (records []payonce.Record) {
	for i := range n {
		records = append(records, storeRecord(fmt.Sprint(i), version, 100))
	}
	return records
}

func storeOn(t *testing.T, db *sql.DB, dialect sqlstore.Dialect, opts ...sqlstore.Option) *sqlstore.Store {
	t.Helper()
	store := sqlstore.New(db, dialect, opts...)
	require.NoError(t, store.Migrate(t.Context()))
	return store
}

type writeOutcome struct {
	wrote bool
	err   error
}

// storeWrite inserts or swaps r, according to its version.
func storeWrite(ctx context.Context, store *sqlstore.Store, r payonce.Record) (bool, error) {
	if r.Version > 1 {
		return store.Swap(ctx, r)
	}
	return store.Insert(ctx, r)
}

// storePut makes a write that must win.
func storePut(t *testing.T, store *sqlstore.Store, r payonce.Record) {
	t.Helper()
	wrote, err := storeWrite(t.Context(), store, r)
	require.NoError(t, err)
	require.True(t, wrote)
}

// storeErrors calls each KeyStore method once.
func storeErrors(ctx context.Context, store *sqlstore.Store) []error {
	_, insertErr := store.Insert(ctx, storeRecord("probe", 1, 1))
	_, swapErr := store.Swap(ctx, storeRecord("probe", 2, 1))
	_, _, getErr := store.Get(ctx, "probe")
	_, listErr := store.List(ctx, payonce.Query{Before: "~", Limit: 1})
	return []error{insertErr, swapErr, getErr, listErr}
}

func storeExec(t *testing.T, db *sql.DB, query string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), query)
	require.NoError(t, err)
}

func storeValue[T any](t *testing.T, db *sql.DB, query string) (value T) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&value))
	return value
}

func storeRows(t *testing.T, db *sql.DB) int {
	t.Helper()
	return storeValue[int](t, db, `SELECT count(*) FROM payonce_operations`)
}

func TestStoreConformance(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		d.DB.SetMaxIdleConns(16)
		store := d.Store(t)
		for range 2 {
			require.NoError(t, payoncetest.TestKeyStore(t.Context(), store))
		}
	})
}

func TestStoreConformanceUnderOtherSettings(t *testing.T) {
	for _, tc := range []struct {
		name        string
		dialect     sqlstore.Dialect
		create      string
		params      string
		connections int
	}{
		{"sqlite WAL", sqlstore.SQLite, "", "_pragma=journal_mode(WAL)", 16},
		{"sqlite one connection", sqlstore.SQLite, "", "_pragma=encoding('UTF-16')", 1},
		{"sqlite busy_timeout", sqlstore.SQLite, "", "_pragma=busy_timeout(5000)&_txlock=immediate", 16},
		{"postgres linguistic collation", sqlstore.Postgres, "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'", "default_query_exec_mode=simple_protocol", 16},
		{"postgres serializable", sqlstore.Postgres, "", "default_transaction_isolation=serializable&default_query_exec_mode=exec", 16},
		{"mysql lax", sqlstore.MySQL, "COLLATE utf8mb4_general_ci", "clientFoundRows=true&interpolateParams=true&sql_mode=''", 16},
		{"mysql latin1", sqlstore.MySQL, "COLLATE latin1_swedish_ci", "charset=latin1&sql_mode='ANSI,NO_BACKSLASH_ESCAPES'", 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			db := testdb.New(t, tc.dialect, tc.create).Open(t, tc.params)
			db.SetMaxOpenConns(tc.connections)
			db.SetMaxIdleConns(tc.connections)
			require.NoError(t, payoncetest.TestKeyStore(t.Context(), storeOn(t, db, tc.dialect)))
		})
	}
}

// MariaDB reports a duplicate a moment before others can read the row that won. The
// trigger stretches that moment.
func TestStoreLosesOnlyToARecordThatCanBeRead(t *testing.T) {
	d := testdb.New(t, sqlstore.MySQL, "")
	store, winner := d.Store(t), storeRecord("order-1", 1, 8)
	storeExec(t, d.DB, `CREATE TRIGGER early BEFORE INSERT ON payonce_operations FOR EACH ROW
		IF length(NEW.data) = 1 THEN SIGNAL SQLSTATE '23000' SET MYSQL_ERRNO = 1062; END IF`)
	loser := storeRecord(winner.ID, 1, 1)

	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := store.Insert(ctx, loser)
	require.Error(t, err, "it lost to a record that Get does not find")

	storePut(t, store, winner)
	won, err := store.Insert(t.Context(), loser)
	require.NoError(t, err)
	require.False(t, won)
}

func TestStoreComparesBytes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		want := []payonce.Record{storeRecord("Order-1", 1, 8), storeRecord("order-1", 1, 8)}
		for _, r := range want {
			storePut(t, store, r)
		}
		assert.Equal(t, 2, storeRows(t, d.DB))

		page, err := store.List(t.Context(), payonce.Query{After: "\x00", Before: "\xff", Limit: 10})
		require.NoError(t, err)
		assert.Equal(t, want, page)
		for _, id := range []string{"ORDER-1", "order-1 ", "order-1\x00", "ordér-1", "\xff", ""} {
			_, found, err := store.Get(t.Context(), id)
			require.NoError(t, err)
			assert.False(t, found, "%q", id)
		}
	})
}

func TestStoreRefusesWhatAColumnWouldAlter(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		for want, r := range map[string]payonce.Record{
			"ID must be 1 to 255":      storeRecord(strings.Repeat("k", 256), 1, 1),
			"printable ASCII":          storeRecord("é", 1, 1),
			"label must be at most 32": {ID: "a", Version: 1, Label: strings.Repeat("l", 33), Data: []byte("x")},
			"must not be empty":        storeRecord("a", 1, 0),
		} {
			_, err := store.Insert(t.Context(), r)
			assert.ErrorContains(t, err, want)
			assert.True(t, isPermanent(err))
		}
		_, err := store.List(t.Context(), payonce.Query{Before: "~", Limit: -1})
		assert.ErrorContains(t, err, "at least 1")
		assert.Zero(t, storeRows(t, d.DB))
	})
}

func TestStoreLargestRecordFitsOrIsRefused(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		storePut(t, store, storeRecord("a", 1, 32<<10))
		size := 33 << 20
		if d.Dialect == sqlstore.MySQL {
			if limit := storeValue[int](t, d.DB, `SELECT @@max_allowed_packet`) - 1024; limit < size {
				_, err := store.Insert(t.Context(), storeRecord("b", 1, size))
				require.ErrorContains(t, err, "max_allowed_packet")
				_, err = store.Swap(t.Context(), storeRecord("a", 2, limit+1))
				require.ErrorContains(t, err, "max_allowed_packet")
				require.True(t, isPermanent(err))
				size = limit
			}
		}
		large := storeRecord(strings.Repeat("k", 255), 1, size)
		storePut(t, store, large)
		got, _, err := store.Get(t.Context(), large.ID)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(large.Data, got.Data))

		storePut(t, store, storeRecord("z", 1, 32<<10+1))
		page, err := store.List(t.Context(), payonce.Query{Before: "~", Limit: 10})
		require.NoError(t, err)
		require.Len(t, page, 3)
		assert.Len(t, page[0].Data, 32<<10)
		assert.True(t, page[1].Data == nil && page[2].Data == nil, "a page leaves large data out")
	})
}

func TestStoreOnAClosedPool(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		require.NoError(t, d.DB.Close())
		for _, err := range append(storeErrors(t.Context(), store), store.Migrate(t.Context())) {
			assert.ErrorContains(t, err, "database is closed")
			assert.True(t, isPermanent(err))
		}
	})
}

func TestStoreOnAServerThatDoesNotAnswer(t *testing.T) {
	for dialect, open := range map[sqlstore.Dialect]func(addr string) (*sql.DB, error){
		sqlstore.Postgres: func(addr string) (*sql.DB, error) { return sql.Open("pgx", "postgres://u:hunter2@"+addr+"/d") },
		sqlstore.MySQL:    func(addr string) (*sql.DB, error) { return sql.Open("mysql", "u:hunter2@tcp("+addr+")/d") },
	} {
		t.Run(dialect.String(), func(t *testing.T) {
			silent, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			db, err := open(silent.Addr().String())
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, db.Close()) })
			store := sqlstore.New(db, dialect)

			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			_, err = store.Insert(ctx, storeRecord("a", 1, 1))
			assert.ErrorIs(t, err, context.DeadlineExceeded)

			require.NoError(t, silent.Close())
			for _, err := range append(storeErrors(t.Context(), store), store.Migrate(t.Context())) {
				require.ErrorContains(t, err, "refused")
				assert.NotContains(t, err.Error(), "hunter2")
				assert.False(t, isPermanent(err))
			}
		})
	}
}

func TestStoreRefusesAnEmptySQLitePath(t *testing.T) {
	t.Chdir(t.TempDir())
	const options = "?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)"
	for path, refused := range map[string]bool{
		"": true, options: true, "file:" + options: true,
		"shop.db" + options: false, "file:%3Fshop.db" + options: false,
	} {
		db, err := sql.Open("sqlite", path)
		require.NoError(t, err)
		db.SetMaxOpenConns(1)
		store := sqlstore.New(db, sqlstore.SQLite)
		migrateErr := store.Migrate(t.Context())
		_, insertErr := store.Insert(t.Context(), storeRecord("a", 1, 1))
		for _, err := range []error{migrateErr, insertErr} {
			if refused {
				assert.ErrorContains(t, err, "path is empty", path)
			} else {
				assert.NoError(t, err)
			}
		}
		require.NoError(t, db.Close())
	}
}
