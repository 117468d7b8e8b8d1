package integration

import (
	"context"
	"database/sql"
	"encoding/binary"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// sqliteRig is a store on a plain SQLite file with a pool of one connection.
type sqliteRig struct {
	*testdb.Database
	t     *testing.T
	store *sqlstore.Store
	other *sql.DB // a second pool, with no busy_timeout
}

// withSQLiteRig runs test in virtual time, which also fails it if the store
// leaves a goroutine behind. Afterwards no transaction may be open.
func withSQLiteRig(t *testing.T, test func(*testing.T, sqliteRig)) {
	synctest.Test(t, func(t *testing.T) {
		d := testdb.New(t, sqlstore.SQLite)
		d.DB.SetMaxOpenConns(1)
		rig := sqliteRig{d, t, d.Store(t), d.Open(t)}
		rig.other.SetMaxOpenConns(1)
		test(t, rig)
		synctest.Wait()
		assert.Zero(t, d.DB.Stats().InUse)
		storeExec(t, d.DB, `BEGIN EXCLUSIVE; COMMIT`)
	})
}

// insertTogether queues the inserts behind a busy connection, so that they form
// one batch. It calls meanwhile before letting them go.
func (rig sqliteRig) insertTogether(records []payonce.Record, contexts map[int]context.Context, meanwhile func([]writeOutcome)) []writeOutcome {
	conn, err := rig.DB.Conn(rig.t.Context())
	require.NoError(rig.t, err)
	var writers sync.WaitGroup
	writers.Go(func() { // this occupies the worker and changes nothing
		_, err := rig.store.Swap(rig.t.Context(), storeRecord("missing", 2, 1))
		assert.NoError(rig.t, err)
	})
	synctest.Wait()
	outcomes := make([]writeOutcome, len(records))
	for i, r := range records {
		ctx := contexts[i]
		if ctx == nil {
			ctx = rig.t.Context()
		}
		writers.Go(func() { outcomes[i].wrote, outcomes[i].err = rig.store.Insert(ctx, r) })
		synctest.Wait()
	}
	if meanwhile != nil {
		meanwhile(outcomes)
	}
	require.NoError(rig.t, conn.Close())
	writers.Wait()
	return outcomes
}

// commits reads the file's change counter, which each commit raises outside WAL mode.
func (rig sqliteRig) commits() uint32 {
	file, err := os.ReadFile(rig.DSN)
	require.NoError(rig.t, err)
	return binary.BigEndian.Uint32(file[24:])
}

// expectOneFailure checks that only the given write failed, and that the rest are in the file.
func (rig sqliteRig) expectOneFailure(outcomes []writeOutcome, failed int, want string) {
	for i, outcome := range outcomes {
		if i == failed {
			assert.False(rig.t, outcome.wrote)
			assert.ErrorContains(rig.t, outcome.err, want)
		} else {
			assert.Equal(rig.t, writeOutcome{wrote: true}, outcome, i)
		}
	}
	assert.Equal(rig.t, len(outcomes)-1, storeRows(rig.t, rig.other))
}

func TestStoreSQLiteWritersShareACommit(t *testing.T) {
	withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
		before := rig.commits()
		outcomes := rig.insertTogether(append(storeRecords(64, 1), storeRecord("0", 1, 1)), nil, nil)
		for i, outcome := range outcomes {
			assert.Equal(t, writeOutcome{wrote: i < 64}, outcome, i)
		}
		assert.Equal(t, 64, storeRows(t, rig.other))
		assert.Equal(t, before+1, rig.commits())
	})
}

func TestStoreSQLiteFailedWriterFailsAlone(t *testing.T) {
	for name, tc := range map[string]struct{ action, want string }{
		"statement undone":   {`SELECT RAISE(ABORT, 'not this one')`, "not this one"},
		"transaction undone": {`SELECT RAISE(ROLLBACK, 'not this one')`, "not this one"},
		"commit refused":     {`INSERT INTO links VALUES (1, 2)`, "FOREIGN KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
				storeExec(t, rig.DB, `PRAGMA foreign_keys = ON;
					CREATE TABLE links (id INTEGER PRIMARY KEY, next REFERENCES links DEFERRABLE INITIALLY DEFERRED);
					CREATE TRIGGER fail AFTER INSERT ON payonce_operations WHEN NEW.id = '3' BEGIN `+tc.action+`; END`)
				rig.expectOneFailure(rig.insertTogether(storeRecords(8, 1), nil, nil), 3, tc.want)
			})
		})
	}
}

