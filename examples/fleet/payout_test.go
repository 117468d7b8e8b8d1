package main

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertest"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

const withdrawals = "/v1/withdrawals"

var params = payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "12.50", Address: "0xabc"}

// fixture is a migrated database with no orders, and a simulator in memory.
type fixture struct {
	*testing.T
	db     *pgxpool.Pool
	sim    *payoncetest.Simulator
	client *payonce.Client
	jobs   *river.Client[pgx.Tx]
}

func newDatabase(t *testing.T) string { return testdb.New(t, sqlstore.Postgres).DSN }

func newFixture(t *testing.T, dbURL string, retry payonce.RetryPolicy) *fixture {
	db, err := pgxpool.New(t.Context(), dbURL)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	sqlDB := stdlib.OpenDBFromPool(db)
	t.Cleanup(func() { assert.NoError(t, sqlDB.Close()) })
	store := sqlstore.New(sqlDB, sqlstore.Postgres)
	require.NoError(t, migrate(t.Context(), db, store))

	f := &fixture{T: t, db: db, sim: payoncetest.NewSimulator()}
	f.exec(`TRUNCATE orders, river_job`)
	cfg := f.sim.Config()
	cfg.KeyStore, cfg.Retry = store, retry
	f.client, err = payonce.New(cfg)
	require.NoError(t, err)
	f.jobs, err = newJobs(db, f.client)
	require.NoError(t, err)
	return f
}

func (f *fixture) exec(query string, args ...any) {
	f.Helper()
	_, err := f.db.Exec(f.Context(), query, args...)
	require.NoError(f, err)
}

func queryOne[T any](f *fixture, query string, args ...any) (v T) {
	f.Helper()
	require.NoError(f, f.db.QueryRow(f.Context(), query, args...).Scan(&v))
	return v
}

func (f *fixture) place(id string) order {
	require.NoError(f, placeOrder(f.Context(), f.db, f.jobs, id, params))
	return f.order(id)
}

func (f *fixture) order(id string) order {
	o, err := loadOrder(f.Context(), f.db, id)
	require.NoError(f, err)
	return o
}

func (f *fixture) note(id string) string {
	return queryOne[string](f, `SELECT note FROM orders WHERE id = $1`, id)
}

func (f *fixture) job(orderID string) *rivertype.JobRow {
	job, err := f.jobs.JobGet(f.Context(), queryOne[int64](f, `SELECT job_id FROM orders WHERE id = $1`, orderID))
	require.NoError(f, err)
	return job
}

// work makes one attempt at an order's job, through River's own executor.
func (f *fixture) work(orderID string) *rivertype.JobRow {
	worker := rivertest.NewWorker(f, riverpgxv5.New(nil), &river.Config{Logger: slog.New(slog.DiscardHandler)},
		&payoutWorker{db: f.db, client: f.client})
	job := f.job(orderID)
	require.NoError(f, pgx.BeginFunc(f.Context(), f.db, func(tx pgx.Tx) error {
		_, _ = worker.WorkJob(f.Context(), f, tx, job) // the worker's error shows in the job's state
		return nil
	}))
	return f.job(orderID)
}

// withoutStore returns a client that only the provider's memory protects.
func (f *fixture) withoutStore() *payonce.Client {
	client, err := payonce.New(f.sim.Config())
	require.NoError(f, err)
	return client
}

