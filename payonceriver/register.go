// Package payonceriver pays screened payouts from a River job queue.
//
// Call [Register] on River's configuration, then [InsertTx] in the transaction
// that saves an order. Config.OnResult is told how each order ends.
package payonceriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// Config sets up the workers.
type Config struct {
	// Client needs a KeyStore that every worker shares. Required.
	Client *payonce.Client
	// Policy says which checks allow a payout. Its Cleared is required.
	Policy payout.Policy

	// OnResult is told of an order that is no longer pending. Required.
	//
	// It is called at least once for each job: again if it returns an error or the
	// process dies. It is also called when Recover finds an order settled, as after
	// a person resolves it. Calls may overlap and come out of order, so let nothing
	// overwrite [payout.Paid].
	OnResult func(context.Context, payout.Result) error
	// OnRecovered is Recover's handler for operations that belong to no order.
	// Without it they stay unreported, and each pass fails with an error that says so.
	OnRecovered func(context.Context, payonce.Recovered) error

	// RecoverEvery is the time between passes of Recover, each of which is cut short
	// after five minutes. Default: a minute.
	RecoverEvery time.Duration
	// RecoverQueue is the queue that those passes run in. Default: River's default.
	RecoverQueue string
}

// Register adds the workers and a periodic Recover to River's configuration. Call
// it before [river.NewClient] in every process that works jobs, since whichever is
// River's leader starts the periodic job.
//
// TTx is the transaction type of River's client, such as pgx.Tx.
func Register[TTx any](jobs *river.Config, cfg Config) error {
	switch {
	case jobs == nil:
		return errors.New("payonceriver: Register needs River's Config")
	case cfg.OnResult == nil:
		return errors.New("payonceriver: Config.OnResult is required")
	case cfg.RecoverEvery != 0 && cfg.RecoverEvery < time.Second:
		return errors.New("payonceriver: Config.RecoverEvery must be at least a second")
	}
	payer, err := payout.New(cfg.Client, cfg.Policy)
	if err != nil {
		return fmt.Errorf("payonceriver: %w", err)
	}
	if jobs.Workers == nil {
		jobs.Workers = river.NewWorkers()
	}
	err = errors.Join(
		river.AddWorkerSafely(jobs.Workers, &payoutWorker{payer: payer, onResult: cfg.OnResult}),
		river.AddWorkerSafely(jobs.Workers, &recoverWorker[TTx]{payer: payer, cfg: cfg}))
	if err != nil {
		return fmt.Errorf("payonceriver: %w", err)
	}

	every := cmp.Or(cfg.RecoverEvery, time.Minute)
	jobs.PeriodicJobs = append(jobs.PeriodicJobs, river.NewPeriodicJob(river.PeriodicInterval(every),
		func() (river.JobArgs, *river.InsertOpts) {
			return recoverArgs{}, &river.InsertOpts{Queue: cfg.RecoverQueue, MaxAttempts: 1} // the next pass is the retry
		},
		&river.PeriodicJobOpts{RunOnStart: true}))
	return nil
}
