package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

func durable(d *testdb.Database) contender {
	return contender{name: "payonce", build: func(t *testing.T, l link, _ settings) withdraw {
		return withdrawWith(l.client(t, payonce.Config{KeyStore: storeOn(t, d)}))
	}}
}

// load is a number of callers, and how many times as fast as a rival payonce should be with them.
type load struct {
	callers int
	gain    float64
}

func benchSQLite(t *testing.T, r *report) {
	ours, theirs := newSQLite(t), newSQLite(t)
	tab := r.durableTable("SQLite", version(t, ours)+" WAL, `synchronous=FULL`, one connection each.")
	againstHandWritten(t, r, tab, "SQLite", durableWorks(t, new(wire), durable(ours), handWritten(theirs)), load{1, 0.7}, load{64, 5})
}

func benchPostgres(t *testing.T, r *report) {
	benchServer(t, r, "PostgreSQL", sqlstore.Postgres, load{1, 0.75}, load{64, 1.3}, load{512, 2})
}

func benchMySQL(t *testing.T, r *report) {
	benchServer(t, r, "MariaDB", sqlstore.MySQL, load{1, 0.75}, load{64, 1}, load{512, 1.5})
}

func benchServer(t *testing.T, r *report, name string, dialect sqlstore.Dialect, loads ...load) {
	w := new(wire)
	d := w.connect(t, testdb.New(t, dialect))
	tab := r.durableTable(name, fmt.Sprintf("%s Both use one pool of %d connections.", version(t, d), *poolSize))
	works := durableWorks(t, w, durable(d), handWritten(d))
	for _, away := range distances {
		w.stretch(away)
		againstHandWritten(t, r, tab, name+" "+away.name, works, loads...)
	}
}

func againstHandWritten(t *testing.T, r *report, tab *table, database string, works []work, loads ...load) {
	var callers []int
	var figures []figure
	for _, l := range loads {
		results := trial{callers: l.callers, rounds: 7, slice: 400 * time.Millisecond}.compare(t, works...)
		tab.durableRows(database, l.callers, works, results)
		callers, figures = append(callers, l.callers), append(figures, figure{l.gain, results[1].over(results[sdkAt])})
	}
	r.atLeast(database+", "+callersText(callers...), "%s × hand-written SQL's speed", figures...)
}

// durableWorks has each contender pay under a new random key, at an in-memory server.
func durableWorks(t *testing.T, w *wire, contenders ...contender) (works []work) {
	for _, c := range contenders {
		works = append(works, c.work(t, inMemory(paying()), payonce.NewKey).counting(&w.trips))
	}
	return works
}

func (r *report) durableTable(title, note string) *table {
	return r.table("Durable calls: "+title, note,
		"Database", "Callers", "Client", "Calls a second", "payonce's speed ÷ this", "Allocated a call", "Round trips a call")
}

func (t *table) durableRows(database string, callers int, works []work, results []series) {
	for i, s := range results {
		t.row(database, count(callers), works[i].name, s.perSecond(), number(s.over(results[sdkAt])), memory(s.median().bytes), number(s.median().events))
	}
}

func version(t *testing.T, d *testdb.Database) string {
	query := `SELECT regexp_substr(version(), '[0-9.]+(-MariaDB)?')`
	if d.Dialect == sqlstore.SQLite {
		query = `SELECT sqlite_version()`
	}
	var v string
	require.NoError(t, d.DB.QueryRow(query).Scan(&v))
	return "Version " + v + "."
}
