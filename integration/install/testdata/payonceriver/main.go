// Command payonceriver makes a payout through River, in a database of its own on
// the server PAYONCE_TEST_POSTGRES. scripts/try-install.sh builds it outside this
// repository.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payonceriver"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	pool, drop := newDatabase(ctx)
	defer drop()
	must(must(rivermigrate.New(riverpgxv5.New(pool), nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	store := sqlstore.New(stdlib.OpenDB(*pool.Config().ConnConfig), sqlstore.Postgres)
	check(store.Migrate(ctx))

	sim := payoncetest.NewSimulator()
	cfg := sim.Config()
	cfg.KeyStore = store
	states := make(chan payout.State, 10) // it may be told more than once
	riverConfig := &river.Config{Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2}}}
	check(payonceriver.Register[pgx.Tx](riverConfig, payonceriver.Config{
		Client: must(payonce.New(cfg)),
		Policy: payout.Policy{Cleared: []string{"clear"}},
		OnResult: func(_ context.Context, res payout.Result) error {
			states <- res.State
			return nil
		},
	}))
	jobs := must(river.NewClient(riverpgxv5.New(pool), riverConfig))
	check(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		order := payout.Order{ID: "2291", Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
		_, err := payonceriver.InsertTx(ctx, jobs, tx, order, nil)
		return err
	}))
	check(jobs.Start(ctx))
	var state payout.State
	select {
	case state = <-states:
	case <-ctx.Done():
	}
	check(jobs.Stop(ctx))

	fmt.Println("state:", state, "withdrawals:", sim.Withdrawals())
	if state != payout.Paid || sim.Withdrawals() != 1 {
		panic("the order should be paid once")
	}
}

func newDatabase(ctx context.Context) (_ *pgxpool.Pool, drop func()) {
	config := must(pgxpool.ParseConfig(os.Getenv("PAYONCE_TEST_POSTGRES")))
	admin := must(pgx.ConnectConfig(ctx, config.ConnConfig))
	name := "payonce_" + strings.ToLower(rand.Text())
	must(admin.Exec(ctx, "CREATE DATABASE "+name))
	config.ConnConfig.Database = name
	return must(pgxpool.NewWithConfig(ctx, config)), func() {
		must(admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"))
	}
}

// check panics, so that the database is still dropped.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
