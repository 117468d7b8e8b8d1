package payonceriver

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"github.com/payonce/payonce/payout"
)

const (
	// workTimeout allows a check and a withdrawal their default 90 seconds each.
	// River's own default, a minute, would cut them short.
	workTimeout = 4 * time.Minute
	// jobTimeout leaves time after that to tell the callback.
	jobTimeout = 5 * time.Minute
)

type payoutWorker struct {
	river.WorkerDefaults[payoutArgs]
	payer    *payout.Payer
	onResult func(context.Context, payout.Result) error
}

func (*payoutWorker) Timeout(*river.Job[payoutArgs]) time.Duration { return jobTimeout }

// Work ends a job only after the callback has been told.
func (w *payoutWorker) Work(ctx context.Context, job *river.Job[payoutArgs]) error {
	res := w.pay(ctx, job.Args)
	if res.State == payout.Pending {
		return river.JobSnooze(res.RetryAfter) // which uses up no attempt
	}
	if err := w.onResult(ctx, res); err != nil {
		// Not wrapped: a snooze or a cancel from the callback must not end the job.
		return fmt.Errorf("payonceriver: order %q is %s, and OnResult failed: %s", res.OrderID, res.State, err.Error())
	}
	if res.State != payout.Paid {
		return river.JobCancel(fmt.Errorf("%s: %w", res.State, res.Err))
	}
	return nil
}

func (w *payoutWorker) pay(ctx context.Context, args payoutArgs) payout.Result {
	order, err := args.order()
	if err != nil {
		return payout.Result{OrderID: args.OrderID, State: payout.Review, Err: fmt.Errorf("payonceriver: the job's extra: %w", err)}
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	res, _ := w.payer.RetryOnce(ctx, order, args.RejectedTry) // the error is res.Err
	return res
}
