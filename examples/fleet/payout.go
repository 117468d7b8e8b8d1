package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"github.com/payonce/payonce"
)

// cleared lists the check statuses that allow a payout. This is the simulator's:
// Leeri publishes only "pending", so ask it for yours.
var cleared = []string{"clear"}

// maxCheckAge is how long a cleared check allows a payout to be sent, since the
// address may be flagged later. Take yours from your compliance rules.
const maxCheckAge = 48 * time.Hour

var (
	errNotCleared = errors.New("the address is not cleared")
	errOldCheck   = errors.New("the check is too old to pay on")
)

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

	withdrawal, err := w.pay(ctx, id, o)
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
		errors.Is(err, errOldCheck),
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

func (w *payoutWorker) pay(ctx context.Context, id string, o order) (*payonce.Withdrawal, error) {
	clearedAt, err := w.screen(ctx, id, o)
	if err != nil {
		return nil, err
	}
	if expiry := clearedAt.Add(maxCheckAge); time.Now().Before(expiry) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, expiry) // so that no retry leaves after it
		defer cancel()
	} else {
		// Go on only if it was paid in time: the call then gets the stored answer.
		payouts, err := w.client.Operations.Find(ctx, o.payoutKey)
		if err != nil {
			return nil, err
		}
		if len(payouts) == 0 || payouts[0].State != payonce.StateSucceeded {
			return nil, errOldCheck
		}
	}
	return w.client.Withdrawals.Create(ctx, o.params, payonce.WithKey(o.payoutKey))
}

// screen returns when an order was cleared. It saves that with the order, since
// after Operations.Prune a repeated check has no status.
func (w *payoutWorker) screen(ctx context.Context, id string, o order) (time.Time, error) {
	if o.clearedAt != nil {
		return *o.clearedAt, nil
	}
	check, err := w.client.Checks.Create(ctx, payonce.CheckParams{
		Subject: "address", Asset: o.params.Asset, Address: o.params.Address,
	}, payonce.WithKey(o.checkKey))
	if err != nil {
		return time.Time{}, err
	}
	if !slices.Contains(cleared, check.Status) {
		return time.Time{}, fmt.Errorf("%w: check %q is %q", errNotCleared, check.ID, check.Status)
	}
	// The answer may be a replay of an old one, so the KeyStore dates it.
	op, err := w.client.Operations.Get(ctx, check.RecordID)
	if err != nil {
		return time.Time{}, err
	}
	return op.FirstSend, markCleared(ctx, w.db, id, op.FirstSend)
}
