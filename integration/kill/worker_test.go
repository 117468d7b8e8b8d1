//go:build unix

package kill_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

const (
	// jobVariable turns the test binary into a worker, and holds its job as JSON.
	jobVariable   = "PAYONCE_KILL_JOB"
	nextOrderPath = "/next-order"
	nextTaskPath  = "/next-task"
	// concurrency is the number of calls that a caller has under way.
	concurrency = 8
)

type role string

const (
	caller    role = "caller"    // makes one call for each order that it is handed
	payer     role = "payer"     // screens and pays each payout order that it is handed
	recoverer role = "recoverer" // runs Recover again and again
)

type job struct {
	Role             role
	Dialect          sqlstore.Dialect
	Driver, DSN, URL string
}

// step is what a report is about.
type step string

const (
	began     step = "began"     // a call, or Recover, took up an order
	answered  step = "answered"  // one of its attempts was a success
	ended     step = "ended"     // it let go of the order
	returned  step = "returned"  // a call gave its caller an outcome
	recovered step = "recovered" // Recover gave its handler an outcome
	paidOut   step = "paid out"  // Pay or Retry said that an order is paid
	passed    step = "passed"    // Recover finished a pass
)

// report is one line of a worker's output.
type report struct {
	Step    step
	Key     string
	Outcome outcome
	ID      string // of the resource, for a success

	role role
	pid  int
}

type outcome string

const (
	success     outcome = "success"
	rejected    outcome = "rejected"
	notExecuted outcome = "not executed"
	needsReview outcome = "needs review"
	unknown     outcome = "unknown"
)

// outcomeOf names an error's class. One that no order should meet keeps its text.
func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return success
	case errors.Is(err, payonce.ErrRejected):
		return rejected
	case errors.Is(err, payonce.ErrNotExecuted):
		return notExecuted
	case errors.Is(err, payonce.ErrNeedsReview):
		return needsReview
	case errors.Is(err, payonce.ErrOutcomeUnknown):
		return unknown
	}
	return outcome(err.Error())
}

func TestMain(m *testing.M) {
	if encoded := os.Getenv(jobVariable); encoded != "" {
		work(encoded)
		return
	}
	m.Run()
}

// work runs until the process is killed or the test goes away.
func work(encodedJob string) {
	ctx := context.Background()
	var j job
	must(json.Unmarshal([]byte(encodedJob), &j))
	db, err := sql.Open(j.Driver, j.DSN)
	must(err)
	db.SetMaxOpenConns(concurrency)
	db.SetMaxIdleConns(concurrency)
	store := sqlstore.New(db, j.Dialect)
	must(store.Migrate(ctx))

	config := payoncetest.Config(j.URL)
	config.KeyStore = store
	config.Hook = reportProgress
	// Recover leaves a killed call's record alone for as long as MaxElapsed.
	config.Retry = payonce.RetryPolicy{MaxElapsed: time.Second, AttemptTimeout: longestFault * 3 / 4}
	client, err := payonce.New(config)
	must(err)

	switch j.Role {
	case recoverer:
		go recoverForever(ctx, client)
	case caller:
		for range concurrency {
			go callForever(ctx, client, j.URL)
		}
	case payer:
		for range concurrency {
			go payForever(ctx, client, j.URL)
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func callForever(ctx context.Context, client *payonce.Client, url string) {
	for {
		o, err := fetch[order](url + nextOrderPath)
		must(err)
		id, err := o.call(ctx, client)
		emit(report{Step: returned, Key: o.Key, Outcome: outcomeOf(err), ID: id})
	}
}

func fetch[T any](url string) (o T, err error) {
	resp, err := http.Get(url)
	if err != nil {
		return o, err
	}
	defer func() { _ = resp.Body.Close() }()
	err = json.NewDecoder(resp.Body).Decode(&o)
	return o, err
}

func recoverForever(ctx context.Context, client *payonce.Client) {
	for {
		// A busy database can outlast a second; the next pass takes over.
		if err := client.Operations.Recover(ctx, reportRecovered(emit)); !errors.Is(err, context.DeadlineExceeded) {
			must(err)
		}
		emit(report{Step: passed})
		time.Sleep(50 * time.Millisecond)
	}
}

func reportRecovered(tell func(report)) func(context.Context, payonce.Recovered) error {
	return func(_ context.Context, r payonce.Recovered) error {
		var (
			withdrawal payonce.Withdrawal
			check      payonce.Check
			err        error
		)
		switch {
		case r.Err != nil:
		case r.Request.Provider == payonce.Aeses:
			err = r.Response.Decode(&withdrawal)
		default:
			err = r.Response.Decode(&check)
		}
		tell(report{Step: recovered, Key: r.Key, Outcome: outcomeOf(r.Err), ID: withdrawal.ID + check.ID})
		return err
	}
}

func reportProgress(ctx context.Context, e payonce.Event) context.Context {
	switch {
	case e.Kind == payonce.EventStart:
		emit(report{Step: began, Key: e.Key})
	case e.Kind == payonce.EventAttempt && e.Err == nil:
		emit(report{Step: answered, Key: e.Key})
	case e.Kind == payonce.EventOutcome:
		emit(report{Step: ended, Key: e.Key})
	}
	return ctx
}

// emit makes one short write to a pipe, which a kill cannot tear.
func emit(r report) { must(json.NewEncoder(os.Stdout).Encode(r)) }

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
