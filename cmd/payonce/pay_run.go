package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/cmd/payonce/internal/payfile"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

const (
	// stateNew is that of an order of which the database has no record.
	stateNew payout.State = "new"

	previewReaders = 8
	turnsPerRound  = 1000
	// stopGrace is how long a stopped run waits for answers that are on their way.
	stopGrace = 10 * time.Second
)

// payRun is one run of the pay command over a checked file.
type payRun struct {
	app   *app
	flags payFlags
	payer *payout.Payer
	file  *payfile.File
	halt  context.CancelCauseFunc // stops the run as Ctrl-C does

	outcomes []payfile.Outcome // one for each of file.Rows
	pending  []waiting

	progress           *progress
	turns, tried, paid int // for progress
}

func outcomeOf(res payout.Result) payfile.Outcome {
	o := payfile.Outcome{State: res.State, CheckStatus: res.CheckStatus}
	switch {
	case res.State == payout.Paid:
		// The check is left out since a later run does not read it, and must report the same.
		return payfile.Outcome{State: payout.Paid, WithdrawalID: res.Withdrawal.ID}
	case res.State == payout.Pending && res.New:
		o.State = stateNew
	case res.Err != nil:
		o.Detail = whyUnpaid(res)
	}
	return o
}

// whyUnpaid words the usual causes for finance, and leaves the rest as they are.
func whyUnpaid(res payout.Result) string {
	var answer *payonce.APIError
	switch {
	case res.State == payout.Rejected && errors.Is(res.Err, payonce.ErrRejected) && errors.As(res.Err, &answer):
		return fmt.Sprintf("Aeses refused it with %s: %s", answer.Code, answer.Message)
	case res.State == payout.Blocked:
		return fmt.Sprintf("Leeri's check %s has the status %s", res.CheckID, res.CheckStatus)
	case errors.Is(res.Err, errPayStopped):
		return errPayStopped.Error()
	}
	return res.Err.Error()
}

// preview reads how every order stands.
func (r *payRun) preview(ctx context.Context) error {
	r.outcomes = make([]payfile.Outcome, len(r.file.Rows))
	return r.lookUpUnpaid(ctx, func(i int, now payfile.Outcome) { r.outcomes[i] = now })
}

// lookAgain finds what other runs have done meanwhile, so that no order is reported
// as unpaid on an old read. This run's own cause is kept where it still applies.
func (r *payRun) lookAgain(stop context.Context) {
	ctx, cancel := withGrace(stop)
	defer cancel()
	err := r.lookUpUnpaid(ctx, func(i int, now payfile.Outcome) {
		was := r.outcomes[i].State
		if now.State == payout.Paid || now.State != was && was != payout.Pending && was != payout.Review {
			r.outcomes[i] = now
		}
	})
	if err != nil {
		r.app.printError(fmt.Errorf("the unpaid orders were not all read again, so another run may have paid some: %w", err))
	}
}

// withGrace returns a context that ends stopGrace after stop.
func withGrace(stop context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	unwatch := context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })
	return ctx, func() { unwatch(); cancel() }
}

// lookUpUnpaid reads each order that is not known to be paid, several at once.
func (r *payRun) lookUpUnpaid(ctx context.Context, found func(row int, now payfile.Outcome)) error {
	progress := r.app.newProgress()
	defer progress.clear()
	readers, reading := errgroup.WithContext(ctx)
	readers.SetLimit(previewReaders)
	for i, row := range r.file.Rows {
		if reading.Err() != nil {
			break
		}
		if r.outcomes[i].State == payout.Paid {
			continue
		}
		progress.update("Looking up order %d of %d", i+1, len(r.file.Rows))
		readers.Go(func() error {
			res, err := r.payer.Preview(reading, row.Order)
			if err != nil && !errors.Is(err, payonce.ErrNeedsReview) { // one damaged record stops only its order
				return fmt.Errorf("looking up the order on line %d: %w", row.Line, err)
			}
			found(i, outcomeOf(res))
			return nil
		})
	}
	return errors.Join(readers.Wait(), ctx.Err())
}

// due lists the rows that this run may pay. Only those are passed on, so that it
// pays no more than it showed.
func (r *payRun) due() (rows []int) {
	for i, o := range r.outcomes {
		if o.State == stateNew || o.State == payout.Pending || o.State == payout.Rejected && r.flags.retryRejected {
			rows = append(rows, i)
		}
	}
	return rows
}

// waiting is a pending order, and when to try it again.
type waiting struct {
	row int
	at  time.Time
}

// pay gives each row a turn, and then goes on with the pending ones for as long
// as --wait allows.
func (r *payRun) pay(stop context.Context, rows []int) {
	r.progress, r.turns = r.app.newProgress(), len(rows)
	defer r.progress.clear()
	sending, abandon := withGrace(stop)
	defer abandon()

	// A slow run of a long file must come back to an unknown outcome before the
	// provider forgets its key.
	for part := range slices.Chunk(rows, turnsPerRound*r.flags.payConcurrency()) {
		r.round(stop, sending, append(r.takeReady(), part...))
	}
	for end := time.Now().Add(r.flags.wait); time.Now().Before(end); {
		if !slices.ContainsFunc(r.pending, func(w waiting) bool { return w.at.Before(end) }) {
			return
		}
		r.progress.update("%d paid; waiting to try %s again (Ctrl-C is safe)", r.paid, explain.Count(len(r.pending), "pending order"))
		select {
		case <-stop.Done():
			return
		case <-time.After(time.Second):
			r.round(stop, sending, r.takeReady())
		}
	}
}

// takeReady removes the pending rows whose time has come, and returns them.
func (r *payRun) takeReady() (rows []int) {
	now := time.Now()
	r.pending = slices.DeleteFunc(r.pending, func(w waiting) bool {
		if w.at.After(now) {
			return false
		}
		rows = append(rows, w.row)
		return true
	})
	r.tried -= len(rows)
	return rows
}

// round tries each row once, and starts none after stop has ended.
func (r *payRun) round(stop, sending context.Context, rows []int) {
	orders := func(yield func(payout.Order) bool) {
		for _, i := range rows {
			if stop.Err() != nil || !yield(r.file.Rows[i].Order) {
				return
			}
		}
	}
	opts := payout.BatchOptions{Concurrency: r.flags.payConcurrency(), RetryRejected: r.flags.retryRejected}
	for order, res := range r.payer.PayAll(sending, orders, opts) {
		i := r.file.Index(order.ID)
		r.outcomes[i] = outcomeOf(res)
		switch r.tried++; res.State {
		case payout.Paid:
			r.paid++
		case payout.Pending:
			r.pending = append(r.pending, waiting{i, time.Now().Add(res.RetryAfter)})
			if refusesKey(res.Err) {
				r.halt(fmt.Errorf("a provider refused its API key: %w", res.Err))
			}
		}
		r.progress.update("%d of %d orders tried: %d paid, %d pending", r.tried, r.turns, r.paid, len(r.pending))
	}
}

// refusesKey reports an answer that every other order would get too.
func refusesKey(err error) bool {
	var answer *payonce.APIError
	return errors.As(err, &answer) && answer.StatusCode == http.StatusUnauthorized
}
