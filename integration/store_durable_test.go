package integration

import (
	"database/sql"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

// requireRefused checks that every method of a new store names the setting.
func requireRefused(t *testing.T, db *sql.DB, dialect sqlstore.Dialect, setting string) {
	t.Helper()
	store := sqlstore.New(db, dialect)
	for _, err := range append(storeErrors(t.Context(), store), store.Migrate(t.Context())) {
		require.ErrorContains(t, err, setting)
		require.True(t, isPermanent(err), "%v", err)
	}
}

// requireOnlyForTests checks that it takes the opt-out to use a database.
func requireOnlyForTests(t *testing.T, db *sql.DB, dialect sqlstore.Dialect, setting string) {
	t.Helper()
	requireRefused(t, db, dialect, setting)
	storePut(t, storeOn(t, db, dialect, sqlstore.WithoutDurability()), storeRecord(payonce.NewKey(), 1, 1))
}

func TestStoreLosesNothingInACrashOfPostgres(t *testing.T) {
	t.Parallel()
	// Nothing but a commit that asks for it flushes the log within the test.
	server := testdb.StartPostgres(t, "synchronous_commit=off", "wal_writer_delay=10s", "bgwriter_lru_maxpages=0", "autovacuum=off")
	server.Store(t)
	crash := func() *sql.DB {
		server.Crash()
		server.Start()
		return server.Open(t)
	}

	// Each statement is the last before a crash, since a flush also saves all before it.
	db := server.DB
	for _, n := range []int{1, 50} {
		for version := int64(1); version <= 2; version++ {
			records := storeRecords(n, version)
			for _, outcome := range writeTogether(t, db, storeOn(t, db, sqlstore.Postgres), records) {
				require.Equal(t, writeOutcome{wrote: true}, outcome)
			}
			assert.Equal(t, "off", storeValue[string](t, db, `SHOW synchronous_commit`), "the session's own setting")
			db = crash()
			require.Equal(t, n, storeValue[int](t, db, fmt.Sprint(`SELECT count(*) FROM payonce_operations WHERE version = `, version)))
		}
		storeExec(t, db, `DELETE FROM payonce_operations`)
	}

	sim := payoncetest.NewSimulator()
	for i, client := 0, storeClient(t, sim, storeOn(t, db, sqlstore.Postgres)); i < 50; i++ {
		require.NoError(t, storePay(t, client, i))
	}
	client := storeClient(t, sim, storeOn(t, crash(), sqlstore.Postgres))
	for i := range 50 {
		require.NoError(t, storePay(t, client, i))
	}
	assert.Equal(t, 50, sim.Requests(), "every repeat is answered from its record")
}

func TestStoreNeverLowersSynchronousCommit(t *testing.T) {
	d := testdb.New(t, sqlstore.Postgres)
	d.Store(t)
	storeExec(t, d.DB, `CREATE TABLE seen (setting text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO seen VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON payonce_operations INITIALLY DEFERRED
		FOR EACH ROW EXECUTE FUNCTION note()`)
	for setting, want := range map[string]string{"off": "on", "local": "local", "remote_write": "remote_write", "remote_apply": "remote_apply"} {
		db := d.Open(t, "synchronous_commit="+setting)
		store := storeOn(t, db, d.Dialect)
		writeTogether(t, db, store, storeRecords(20, 1))
		writeTogether(t, db, store, storeRecords(20, 2))
		assert.Equal(t, want+" 40", storeValue[string](t, db, `SELECT string_agg(DISTINCT setting, ',') || ' ' || count(*) FROM seen`))
		assert.Equal(t, setting+" 0", storeValue[string](t, db, `SELECT current_setting('synchronous_commit') || ' ' || current_setting('lock_timeout')`))
		storeExec(t, db, `DELETE FROM seen; DELETE FROM payonce_operations`)
	}
}

func TestStoreRefusesPostgresThatCannotBeDurable(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, sqlstore.Postgres)
	d.Store(t)
	storeExec(t, d.DB, `ALTER TABLE payonce_operations SET UNLOGGED`)
	requireOnlyForTests(t, d.DB, d.Dialect, "unlogged")

	requireOnlyForTests(t, testdb.StartPostgres(t, "fsync=off").DB, sqlstore.Postgres, "fsync is off")
}

