package payonce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Recovered is an operation that [Operations.Recover] reports.
type Recovered struct {
	Key      string
	RecordID string
	// Request tells what kind of operation it is, by its Provider and Path.
	Request Request

	// Response is set for a success, and [Response.Decode] gives the result.
	// Otherwise Err is, and is classed like the error of a call.
	Response *Response
	Err      error
}

// Recover finishes the operations that crashed or failed calls left open, and
// tells handle how each ended. Run it at start-up and then every few minutes,
// from any number of processes.
//
// It makes one pass. An operation that another call may still be sending is left
// until that call ends or its deadline passes, so Recover can take as long as the
// callers' MaxElapsed even when there is little to do. After ten minutes it leaves
// that operation to the next pass. In an outage each operation can take that long,
// 32 at a time, so give the context a deadline.
//
// handle is called from several goroutines at once, and at least once for each
// outcome: again on a later pass if it returns an error or the process dies. An
// outcome that is still unknown is reported on every pass. What a call settled
// itself is not reported; repeat that call to get its answer.
//
// An operation that is parked, has a generated key, or makes a webhook secret is
// never sent. It is reported with [ErrNeedsReview] until handle succeeds.
//
// One bad record does not stop the rest. Recover returns the errors of the store,
// of handle and of the context.
func (o Operations) Recover(ctx context.Context, handle func(context.Context, Recovered) error) error {
	ledgers, err := o.ledgers()
	if err != nil {
		return fmt.Errorf("payonce: %w", err)
	}
	if handle == nil {
		return errors.New("payonce: Recover needs a handler")
	}
	rec := &recovery{ops: o, handle: handle, sweep: startSweep()}
	for _, l := range ledgers {
		// In this order, what the pass settles and fails to report is not met again.
		for _, label := range []string{labelUnreported, string(StateOpen)} {
			rec.each(ctx, l, label, func(stored Record) {
				rec.do(func() error { return rec.visit(ctx, l, stored.ID, true) })
				if rec.backlogFull() {
					rec.comeBack(ctx)
				}
			})
		}
	}
	rec.comeBack(ctx)
	return rec.finish(ctx)
}

const (
	// maxBacklog bounds the records that wait for their senders.
	maxBacklog = 1 << 17
	// maxSenderWait keeps one far deadline from holding up the next pass.
	maxSenderWait = 10 * time.Minute
	// senderPoll is how often Recover looks whether a sender has finished early.
	senderPoll = 500 * time.Millisecond
)

// recovery is one pass of Recover.
type recovery struct {
	*sweep
	ops    Operations
	handle func(context.Context, Recovered) error

	backlogMu sync.Mutex
	backlog   []postponed
}

// postponed is a record left to a sender until its deadline.
type postponed struct {
	ledger ledger
	id     string
	until  time.Time
}

// visit finishes and reports one record. It reads the record afresh, since a
// stale page could make it report what is no longer true.
func (rec *recovery) visit(ctx context.Context, l ledger, id string, mayPostpone bool) error {
	r, err := l.load(ctx, id)
	if err != nil {
		return err
	}
	if !r.busy(time.Now()) {
		if !r.Unreported {
			return nil
		}
		c, resp, err := rec.ops.resume(ctx, l, r, byRecover, nil)
		if !errors.Is(err, errLeftToSender) {
			return errors.Join(c.storeErr, rec.report(ctx, c, resp, err))
		}
		r = c.record
	}
	if mayPostpone {
		rec.backlogMu.Lock()
		defer rec.backlogMu.Unlock()
		rec.backlog = append(rec.backlog, postponed{l, id, earlier(r.busyUntil(), time.Now().Add(maxSenderWait))})
	}
	return nil
}

// report tells the handler, and then notes that it was told.
func (rec *recovery) report(ctx context.Context, c *call, resp *Response, callErr error) error {
	r, recorded := c.record, c.storeErr == nil
	switch {
	case errors.Is(callErr, ErrInvalidRequest):
		return callErr
	case ctx.Err() != nil, !recorded && c.attempts == 0:
		return nil // the record is as it was, for the next pass
	case recorded && !r.Unreported:
		return nil // a call settled it meanwhile
	}
	// The record is saved again below, and the handler may change what it is given.
	r.detach()
	err := rec.handle(ctx, Recovered{Key: c.key, RecordID: c.recordID, Request: c.req, Response: resp, Err: callErr})
	if err != nil {
		return fmt.Errorf("handling %q: %w", c.recordID, err)
	}
	if !recorded || !c.reportIsFinal(callErr) {
		return nil
	}
	r.Unreported = false
	_, err = c.ledger().save(ctx, r) // if it lost, the record has news to report
	return err
}

// reportIsFinal reports whether the handler, told err, has heard all that
// Recover will have to say about the record.
func (c *call) reportIsFinal(err error) bool {
	switch c.record.State {
	case StateOpen:
		return c.withheld(c.record) != nil
	case StateParked:
		return errors.Is(err, ErrNeedsReview)
	case StateSucceeded:
		return err == nil
	}
	return errors.Is(err, ErrNotExecuted)
}

func (rec *recovery) backlogFull() bool {
	rec.backlogMu.Lock()
	defer rec.backlogMu.Unlock()
	return len(rec.backlog) >= maxBacklog
}

// comeBack visits each postponed record once more, when its sender is done.
func (rec *recovery) comeBack(ctx context.Context) {
	rec.running.Wait()
	backlog := rec.backlog
	rec.backlog = nil
	slices.SortFunc(backlog, func(a, b postponed) int { return a.until.Compare(b.until) })
	for _, p := range backlog {
		if p.await(ctx); ctx.Err() != nil {
			return
		}
		rec.do(func() error { return rec.visit(ctx, p.ledger, p.id, false) })
	}
}

// await returns once the record's senders have signed off or run out of time.
func (p postponed) await(ctx context.Context) {
	for time.Now().Before(p.until) {
		r, err := p.ledger.load(ctx, p.id)
		if err != nil || !r.busy(time.Now()) {
			return
		}
		if sleep(ctx, min(senderPoll, time.Until(p.until))) != nil {
			return
		}
	}
}
