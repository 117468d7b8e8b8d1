package main

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

func screened(d *testdb.Database) contender {
	return contender{name: "payonce, screened", build: func(t *testing.T, l link, _ settings) withdraw {
		payer, err := payout.New(l.client(t, payonce.Config{KeyStore: storeOn(t, d)}), payout.Policy{Cleared: []string{"clear"}})
		require.NoError(t, err)
		return func(ctx context.Context, o order) (string, error) {
			in := o.Transfer
			res, err := payer.Pay(ctx, payout.Order{ID: o.Key, Asset: in.Asset, Chain: in.Chain, Amount: payonce.Amount(in.Amount), Address: in.Address})
			if err != nil {
				return "", err
			}
			return res.Withdrawal.ID, nil
		}
	}}
}

// clearingAndPaying stands in for both providers.
func clearingAndPaying() roundTripper {
	paid := paying()
	cleared := answering(http.StatusCreated, `{"check_id":"chk_1","status":"clear","subject":"address","asset":"USDT","address":"`+address+`"}`)
	return func(req *http.Request) (*http.Response, error) {
		if req.URL.Path == withdrawalPath {
			return paid.RoundTrip(req)
		}
		return cleared.RoundTrip(req)
	}
}

func benchPayout(t *testing.T, r *report) {
	tab := r.durableTable("a screened payout", "`payout.Pay` on a new order, beside one durable call.")
	w := new(wire)
	measure := func(database string, d *testdb.Database) {
		server, loads := inMemory(clearingAndPaying()), []int{1, 64}
		works := []work{durable(d).work(t, server, payonce.NewKey).counting(&w.trips), screened(d).work(t, server, payonce.NewKey).counting(&w.trips)}
		var figures []figure
		for _, callers := range loads {
			results := trial{callers: callers, rounds: 7, slice: 300 * time.Millisecond}.compare(t, works...)
			tab.durableRows(database, callers, works, results)
			figures = append(figures, figure{2.5, results[1].over(results[sdkAt])})
		}
		r.atMost("A screened payout on "+database+", "+callersText(loads...), "%s × a durable call's time", figures...)
	}
	measure("SQLite", newSQLite(t))
	measure("PostgreSQL", w.connect(t, testdb.New(t, sqlstore.Postgres)))
}
