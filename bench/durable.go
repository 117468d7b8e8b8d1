package main

import (
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

func durable(d *testdb.Database) contender {
	return contender{name: "payonce", build: func(t *testing.T, l link, _ settings) withdraw {
		return withdrawWith(l.client(t, payonce.Config{KeyStore: d.Store(t)}))
	}}
}

func benchSQLite(t *testing.T, r *report) {
	ours, theirs := newSQLite(t), newSQLite(t)
	theirs.DB.SetMaxOpenConns(1)
	compareDurable(t, r, "SQLite", "WAL, `synchronous=FULL`. The hand-written code has one connection.", ours, theirs, 5, nil)
}

func benchPostgres(t *testing.T, r *report) { benchServer(t, r, "PostgreSQL", sqlstore.Postgres) }
func benchMySQL(t *testing.T, r *report)    { benchServer(t, r, "MySQL", sqlstore.MySQL) }

func benchServer(t *testing.T, r *report, name string, dialect sqlstore.Dialect) {
	var trips atomic.Int64
	d := newOnServer(t, dialect, &trips)
	compareDurable(t, r, name, "Both use one pool of 64 connections, on loopback.", d, d, 0.8, &trips)
}

// compareDurable wants payonce to be gain times as fast with 64 callers. trips
// is nil for a database with no socket.
func compareDurable(t *testing.T, r *report, name, note string, ours, theirs *testdb.Database, gain float64, trips *atomic.Int64) {
	query := `SELECT sqlite_version()`
	columns := []string{"Callers", "Client", "Calls a second", "payonce's speed ÷ this", "Allocated a call"}
	if trips != nil {
		query, columns = `SELECT regexp_substr(version(), '[0-9.]+(-MariaDB)?')`, append(columns, "Round trips a call")
	}
	var version string
	require.NoError(t, ours.DB.QueryRow(query).Scan(&version))
	tab := r.table("Durable calls on "+name, "Version "+version+". "+note, columns...)

	server, plain := inMemory(paying()), handWritten(theirs)
	works := []work{durable(ours).work(t, server, payonce.NewKey), plain.work(t, server, payonce.NewKey), plain.withDeadline().work(t, server, payonce.NewKey)}
	for _, callers := range []int{1, 64} {
		results := trial{callers: callers, rounds: 11, slice: 400 * time.Millisecond, events: trips}.compare(t, works...)
		for i, s := range results {
			cells := []string{count(callers), works[i].name, s.perSecond(), number(s.over(results[0])), memory(s.median().bytes), number(s.median().events)}
			tab.row(cells[:len(columns)]...)
		}
		row, want := "Durable calls on "+name+", "+callersText(callers), gain
		if callers == 1 {
			want = 0.8
		}
		r.atLeast(row, "%v × the hand-written speed", want, results[1].over(results[0]))
		if trips != nil {
			// Rounded, since a connection's first use also prepares its statements.
			r.atMost(row, "%v round trips a new call", 2, math.Round(10*results[0].median().events)/10)
		}
	}
}