func TestEachOutcome(t *testing.T) {
	t.Parallel()
	script := func(faults ...payoncetest.Fault) func(*fixture, order) {
		return func(f *fixture, _ order) { f.sim.ScriptPath(withdrawals, faults...) }
	}
	lost, refused := payoncetest.AnswerLost, payoncetest.Refused
	tests := []struct {
		name        string
		arrange     func(*fixture, order)
		job         rivertype.JobState
		state, note string
		withdrawals int
	}{
		{"success", script(), rivertype.JobStateCompleted, paid, "", 1},
		{"replayed success", script(lost), rivertype.JobStateCompleted, paid, "", 1},
		{"not executed", script(refused, refused), rivertype.JobStateRetryable, pending, "", 0},
		{"outcome unknown", script(lost, lost), rivertype.JobStateRetryable, pending, "", 1},
		{"needs review", script(payoncetest.StoredErrorAfter), rivertype.JobStateCompleted, review, "needs review", 1},
		{"rejected", func(f *fixture, _ order) { f.sim.SetBalance("1") },
			rivertype.JobStateCancelled, rejected, "insufficient_funds", 0},
		{"check rejected", func(f *fixture, _ order) { f.sim.SetCheckCredits(0) },
			rivertype.JobStateCancelled, rejected, "INSUFFICIENT_CREDITS", 0},
		{"not cleared", func(f *fixture, _ order) { f.sim.SetCheckStatus(params.Address, "pending") },
			rivertype.JobStateCompleted, review, "not cleared", 0},
		{"invalid request", func(f *fixture, _ order) { f.exec(`UPDATE orders SET amount = '1,50'`) },
			rivertype.JobStateCompleted, review, "invalid request", 0},
		{"key conflict", func(f *fixture, o order) {
			o.params.Amount = "99"
			_, err := f.withoutStore().Withdrawals.Create(f.Context(), o.params, payonce.WithKey(o.payoutKey))
			require.NoError(f, err)
		}, rivertype.JobStateCompleted, review, "key conflict", 1},
		{"key closed", func(f *fixture, o order) {
			f.sim.Script(refused, refused)
			_, err := f.client.Withdrawals.Create(f.Context(), o.params, payonce.WithKey(o.payoutKey))
			var failure *payonce.Error
			require.ErrorAs(f, err, &failure)
			require.NoError(f, f.client.Operations.Resolve(f.Context(), failure.RecordID, payonce.NotRun(time.Now())))
		}, rivertype.JobStateCompleted, review, "closed", 0},
		{"attempts exhausted", func(f *fixture, _ order) {
			f.exec(`UPDATE river_job SET max_attempts = 1`)
			f.sim.ScriptPath(withdrawals, lost, lost)
		}, rivertype.JobStateDiscarded, review, "outcome unknown", 1},
		{"already in review", func(f *fixture, _ order) { f.exec(`UPDATE orders SET state = 'review'`) },
			rivertype.JobStateCompleted, review, "", 0},
	}
	dbURL := newDatabase(t)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture(t, dbURL, payonce.RetryPolicy{MaxAttempts: 2})
			placed := f.place("o")
			tt.arrange(f, placed)

			job := f.work("o")

			if job.State == rivertype.JobStateAvailable { // how River marks a retry that is due soon
				job.State = rivertype.JobStateRetryable
			}
			assert.Equal(t, tt.job, job.State)
			assert.Equal(t, tt.state, f.order("o").state)
			assert.Contains(t, f.note("o"), tt.note)
			assert.Equal(t, tt.withdrawals, f.sim.Withdrawals())

			if tt.state == pending {
				assert.Equal(t, rivertype.JobStateCompleted, f.work("o").State)
				assert.Equal(t, paid, f.order("o").state)
				assert.Len(t, f.sim.Effects(placed.payoutKey), 1)
				assert.Equal(t, 1, f.sim.Withdrawals())
			}
		})
	}
}

func TestAnOrderAndItsJobCommitTogether(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newDatabase(t), payonce.RetryPolicy{})
	placed := f.place("o")

	require.ErrorContains(t, placeOrder(t.Context(), f.db, f.jobs, "o", params), "orders_pkey")

	assert.Equal(t, placed, f.order("o"))
	assert.Equal(t, 1, queryOne[int](f, `SELECT count(*) FROM river_job`))
}

func TestOnlyOrphansGoToReview(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newDatabase(t), payonce.RetryPolicy{})
	want := map[string]string{"waiting": pending, "done": paid, "cancelled": review, "deleted": review}
	for id := range want {
		f.place(id)
	}
	f.work("done")
	_, err := f.jobs.JobCancel(t.Context(), f.job("cancelled").ID)
	require.NoError(t, err)
	_, err = f.jobs.JobDelete(t.Context(), f.job("deleted").ID)
	require.NoError(t, err)

	require.NoError(t, (&orphansWorker{db: f.db}).Work(t.Context(), nil))

	for id, state := range want {
		assert.Equal(t, state, f.order(id).state, id)
	}
}