func TestStoreSQLiteFullDisk(t *testing.T) {
	withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
		storeExec(t, rig.DB, `PRAGMA max_page_count = 20`)
		records := storeRecords(8, 1)
		records[3] = storeRecord("large", 1, 200<<10)
		rig.expectOneFailure(rig.insertTogether(records, nil, nil), 3, "disk is full")

		storeExec(t, rig.DB, `PRAGMA max_page_count = 1000`)
		storePut(t, rig.store, records[3])
	})
}

func TestStoreSQLiteQueuedWriterIsCancelledAlone(t *testing.T) {
	withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
		ctx, cancel := context.WithCancel(t.Context())
		outcomes := rig.insertTogether(storeRecords(8, 1), map[int]context.Context{0: ctx}, func(sofar []writeOutcome) {
			cancel()
			synctest.Wait()
			assert.ErrorIs(t, sofar[0].err, context.Canceled, "it returns while the others wait")
		})
		rig.expectOneFailure(outcomes, 0, "canceled")
	})
}

func TestStoreSQLiteWriterCancelledDuringACommitLeavesTheRest(t *testing.T) {
	withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
		storeExec(t, rig.other, `BEGIN; SELECT count(*) FROM payonce_operations`) // a reader holds commits up
		var reader sync.WaitGroup
		reader.Go(func() {
			time.Sleep(time.Second)
			_, err := rig.other.Exec(`COMMIT`)
			assert.NoError(t, err)
		})
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		outcomes := rig.insertTogether(storeRecords(8, 1), map[int]context.Context{0: ctx}, nil)
		reader.Wait()
		assert.ErrorIs(t, outcomes[0].err, context.DeadlineExceeded)
		rig.expectOneFailure(outcomes, 0, "deadline")
	})
}

func TestStoreSQLiteWaitsOutALock(t *testing.T) {
	withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
		storeExec(t, rig.other, `BEGIN EXCLUSIVE`)
		calls := []func(context.Context) error{
			sqlstore.New(rig.DB, rig.Dialect).Migrate,
			func(ctx context.Context) error { _, err := rig.store.Insert(ctx, storeRecord("a", 1, 1)); return err },
			func(ctx context.Context) error { _, _, err := rig.store.Get(ctx, "a"); return err },
		}
		for _, call := range calls {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			start := time.Now()
			err := call(ctx)
			cancel()
			assert.Equal(t, time.Second, time.Since(start))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorContains(t, err, "database is locked")
		}

		var waiters sync.WaitGroup
		for _, call := range calls {
			waiters.Go(func() { assert.NoError(t, call(t.Context())) })
		}
		time.Sleep(10 * time.Second)
		storeExec(t, rig.other, `COMMIT`)
		waiters.Wait()
		assert.Equal(t, 1, storeRows(t, rig.other))
	})
}

func TestStoreSQLiteWorkerGivesUpWithItsLastCaller(t *testing.T) {
	withSQLiteRig(t, func(t *testing.T, rig sqliteRig) {
		conn, err := rig.DB.Conn(t.Context())
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = rig.store.Insert(ctx, storeRecord("a", 1, 1))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		synctest.Wait()
		require.NoError(t, conn.Close())
		synctest.Wait()
		assert.Zero(t, storeRows(t, rig.other))
	})
}

func TestStoreSQLiteDeadlineCutsABusyTimeoutShort(t *testing.T) {
	d := testdb.New(t, sqlstore.SQLite)
	db := d.Open(t, "_pragma=busy_timeout(3600000)")
	stores := []*sqlstore.Store{storeOn(t, db, d.Dialect), sqlstore.New(db, d.Dialect)}
	d.DB.SetMaxOpenConns(1)
	storeExec(t, d.DB, `BEGIN EXCLUSIVE`)
	for _, store := range stores {
		for _, call := range []func(context.Context) error{
			func(ctx context.Context) error { _, err := store.Insert(ctx, storeRecord("a", 1, 1)); return err },
			func(ctx context.Context) error { _, _, err := store.Get(ctx, "a"); return err },
			store.Migrate,
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			assert.ErrorIs(t, call(ctx), context.DeadlineExceeded)
			cancel()
		}
	}
	storeExec(t, d.DB, `COMMIT`)
	require.Eventually(t, func() bool { return db.Stats().InUse == 0 }, time.Minute, time.Millisecond)
}
