package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// riverSetup has the choices on which River's results depend.
type riverSetup struct {
	// batched leaves it to River to mark jobs complete, which it does in batches
	// every 50 to 250 ms. Otherwise each worker does so at once.
	batched bool
	// retention is how long completed jobs are kept: -1 is forever, 0 a day.
	retention time.Duration
}

var (
	riverEngine        = riverSetup{retention: -1}.engine("River")
	riverBatchedEngine = riverSetup{retention: -1, batched: true}.engine("River, completing in batches")
	riverDefaultEngine = riverSetup{}.engine("River, default retention")

	errDuplicateJob = errors.New("skipped as a duplicate")
)

// riverAge also adds a long-cancelled job, whose removal shows that River's cleaner has run.
const riverAge = `WITH
	leader AS (UPDATE river_leader SET elected_at = elected_at - $1::interval, expires_at = expires_at - $1::interval),
	marker AS (INSERT INTO river_job (kind, args, max_attempts, state, finalized_at) VALUES ('marker', '{}', 1, 'cancelled', '2000-01-01'))
	UPDATE river_job SET created_at = created_at - $1::interval, scheduled_at = scheduled_at - $1::interval,
		attempted_at = attempted_at - $1::interval, finalized_at = finalized_at - $1::interval`

func (s riverSetup) engine(name string) engine { return engine{name, s.open, riverAge} }

func (order) Kind() string { return "payout" }

func (order) InsertOpts() river.InsertOpts {
	return river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}
}

// riverPayer works the jobs that it inserts, so a caller hears of its job's end without polling.
type riverPayer struct {
	river.WorkerDefaults[order]
	riverSetup
	pool    *pgxpool.Pool
	client  *river.Client[pgx.Tx]
	send    withdraw
	callers sync.Map // a *riverCaller by key
}

type riverCaller struct {
	id        string
	completed chan struct{}
}

func (s riverSetup) open(t *testing.T, dsn string, w *wire, l link) merchant {
	p := &riverPayer{riverSetup: s, pool: w.pgxPool(t, dsn), send: floor.connect(t, l)}
	driver, quiet := riverpgxv5.New(p.pool), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	require.NoError(t, err)
	require.NoError(t, errOf(migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)))

	workers := river.NewWorkers()
	river.AddWorker(workers, p)
	p.client, err = river.NewClient(driver, &river.Config{
		Logger:                      quiet,
		Workers:                     workers,
		Queues:                      map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1000}},
		FetchCooldown:               river.FetchCooldownMin,
		FetchPollInterval:           20 * time.Millisecond, // only for a job that no notification announced
		CompletedJobRetentionPeriod: s.retention,
	})
	require.NoError(t, err)
	if s.batched {
		completions, _ := p.client.Subscribe(river.EventKindJobCompleted) // closed by Stop
		go func() {
			for event := range completions {
				var o order
				assert.NoError(t, json.Unmarshal(event.Job.EncodedArgs, &o))
				close(p.caller(o).completed)
			}
		}()
	}
	require.NoError(t, p.client.Start(context.Background()))
	t.Cleanup(func() { assert.NoError(t, p.client.Stop(context.Background())) })

	return merchant{pay: p.pay, catchUp: func(ctx context.Context) error {
		return awaitNoRows(ctx, p.pool, `SELECT FROM river_job WHERE state <> 'completed'`)
	}}
}

func (p *riverPayer) pay(ctx context.Context, o order) (string, error) {
	caller := p.caller(o)
	defer p.callers.Delete(o.Key)
	inserted, err := p.client.Insert(ctx, o, nil)
	if err != nil {
		return "", err
	}
	if inserted.UniqueSkippedAsDuplicate {
		return "", errDuplicateJob
	}
	select {
	case <-caller.completed:
		return caller.id, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *riverPayer) Work(ctx context.Context, job *river.Job[order]) (err error) {
	caller := p.caller(job.Args)
	if caller.id, err = p.send(ctx, job.Args); err != nil {
		return err
	}
	if err := river.RecordOutput(ctx, caller.id); err != nil || p.batched {
		return err
	}
	err = pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error { return errOf(river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)) })
	if err == nil {
		close(caller.completed)
	}
	return err
}

func (p *riverPayer) caller(o order) *riverCaller {
	caller, _ := p.callers.LoadOrStore(o.Key, &riverCaller{completed: make(chan struct{})})
	return caller.(*riverCaller)
}
