package payonceriver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

var errNoHandler = errors.New("payonceriver: the operation belongs to no order, and there is no Config.OnRecovered to tell")

type recoverArgs struct{}

func (recoverArgs) Kind() string { return KindRecover }

// recoverWorker finishes what dead workers left behind.
type recoverWorker[TTx any] struct {
	river.WorkerDefaults[recoverArgs]
	payer *payout.Payer
	cfg   Config

	passing sync.Mutex
}

func (*recoverWorker[TTx]) Timeout(*river.Job[recoverArgs]) time.Duration { return jobTimeout }

func (w *recoverWorker[TTx]) Work(ctx context.Context, _ *river.Job[recoverArgs]) error {
	err := w.reviveDiscarded(ctx)
	// A pass can outlast its interval, and passes that piled up would fill the queue.
	if !w.passing.TryLock() {
		return err
	}
	defer w.passing.Unlock()
	return errors.Join(err, w.cfg.Client.Operations.Recover(ctx, w.handle))
}

// reviveDiscarded gives one more attempt to each payout job that ran out of them.
// Its callback has yet to be told, and when a process dies on a job's last
// attempt, River discards the job and calls no worker.
func (w *recoverWorker[TTx]) reviveDiscarded(ctx context.Context) error {
	jobs, err := river.ClientFromContextSafely[TTx](ctx)
	if err != nil {
		return err
	}
	var failures error
	for params := river.NewJobListParams().Kinds(KindPayout).States(rivertype.JobStateDiscarded); ; {
		page, err := jobs.JobList(ctx, params)
		if err != nil || len(page.Jobs) == 0 {
			return errors.Join(failures, err)
		}
		for _, job := range page.Jobs {
			_, err := jobs.JobRetry(ctx, job.ID)
			failures = errors.Join(failures, err)
		}
		params = params.After(page.LastCursor)
	}
}

// handle reports the order that an operation belongs to, since one operation's
// outcome is not the order's.
func (w *recoverWorker[TTx]) handle(ctx context.Context, op payonce.Recovered) error {
	id, ok := payout.OrderID(op.Group.Name)
	switch {
	case !ok && w.cfg.OnRecovered == nil:
		return errNoHandler
	case !ok:
		return w.cfg.OnRecovered(ctx, op)
	}
	res, err := w.payer.Status(ctx, id)
	if err != nil || res.State == payout.Pending {
		return err
	}
	return w.cfg.OnResult(ctx, res)
}
