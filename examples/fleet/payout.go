package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"github.com/payonce/payonce"
)

// cleared lists the check statuses that allow a payout. This is the simulator's:
// Leeri publishes only "pending", so ask it for yours.
var cleared = []string{"clear"}

var errNotCleared = errors.New("the address is not cleared")

type payoutArgs struct {
	OrderID string `json:"order_id"`
}

func (payoutArgs) Kind() string { return "payout" }

// payoutWorker pays an order. River may run a job many times, even twice at
// once; every run repeats the same calls under the order's keys.
type payoutWorker struct {
	river.WorkerDefaults[payoutArgs]
	db *pgxpool.Pool
	// client must have a KeyStore. River retries for about three weeks and Aeses
	// forgets a key after a day, so only the store stops a second payout.
	client *payonce.Client
}

func (w *payoutWorker) Work(ctx context.Context, job *river.Job[payoutArgs]) error {
	id := job.Args.OrderID
	o, err := loadOrder(ctx, w.db, id)
	if err != nil || o.state != pending {
		return err
	}

	withdrawal, err := w.pay(ctx, o)
	switch {
	case err == nil:
		// Even if withdrawal.Replayed: a replay may be the first answer to get here.
		return markPaid(ctx, w.db, id, withdrawal.ID)

	case errors.Is(err, payonce.ErrRejected):
		if err := markFailed(ctx, w.db, id, rejected, err); err != nil {
			return err
		}
		return river.JobCancel(err)

	case errors.Is(err, errNotCleared),
		errors.Is(err, payonce.ErrNeedsReview),
		errors.Is(err, payonce.ErrKeyConflict),
		errors.Is(err, payonce.ErrKeyClosed),
		errors.Is(err, payonce.ErrInvalidRequest):
		// Repeating cannot help. The job's work is done once a person has the order.
		return markFailed(ctx, w.db, id, review, err)

	case job.Attempt >= job.MaxAttempts:
		return errors.Join(err, markFailed(ctx, w.db, id, review, err))

	default:
		return err // River retries
	}
}

func (w *payoutWorker) pay(ctx context.Context, o order) (*payonce.Withdrawal, error) {
	check, err := w.client.Checks.Create(ctx, payonce.CheckParams{
		Subject: "address", Asset: o.params.Asset, Address: o.params.Address,
	}, payonce.WithKey(o.checkKey))
	if err != nil {
		return nil, err
	}
	if !slices.Contains(cleared, check.Status) {
		return nil, fmt.Errorf("%w: check %q is %q", errNotCleared, check.ID, check.Status)
	}
	return w.client.Withdrawals.Create(ctx, o.params, payonce.WithKey(o.payoutKey))
}
