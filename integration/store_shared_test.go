package integration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

func isPermanent(err error) bool {
	var marked interface{ Permanent() bool }
	return errors.As(err, &marked) && marked.Permanent()
}

func eachServer(t *testing.T, test func(*testing.T, *testdb.Database)) {
	for _, dialect := range []sqlstore.Dialect{sqlstore.Postgres, sqlstore.MySQL} {
		t.Run(dialect.String(), func(t *testing.T) { test(t, testdb.New(t, dialect)) })
	}
}

// eachRoute is testdb.Each, and PostgreSQL through PgBouncer too.
func eachRoute(t *testing.T, test func(*testing.T, *testdb.Database)) {
	testdb.Each(t, test)
	t.Run("pgbouncer", func(t *testing.T) { test(t, testdb.New(t, sqlstore.Postgres).ThroughPgBouncer(t)) })
}

// together starts n calls while it holds db's only connection, so that they
// share statements. It returns a function that waits for them.
func together(t *testing.T, db *sql.DB, n int, call func(i int)) (wait func()) {
	db.SetMaxOpenConns(1)
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	var started, finished sync.WaitGroup
	for i := range n {
		started.Add(1)
		finished.Go(func() {
			started.Done()
			call(i)
		})
	}
	started.Wait()
	time.Sleep(20 * time.Millisecond) // a straggler only makes a batch smaller
	require.NoError(t, conn.Close())
	return finished.Wait
}

func writeTogether(t *testing.T, db *sql.DB, store *sqlstore.Store, records []payonce.Record) []writeOutcome {
	outcomes := make([]writeOutcome, len(records))
	together(t, db, len(records), func(i int) {
		outcomes[i].wrote, outcomes[i].err = storeWrite(t.Context(), store, records[i])
	})()
	return outcomes
}

func requireStored(t *testing.T, store *sqlstore.Store, want payonce.Record) {
	t.Helper()
	got, _, err := store.Get(t.Context(), want.ID)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestStoreBatchCreditsOnlyWinners(t *testing.T) {
	eachRoute(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		for _, outcome := range writeTogether(t, d.DB, store, storeRecords(40, 1)) {
			require.Equal(t, writeOutcome{wrote: true}, outcome)
		}
		ahead := storeRecord("7", 2, 10)
		storePut(t, store, ahead)

		// Every ID has three rivals, two of them with the same bytes.
		swaps, inserts := storeRecords(50, 2), storeRecords(60, 1)[30:]
		swaps[7] = ahead
		var records []payonce.Record
		for _, r := range append(swaps[:40:40], inserts...) {
			records = append(records, r, r, storeRecord(r.ID, r.Version, 20))
		}
		records = append(records, storeRecord("missing", 2, 1), storeRecord("3", 9, 1))
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })

		wins := map[string]int{}
		for i, outcome := range writeTogether(t, d.DB, store, records) {
			require.NoError(t, outcome.err)
			if outcome.wrote {
				wins[records[i].ID]++
				requireStored(t, store, records[i])
			}
		}
		want := map[string]int{}
		for i := range 60 {
			want[fmt.Sprint(i)] = 1
		}
		delete(want, "7")
		assert.Equal(t, want, wins)
		assert.Equal(t, 60, storeRows(t, d.DB))
	})
}

func TestStoreBatchKeepsEveryByte(t *testing.T) {
	ids := []string{"NULL", `{"a",b}`, `\`, `'`, `"`, "$1", "?", "%", "a,b", "1", "01", "1e0"}
	eachRoute(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		for version := int64(1); version <= 2; version++ {
			var records []payonce.Record
			for i, id := range ids {
				r := storeRecord(id, version, 1+i*i*300)
				r.Label = []string{"", "open", ""}[(i+int(version))%3]
				records = append(records, r)
			}
			for _, outcome := range writeTogether(t, d.DB, store, records) {
				require.Equal(t, writeOutcome{wrote: true}, outcome)
			}
			together(t, d.DB, 2*len(ids), func(i int) {
				got, _, err := store.Get(t.Context(), ids[i/2])
				assert.NoError(t, err)
				assert.Equal(t, records[i/2], got)
				clear(got.Data) // which the other reader of this ID must not see
			})()
		}
	})
}

func TestStoreBadRecordFailsAlone(t *testing.T) {
	eachServer(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		storeExec(t, d.DB, `ALTER TABLE payonce_operations ADD CONSTRAINT small CHECK (length(data) < 1000)`)
		for version := int64(1); version <= 2; version++ {
			records := storeRecords(100, version)
			good := records[50]
			records[50] = storeRecord(good.ID, version, 1000)
			for i, outcome := range writeTogether(t, d.DB, store, records) {
				if i == 50 {
					assert.False(t, outcome.wrote)
					assert.ErrorContains(t, outcome.err, "small")
					assert.True(t, isPermanent(outcome.err))
				} else {
					require.Equal(t, writeOutcome{wrote: true}, outcome)
					requireStored(t, store, records[i])
				}
			}
			storePut(t, store, good)
		}
	})
}

