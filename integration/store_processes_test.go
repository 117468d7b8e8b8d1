package integration

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

const (
	storeChildVariable = "PAYONCE_STORE_CHILD"
	storeChildren      = 6
	storeChildCallers  = 4
	storeCallerSwaps   = 5
)

type storeChildJob struct {
	Dialect        sqlstore.Dialect
	Driver, DSN    string
	MaxConnections int
}

// Every process migrates an empty database at the same moment, then raises one
// shared version. A swap that two of them won would leave the total short.
func TestStoreAcrossProcesses(t *testing.T) {
	if job := os.Getenv(storeChildVariable); job != "" {
		runStoreChild(t, job)
		return
	}
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		runStoreChildren(t, d)
		if d.Dialect == sqlstore.SQLite {
			assert.Equal(t, "delete", storeValue[string](t, d.DB, `PRAGMA journal_mode`))
		}
	})
	t.Run("sqlite WAL", func(t *testing.T) {
		d := testdb.New(t, sqlstore.SQLite)
		storeExec(t, d.DB, `PRAGMA journal_mode = WAL`)
		runStoreChildren(t, d)
		assert.Equal(t, "wal", storeValue[string](t, d.Open(t), `PRAGMA journal_mode`))
	})
}

func runStoreChildren(t *testing.T, d *testdb.Database) {
	startSignal, start, err := os.Pipe()
	require.NoError(t, err)
	var ready, finished sync.WaitGroup
	for i := range storeChildren {
		job, err := json.Marshal(storeChildJob{d.Dialect, d.Driver, d.DSN, i % 2})
		require.NoError(t, err)
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestStoreAcrossProcesses$")
		child.Env = append(os.Environ(), storeChildVariable+"="+string(job), "GORACE=atexit_sleep_ms=0")
		child.Stdin, child.Stderr = startSignal, os.Stderr
		stdout, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		ready.Add(1)
		finished.Go(func() {
			output := bufio.NewReader(stdout)
			_, _ = output.Peek(1) // a failure shows in the exit status
			ready.Done()
			text, _ := io.ReadAll(output)
			assert.NoError(t, child.Wait(), "%s", text)
		})
	}
	ready.Wait()
	require.NoError(t, start.Close())
	finished.Wait()
	require.NoError(t, startSignal.Close())

	const swaps = storeChildren * storeChildCallers * storeCallerSwaps
	assert.Equal(t, 1+swaps, storeValue[int](t, d.DB, `SELECT version FROM payonce_operations`))
	assert.Equal(t, len(d.Dialect.Migrations()), storeValue[int](t, d.DB, `SELECT count(*) FROM payonce_schema`))
}

func runStoreChild(t *testing.T, encoded string) {
	var job storeChildJob
	require.NoError(t, json.Unmarshal([]byte(encoded), &job))
	db, err := sql.Open(job.Driver, job.DSN)
	require.NoError(t, err)
	db.SetMaxOpenConns(job.MaxConnections)
	db.SetMaxIdleConns(storeChildCallers)
	// Only the store touches the database: it waits out a lock, where a ping would fail.
	fmt.Println("ready")
	_, err = io.ReadAll(os.Stdin)
	require.NoError(t, err)

	store := storeOn(t, db, job.Dialect)
	_, err = store.Insert(t.Context(), storeRecord("counter", 1, 8))
	require.NoError(t, err)
	var callers sync.WaitGroup
	for range storeChildCallers {
		callers.Go(func() {
			for wins := 0; wins < storeCallerSwaps; {
				r, found, err := store.Get(t.Context(), "counter")
				if !assert.NoError(t, err) || !assert.True(t, found) {
					return
				}
				won, err := store.Swap(t.Context(), storeRecord(r.ID, r.Version+1, 8))
				if !assert.NoError(t, err) {
					return
				}
				if won {
					wins++
				}
			}
		})
	}
	callers.Wait()
	require.NoError(t, db.Close())
}
