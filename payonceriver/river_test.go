package payonceriver_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payonceriver"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

const withdrawals = "/v1/withdrawals"

var policy = payout.Policy{Cleared: []string{"clear"}, RecheckAfter: 100 * time.Millisecond, MaxPendingChecks: 1000}

func orderOf(id string) payout.Order {
	return payout.Order{ID: id, Asset: "USDT", Chain: "ethereum", Amount: "12.50", Address: "0x" + id}
}

// newJobs returns a River client that looks for work often.
func newJobs(db *pgxpool.Pool, sdk payonce.Config, cfg payonceriver.Config) (*payonce.Client, *river.Client[pgx.Tx], error) {
	sdk.KeyStore = sqlstore.New(stdlib.OpenDBFromPool(db), sqlstore.Postgres)
	client, err := payonce.New(sdk)
	if err != nil {
		return nil, nil, err
	}
	config := &river.Config{
		Queues:               map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 25}},
		RescueStuckJobsAfter: 5 * time.Minute,
		FetchCooldown:        10 * time.Millisecond,
		FetchPollInterval:    50 * time.Millisecond,
		Logger:               slog.New(slog.DiscardHandler),
	}
	cfg.Client, cfg.Policy, cfg.RecoverEvery = client, policy, time.Second
	if err := payonceriver.Register[pgx.Tx](config, cfg); err != nil {
		return nil, nil, err
	}
	jobs, err := river.NewClient(riverpgxv5.New(db), config)
	return client, jobs, err
}

// shop is a migrated database, a simulator, and a worker that has yet to start.
type shop struct {
	*testing.T
	dsn    string
	db     *pgxpool.Pool
	sim    *payoncetest.Simulator
	client *payonce.Client
	jobs   *river.Client[pgx.Tx]

	deaf    atomic.Bool // OnResult fails
	results sync.Map    // the latest that it accepted, by order
}

