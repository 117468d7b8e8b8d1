package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payonceriver"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

// newKeyStore returns a store that shares db's connections.
func newKeyStore(db *pgxpool.Pool) *sqlstore.Store {
	return sqlstore.New(stdlib.OpenDBFromPool(db), sqlstore.Postgres)
}

// migrate makes the tables of the KeyStore, River and the orders. On a new
// database, let one process finish it before starting others.
func migrate(ctx context.Context, db *pgxpool.Pool, store *sqlstore.Store) error {
	if err := store.Migrate(ctx); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(db), nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	_, err = db.Exec(ctx, schema)
	return err
}

// newJobs returns a River client that pays orders and books their results.
func newJobs(db *pgxpool.Pool, client *payonce.Client) (*river.Client[pgx.Tx], error) {
	config := &river.Config{
		Queues:               map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 25}},
		RescueStuckJobsAfter: 5 * time.Minute, // River's default is an hour
		SoftStopTimeout:      10 * time.Second,
	}
	err := payonceriver.Register[pgx.Tx](config, payonceriver.Config{
		Client:   client,
		Policy:   payout.Policy{Cleared: []string{"clear"}}, // the simulator's; ask Leeri for yours
		OnResult: func(ctx context.Context, res payout.Result) error { return book(ctx, db, res) },
	})
	if err != nil {
		return nil, err
	}
	return river.NewClient(riverpgxv5.New(db), config)
}
