package main

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// engine is what a merchant with a PostgreSQL database might build payouts on.
type engine struct {
	name string
	open func(t *testing.T, dsn string, w *wire, l link) merchant
	// age makes what the engine stored older by $1. Without it, the process that
	// does the storing runs on a clock that is set back.
	age string
}

// merchant is an engine that is running.
type merchant struct {
	pay withdraw
	// catchUp returns once the engine has done what it does by itself after a restart.
	catchUp func(context.Context) error
}

var payonceEngine = engine{name: "payonce", open: func(t *testing.T, dsn string, w *wire, l link) merchant {
	client := l.client(t, payonce.Config{KeyStore: storeOn(t, w.connect(t, &testdb.Database{Dialect: sqlstore.Postgres, DSN: dsn}))})
	return merchant{pay: withdrawWith(client), catchUp: func(ctx context.Context) error {
		return client.Operations.Recover(ctx, func(context.Context, payonce.Recovered) error { return nil })
	}}
}}

var stripeEngine = engine{name: "stripe-go", open: func(t *testing.T, _ string, _ *wire, l link) merchant {
	return merchant{pay: newStripe(t, l, settings{}), catchUp: func(context.Context) error { return nil }}
}}

func awaitNoRows(ctx context.Context, pool *pgxpool.Pool, query string) error {
	for {
		var found bool
		if err := pool.QueryRow(ctx, `SELECT EXISTS (`+query+`)`).Scan(&found); err != nil || !found {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// standing is how the engines compared with some number of callers. River is at
// the faster of its two ways.
type standing struct {
	callers                   int
	ours, dbos, river, stripe series
}

func benchEngines(t *testing.T, r *report) {
	tab := r.durableTable("payonce, DBOS and River", fmt.Sprintf("Each has its own database on one PostgreSQL, and a pool of %d connections. stripe-go stores nothing.", *poolSize))
	var wires []*wire
	var works []work
	for _, e := range []engine{payonceEngine, dbosEngine, riverEngine, riverBatchedEngine, stripeEngine} {
		w := new(wire)
		m := e.open(t, testdb.New(t, sqlstore.Postgres).DSN, w, inMemory(paying()))
		wires, works = append(wires, w), append(works, m.pay.work(e.name, payonce.NewKey).counting(&w.trips))
	}
	race := func(away distance, tr trial) standing {
		results := tr.compare(t, works...)
		tab.durableRows("PostgreSQL "+away.name, tr.callers, works, results)
		s := standing{tr.callers, results[0], results[1], results[2], results[4]}
		if batched := results[3]; batched.over(s.river) < 1 {
			s.river = batched
		}
		return s
	}
	for _, away := range distances {
		for _, w := range wires {
			w.stretch(away)
		}
		one := race(away, trial{callers: 1, rounds: 5, slice: 300 * time.Millisecond})
		many := race(away, trial{callers: 512, rounds: 3, slice: 2 * time.Second})
		name := "PostgreSQL " + away.name + ", " + callersText(one.callers, many.callers)
		r.atLeast(name, "%s × a DBOS workflow's speed", figure{3, one.dbos.over(one.ours)}, figure{10, many.dbos.over(many.ours)})
		r.atLeast(name, "%s × a River job's speed", figure{3, one.river.over(one.ours)}, figure{10, many.river.over(many.ours)})
		if away.eachWay > 0 {
			continue
		}
		for _, s := range []standing{one, many} {
			r.comparison.row("Payouts a second, "+callersText(s.callers),
				s.ours.perSecond(), s.stripe.perSecond()+", storing nothing", s.dbos.perSecond(), s.river.perSecond())
		}
		if *chartDir != "" {
			require.NoError(t, drawStandings(filepath.Join(*chartDir, "durable.png"), one, many))
		}
	}
}