func newShop(t *testing.T, onRecovered func(context.Context, payonce.Recovered) error) *shop {
	t.Parallel()
	d := testdb.New(t, sqlstore.Postgres)
	d.Store(t)
	db, err := pgxpool.New(t.Context(), d.DSN)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	migrator, err := rivermigrate.New(riverpgxv5.New(db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(t, err)

	s := &shop{T: t, dsn: d.DSN, db: db, sim: payoncetest.NewSimulator()}
	s.client, s.jobs, err = newJobs(db, s.sim.Config(), payonceriver.Config{OnResult: s.onResult, OnRecovered: onRecovered})
	require.NoError(t, err)
	return s
}

func (s *shop) onResult(_ context.Context, res payout.Result) error {
	if s.deaf.Load() {
		return river.JobCancel(errors.New("the books are closed"))
	}
	assert.NotEqual(s, payout.Pending, res.State)
	s.results.Store(res.OrderID, res)
	return nil
}

func (s *shop) start() {
	require.NoError(s, s.jobs.Start(context.Background()))
	s.Cleanup(func() { assert.NoError(s, s.jobs.StopAndCancel(context.Background())) })
}

// insert adds a job for an order that was rejected on that try, if it is not 0.
func (s *shop) insert(order payout.Order, try int, opts *river.InsertOpts) (id int64) {
	require.NoError(s, pgx.BeginFunc(s.Context(), s.db, func(tx pgx.Tx) error {
		inserted, err := payonceriver.RetryTx(s.Context(), s.jobs, tx, order, try, opts)
		if err == nil {
			id = inserted.Job.ID
		}
		return err
	}))
	return id
}

func (s *shop) await(what string, happened func() bool) {
	s.Helper()
	require.Eventually(s, happened, 2*time.Minute, 20*time.Millisecond, what)
}

func (s *shop) awaitJob(id int64, state rivertype.JobState) (job *rivertype.JobRow) {
	s.Helper()
	s.await("a job that is "+string(state), func() bool {
		job, _ = s.jobs.JobGet(s.Context(), id)
		return job != nil && job.State == state
	})
	return job
}

func (s *shop) told(id string) payout.Result {
	stored, _ := s.results.Load(id)
	res, _ := stored.(payout.Result)
	return res
}

func (s *shop) count(query string, args ...any) (n int) {
	assert.NoError(s, s.db.QueryRow(s.Context(), query, args...).Scan(&n))
	return n
}

func TestEachStateEndsItsJob(t *testing.T) {
	s := newShop(t, nil)
	s.start()
	expect := func(id string, job rivertype.JobState, state payout.State) {
		s.awaitJob(s.insert(orderOf(id), 0, nil), job)
		assert.Equal(t, state, s.told(id).State)
	}
	expect("paid", rivertype.JobStateCompleted, payout.Paid)
	expect("paid", rivertype.JobStateCompleted, payout.Paid)
	s.sim.SetCheckStatus("0xblocked", "sanctioned")
	expect("blocked", rivertype.JobStateCancelled, payout.Blocked)
	s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorBefore)
	expect("review", rivertype.JobStateCancelled, payout.Review)
	s.sim.SetBalance("0")
	expect("rejected", rivertype.JobStateCancelled, payout.Rejected)
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestAPendingOrderUsesUpNoAttempts(t *testing.T) {
	s := newShop(t, nil)
	s.sim.SetCheckStatus("0xa", "pending")
	id := s.insert(orderOf("a"), 0, &river.InsertOpts{MaxAttempts: 1})
	s.start()
	s.await("three checks", func() bool { return len(s.sim.AllEffects()) >= 3 })
	s.sim.SetCheckStatus("0xa", "clear")

	job := s.awaitJob(id, rivertype.JobStateCompleted)
	assert.Empty(t, job.Errors)
	assert.Equal(t, 1, job.Attempt)
	assert.Equal(t, "wd_1", s.told("a").Withdrawal.ID)
}

func TestAJobExistsOnlyIfItsTransactionCommits(t *testing.T) {
	s := newShop(t, nil)
	undo := errors.New("the order was not saved")
	assert.ErrorIs(t, undo, pgx.BeginFunc(t.Context(), s.db, func(tx pgx.Tx) error {
		_, err := payonceriver.InsertTx(t.Context(), s.jobs, tx, orderOf(""), nil)
		assert.ErrorIs(t, err, payonce.ErrInvalidRequest)
		_, err = payonceriver.InsertTx(t.Context(), s.jobs, tx, orderOf("a"), nil)
		assert.NoError(t, err)
		return undo
	}))
	assert.Zero(t, s.count(`SELECT count(*) FROM river_job`))
}

func TestExtraPassesThroughTheQueueUnchanged(t *testing.T) {
	s := newShop(t, nil)
	s.start()
	order := orderOf("a")
	order.Extra = map[string]any{"tag": uint64(1<<63 + 1), "fee": 1e-7, "memo": "é\x00"}

	s.awaitJob(s.insert(order, 0, nil), rivertype.JobStateCompleted)

	assert.Contains(t, string(s.sim.AllEffects()[1].Body), `"tag":9223372036854775809`)
	payer, err := payout.New(s.client, policy)
	require.NoError(t, err)
	_, err = payer.Pay(t.Context(), order)
	assert.NoError(t, err, "it is the same order outside the queue")
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestARetryJobThatRunsTwiceTakesOneKey(t *testing.T) {
	s := newShop(t, nil)
	s.sim.SetBalance("0")
	s.start()
	s.awaitJob(s.insert(orderOf("a"), 0, nil), rivertype.JobStateCancelled)
	retry := s.insert(orderOf("a"), s.told("a").Try, nil)
	s.awaitJob(retry, rivertype.JobStateCancelled)

	// The merchant has been told that it is rejected, and may have refunded it.
	s.sim.SetBalance("100")
	_, err := s.jobs.JobRetry(t.Context(), retry)
	require.NoError(t, err)
	s.awaitJob(retry, rivertype.JobStateCancelled)
	assert.Zero(t, s.sim.Withdrawals())

	s.awaitJob(s.insert(orderOf("a"), s.told("a").Try, nil), rivertype.JobStateCompleted)
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestACallbackThatFailsOnTheLastAttemptIsToldAgain(t *testing.T) {
	s := newShop(t, nil)
	s.deaf.Store(true)
	id := s.insert(orderOf("a"), 0, &river.InsertOpts{MaxAttempts: 1})
	s.start()
	s.await("a failure", func() bool {
		return s.count(`SELECT count(*) FROM river_job WHERE errors::text LIKE '%are closed%'`) > 0
	})
	s.deaf.Store(false)

	s.awaitJob(id, rivertype.JobStateCompleted)
	assert.Equal(t, payout.Paid, s.told("a").State)
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestTheCallbackHearsOfAPersonsDecision(t *testing.T) {
	s := newShop(t, nil)
	s.sim.ScriptPath(withdrawals, payoncetest.StoredErrorAfter)
	s.start()
	s.awaitJob(s.insert(orderOf("a"), 0, nil), rivertype.JobStateCancelled)

	require.NoError(t, payout.NewOrders(s.client).MarkPaid(t.Context(), orderOf("a"), "wd_1", payonce.Note{By: "on-call"}))

	s.await("the news", func() bool { return s.told("a").State == payout.Paid })
}

// leaveOpen makes a withdrawal that belongs to no order, and loses its answer.
func (s *shop) leaveOpen() {
	s.sim.Script(payoncetest.AnswerLost)
	_, err := s.client.Withdrawals.Create(s.Context(),
		payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "1", Address: "0xabc"},
		payonce.WithKey("refund-1"), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1}))
	require.ErrorIs(s, err, payonce.ErrOutcomeUnknown)
}

func TestOtherOperationsGoToTheirOwnHandler(t *testing.T) {
	var heard atomic.Bool
	s := newShop(t, func(_ context.Context, op payonce.Recovered) error {
		heard.Store(op.Key == "refund-1" && op.Err == nil)
		return nil
	})
	s.leaveOpen()
	s.start()
	s.await("the report", heard.Load)
}

func TestOtherOperationsStayUnreportedWithoutAHandler(t *testing.T) {
	s := newShop(t, nil)
	s.leaveOpen()
	s.start()
	s.await("a failed pass", func() bool {
		return s.count(`SELECT count(*) FROM river_job WHERE errors::text LIKE '%OnRecovered%'`) > 0
	})
	op, err := s.client.Operations.Lookup(t.Context(), payonce.KindWithdrawal, "refund-1")
	require.NoError(t, err)
	assert.True(t, op.Unreported)
}

func TestRegisterRefusesABadConfig(t *testing.T) {
	sdk := payoncetest.NewSimulator().Config()
	sdk.KeyStore = payoncetest.NewMemoryStore()
	client, err := payonce.New(sdk)
	require.NoError(t, err)
	tell := func(context.Context, payout.Result) error { return nil }
	for says, cfg := range map[string]payonceriver.Config{
		"OnResult":     {Client: client, Policy: policy},
		"client":       {OnResult: tell, Policy: policy},
		"Cleared":      {OnResult: tell, Client: client},
		"RecoverEvery": {OnResult: tell, Client: client, Policy: policy, RecoverEvery: 60},
	} {
		assert.ErrorContains(t, payonceriver.Register[pgx.Tx](&river.Config{}, cfg), says)
	}
}