func TestAJobThatRunsAgainLate(t *testing.T) {
	t.Parallel()
	refused := func(f *fixture) {
		f.sim.ScriptPath(withdrawals, payoncetest.Refused)
		f.work("o")
	}
	paidUnbooked := func(f *fixture) {
		_, err := (&payoutWorker{db: f.db, client: f.client}).pay(f.Context(), "o", f.order("o"))
		require.NoError(f, err)
	}
	tests := []struct {
		name        string
		arrange     func(*fixture)
		age         time.Duration
		prune       bool
		state, note string
		withdrawals int
	}{
		{"in time", refused, maxCheckAge - time.Minute, false, paid, "", 1},
		{"too old", refused, maxCheckAge + time.Minute, false, review, "too old", 0},
		{"death after the check", func(f *fixture) {
			_, err := (&payoutWorker{db: f.db, client: f.client}).screen(f.Context(), "o", f.order("o"))
			require.NoError(f, err)
			f.exec(`UPDATE orders SET cleared_at = NULL`)
		}, maxCheckAge + time.Minute, false, review, "too old", 0},
		{"death after the payout", paidUnbooked, maxCheckAge + time.Minute, false, paid, "", 1},
		{"the same, then pruned", paidUnbooked, time.Hour, true, paid, "", 1},
	}
	dbURL := newDatabase(t)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, dbURL, payonce.RetryPolicy{MaxAttempts: 1})
				f.place("o")
				tt.arrange(f)
				require.Equal(t, pending, f.order("o").state)
				time.Sleep(tt.age)
				if tt.prune {
					pruned, err := f.client.Operations.Prune(t.Context(), 0)
					require.NoError(t, err)
					require.GreaterOrEqual(t, pruned, 2)
				}

				assert.Equal(t, rivertype.JobStateCompleted, f.work("o").State)

				assert.Equal(t, tt.state, f.order("o").state)
				assert.Contains(t, f.note("o"), tt.note)
				assert.Equal(t, tt.withdrawals, f.sim.Withdrawals())
			})
		})
	}
}

func TestRetriesStopWhenTheCheckGrowsTooOld(t *testing.T) {
	t.Parallel()
	dbURL := newDatabase(t)
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, dbURL, payonce.RetryPolicy{})
		worker := &payoutWorker{db: f.db, client: f.client}
		_, err := worker.screen(t.Context(), "o", f.place("o"))
		require.NoError(t, err)
		time.Sleep(maxCheckAge - time.Second)
		f.sim.RandomFaults(1, 1, payoncetest.Refused)
		time.AfterFunc(2*time.Second, func() { f.sim.RandomFaults(1, 0) })

		_, err = worker.pay(t.Context(), "o", f.order("o"))

		assert.ErrorIs(t, err, payonce.ErrNotExecuted)
		assert.Zero(t, f.sim.Withdrawals())
	})
}

// The database is real; the clock of River, the SDK and the simulator is virtual.
func TestAJobCarriedPastADayEndsInReview(t *testing.T) {
	t.Parallel()
	dbURL := newDatabase(t)
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, dbURL, payonce.RetryPolicy{})
		o, start := f.place("o"), time.Now()

		// Aeses pays, its answer is lost, and it stays out of reach.
		f.sim.ScriptPath("/v1/checks", payoncetest.None)
		f.sim.ScriptPath(withdrawals, payoncetest.AnswerLost)
		f.sim.RandomFaults(1, 1, payoncetest.Refused)
		job := f.work("o")
		for job.ScheduledAt.Sub(start) < 22*time.Hour {
			time.Sleep(time.Until(job.ScheduledAt))
			job = f.work("o")
			require.Equal(t, pending, f.order("o").state)
		}

		// River's jitter may put this attempt a little short of a day, when Aeses
		// would still remember the key. A busy queue starts it late.
		time.Sleep(max(time.Until(job.ScheduledAt), time.Until(start.Add(24*time.Hour+time.Minute))))
		f.sim.RandomFaults(1, 0)
		job = f.work("o")

		assert.Equal(t, rivertype.JobStateCompleted, job.State)
		assert.Less(t, job.Attempt, job.MaxAttempts)
		assert.Equal(t, review, f.order("o").state)
		assert.Contains(t, f.note("o"), "key expired")
		assert.Less(t, time.Since(start), maxCheckAge, "only the SDK stood in the way")
		assert.Equal(t, 1, f.sim.Withdrawals())
		t.Logf("in review on attempt %d of %d, after %v", job.Attempt, job.MaxAttempts, time.Since(start))

		// The danger was real: without the KeyStore, the same call pays again.
		_, err := f.withoutStore().Withdrawals.Create(t.Context(), o.params, payonce.WithKey(o.payoutKey))
		require.NoError(t, err)
		assert.Equal(t, 2, f.sim.Withdrawals())
	})
}