func TestStoreRefusesMySQLThatCannotBeDurable(t *testing.T) {
	t.Parallel()
	d := testdb.StartMariaDB(t, "--log-bin", "--server-id=1")
	requireOnlyForTests(t, d.DB, d.Dialect, "sync_binlog is 0")
	storeExec(t, d.DB, `SET GLOBAL sync_binlog = 1`)
	for _, level := range []string{"0", "2"} {
		storeExec(t, d.DB, `SET GLOBAL innodb_flush_log_at_trx_commit = `+level)
		requireOnlyForTests(t, d.DB, d.Dialect, "innodb_flush_log_at_trx_commit is "+level)
	}
	storeExec(t, d.DB, `SET GLOBAL innodb_flush_log_at_trx_commit = 1`)
	store := d.Store(t)
	storePut(t, store, storeRecord("a", 1, 1))

	storeExec(t, d.DB, `SET GLOBAL read_only = 1`)
	_, _, err := store.Get(t.Context(), "missing")
	assert.ErrorContains(t, err, "replica")
}

func TestStoreRefusesMySQLSessionsThatMisreport(t *testing.T) {
	d := testdb.New(t, sqlstore.MySQL)
	d.Store(t)
	requireRefused(t, d.Open(t, "autocommit=0"), d.Dialect, "autocommit is off")

	d.DB.SetMaxOpenConns(1)
	storeExec(t, d.DB, `SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED`)
	requireRefused(t, d.DB, d.Dialect, "READ-UNCOMMITTED")
}

func TestStoreRaisesSynchronousOnEverySQLiteConnection(t *testing.T) {
	for _, params := range []string{"", "_pragma=synchronous(OFF)", "_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)"} {
		d := testdb.New(t, sqlstore.SQLite)
		d.Store(t)
		db := d.Open(t, params, "_pragma=trusted_schema(ON)")
		db.SetMaxIdleConns(0) // so that each statement gets a new connection
		for _, change := range []string{"INSERT", "UPDATE"} {
			storeExec(t, db, `CREATE TABLE IF NOT EXISTS seen (level); CREATE TRIGGER note_`+change+` AFTER `+change+` ON payonce_operations
				BEGIN INSERT INTO seen SELECT synchronous FROM pragma_synchronous; END`)
		}
		store := storeOn(t, db, d.Dialect)
		writeTogether(t, db, store, storeRecords(20, 1))
		writeTogether(t, db, store, storeRecords(20, 2))
		const extra = 3
		assert.Equal(t, 40, storeValue[int](t, db, fmt.Sprint(`SELECT count(*) FROM seen WHERE level = `, extra)), params)
	}
}

func TestStoreRefusesSQLiteThatCannotBeDurable(t *testing.T) {
	for _, mode := range []string{"off", "memory"} {
		db := testdb.New(t, sqlstore.SQLite).Open(t, "_pragma=journal_mode("+mode+")")
		requireOnlyForTests(t, db, sqlstore.SQLite, "journal_mode is "+mode)
	}
}

func TestStoreInSQLiteMemory(t *testing.T) {
	for _, dsn := range []string{":memory:", "file::memory:", "file:shop?mode=memory&cache=shared"} {
		db := (&testdb.Database{Driver: "sqlite", DSN: dsn}).Open(t)
		requireRefused(t, db, sqlstore.SQLite, "in memory")
		store := sqlstore.New(db, sqlstore.SQLite, sqlstore.WithoutDurability())
		require.ErrorContains(t, store.Migrate(t.Context()), "SetMaxOpenConns(1)")

		db.SetMaxOpenConns(1)
		require.NoError(t, store.Migrate(t.Context()))
		require.NoError(t, payoncetest.TestKeyStore(t.Context(), store), dsn)
	}
}

func TestStoreNoticesASettingThatWasLowered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := testdb.New(t, sqlstore.SQLite)
		d.DB.SetMaxOpenConns(1)
		store := d.Store(t)
		storeExec(t, d.DB, `PRAGMA journal_mode = OFF`)
		time.Sleep(time.Minute)
		for _, err := range storeErrors(t.Context(), store) {
			assert.ErrorContains(t, err, "journal_mode is off")
		}
		storeExec(t, d.DB, `PRAGMA journal_mode = WAL`)
		storePut(t, store, storeRecord("a", 1, 1))
	})
}