// The statement has returned its rows by the time that its commit fails.
func TestStoreFailedCommitIsNotReportedOnPostgres(t *testing.T) {
	d := testdb.New(t, sqlstore.Postgres)
	store := d.Store(t)
	storeExec(t, d.DB, `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not this one''; END';
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON payonce_operations INITIALLY DEFERRED
		FOR EACH ROW WHEN (NEW.id = '50') EXECUTE FUNCTION refuse()`)
	for i, outcome := range writeTogether(t, d.DB, store, storeRecords(100, 1)) {
		assert.Equal(t, i != 50, outcome.wrote)
		assert.Equal(t, i == 50, outcome.err != nil)
	}
	assert.Equal(t, 99, storeRows(t, d.DB))
	assert.Less(t, storeValue[int](t, d.DB, `SELECT count(DISTINCT xmin::text) FROM payonce_operations`), 50, "commits")
}

// The others finish while the lock is still held, on the one connection that
// they share with the writes that wait for it.
func TestStoreLockedRowDelaysOnlyItself(t *testing.T) {
	for name, lock := range map[string]string{
		"selected": `SELECT id FROM payonce_operations WHERE id = '50' FOR UPDATE`,
		"updated":  `UPDATE payonce_operations SET data = 'x' WHERE id = '50'`,
		"inserted": `INSERT INTO payonce_operations VALUES ('150', 1, '', 'x')`,
	} {
		t.Run(name, func(t *testing.T) {
			eachServer(t, func(t *testing.T, d *testdb.Database) {
				store := d.Store(t)
				writeTogether(t, d.DB, store, storeRecords(100, 1))
				holder, err := d.Open(t).BeginTx(t.Context(), nil)
				require.NoError(t, err)
				_, err = holder.Exec(lock)
				require.NoError(t, err)
				lockedID := map[bool]string{false: "50", true: "150"}[name == "inserted"]

				records := append(storeRecords(100, 2), storeRecords(200, 1)...)
				var others atomic.Int64
				wait := together(t, d.DB, len(records), func(i int) {
					r := records[i]
					wrote, err := storeWrite(t.Context(), store, r)
					assert.NoError(t, err)
					assert.Equal(t, i < 100 || i >= 200, wrote, r.ID)
					if r.ID != lockedID {
						others.Add(1)
					}
				})
				want := int64(len(records) - map[string]int{"50": 2, "150": 1}[lockedID])
				assert.Eventually(t, func() bool { return others.Load() == want }, 20*time.Second, 5*time.Millisecond)
				require.NoError(t, holder.Rollback())
				wait()
			})
		})
	}
}

func TestStoreWriteThatALockOutlastsSaysSo(t *testing.T) {
	eachServer(t, func(t *testing.T, d *testdb.Database) {
		store := d.Store(t)
		storePut(t, store, storeRecord("a", 1, 1))
		holder, err := d.DB.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		defer func() { assert.NoError(t, holder.Rollback()) }()
		_, err = holder.Exec(`UPDATE payonce_operations SET data = 'x' WHERE id = 'a'`)
		require.NoError(t, err)

		storePut(t, store, storeRecord("b", 1, 1))
		storePut(t, store, storeRecord("b", 2, 1))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = store.Swap(ctx, storeRecord("a", 2, 1))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Regexp(t, `(?i)lock`, err)
		assert.False(t, isPermanent(err))
	})
}

// Two stores stand for two processes. Each win raises a version by one, and a
// read must show every win that was reported before it began.
func TestStoreSharedStatementsKeepOrder(t *testing.T) {
	eachRoute(t, func(t *testing.T, d *testdb.Database) {
		var stores [2]*sqlstore.Store
		for i := range stores {
			db := d.Open(t)
			db.SetMaxOpenConns(16)
			db.SetMaxIdleConns(16)
			stores[i] = storeOn(t, db, d.Dialect)
		}
		var wins [12]atomic.Int64
		var callers sync.WaitGroup
		for caller := range 48 {
			callers.Go(func() {
				random, store := rand.New(rand.NewPCG(2, uint64(caller))), stores[caller%2]
				for range 30 {
					i := random.IntN(len(wins))
					reported := wins[i].Load()
					r, _, err := store.Get(t.Context(), fmt.Sprint(i))
					assert.NoError(t, err)
					assert.GreaterOrEqual(t, r.Version, reported)
					wrote, err := storeWrite(t.Context(), store, storeRecord(fmt.Sprint(i), r.Version+1, 8))
					assert.NoError(t, err)
					if wrote {
						wins[i].Add(1)
					}
				}
			})
		}
		callers.Wait()
		for i := range wins {
			r, _, err := stores[0].Get(t.Context(), fmt.Sprint(i))
			require.NoError(t, err)
			assert.Equal(t, wins[i].Load(), r.Version)
		}
	})
}
