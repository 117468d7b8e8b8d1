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

// newJobs returns a River client that pays orders, on River's default schedule
// of retries.
func newJobs(db *pgxpool.Pool, client *payonce.Client) (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, &payoutWorker{db: db, client: client})
	river.AddWorker(workers, &orphansWorker{db: db})
	orphans := river.NewPeriodicJob(river.PeriodicInterval(10*time.Second),
		func() (river.JobArgs, *river.InsertOpts) { return orphansArgs{}, nil },
		&river.PeriodicJobOpts{RunOnStart: true})

	return river.NewClient(riverpgxv5.New(db), &river.Config{
		Workers:      workers,
		PeriodicJobs: []*river.PeriodicJob{orphans},
		Queues:       map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 25}},
		// A job is two calls of up to 90 seconds each; River's default is a minute.
		JobTimeout:           4 * time.Minute,
		RescueStuckJobsAfter: 5 * time.Minute,
		SoftStopTimeout:      10 * time.Second,
	})
}
