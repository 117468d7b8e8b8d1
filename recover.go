package payonce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/payonce/payonce/internal/ledger"
	"github.com/payonce/payonce/internal/op"
)

// Resume sends one open operation until it is decided, or returns its stored
// outcome. Its errors are those of a call; [Response.Decode] gives the result.
//
// It does not send an operation whose key was generated, since the merchant may
// have issued it again, and returns [ErrNeedsReview]. To send one on purpose,
// pass its Request to [Client.Do] with its key. With [WithNote], Recover reports what
// Resume settles, since the program that made the call has yet to hear.
func (o Operations) Resume(ctx context.Context, recordID string, opts ...CallOption) (*Response, error) {
	l, s, err := o.load(ctx, recordID)
	if err != nil {
		class := classOfUnreadable(err)
		if l.Store == nil || errors.Is(err, ErrNoRecord) {
			class = ErrInvalidRequest
		}
		return nil, newError(op.Request{Method: "Resume"}, "", recordID, class, err)
	}
	return o.client.run(ctx, storedDraft(s, op.ByResume), opts).plain()
}

func storedDraft(s ledger.Snapshot, origin op.Origin) *draft {
	return &draft{provider: Provider(s.Record.Provider.Name), request: s.Record.Request(), origin: origin, stored: &s}
}

// ErrLeaveUnreported is what Recover's handler returns to have an outcome reported
// again, as to another program's handler. It does not count as a failure.
var ErrLeaveUnreported = errors.New("payonce: left unreported")

// Recovered is an operation that [Operations.Recover] reports.
type Recovered struct {
	Key      string
	RecordID string
	Kind     Kind
	Group    Group
	Request  Request

	// Response is set for a success, and [Response.Decode] gives the result.
	// Otherwise Err is, and is classed like the error of a call.
	Response *Response
	Err      error
}

// Recover finishes the operations that crashed or failed calls left open, and
// tells handle how each ended. Run it at start-up and then every few minutes,
// from any number of processes.
//
// It makes one pass, so give the context a deadline. The operations that have waited
// longest go first, and one that keeps failing gives way to the others, so passes
// that are cut short still reach them all. An operation that another call may still
// be sending is left until that call ends or its deadline passes, for up to ten minutes.
//
// handle is called from up to 32 goroutines at once, and at least once for each
// outcome: again on a later pass if it returns an error or the process dies. An
// outcome that is still unknown is reported on every pass. Holds and resolutions are
// reported too. What a call settled itself is not; repeat that call to get its answer.
//
// An operation that is parked or held, has a generated key, or makes a webhook secret
// is never sent. It is reported with [ErrNeedsReview] until handle succeeds.
//
// One bad record does not stop the rest. Recover returns the errors of the store, of
// handle and of the context. If handle or the hook panics, so does Recover.
func (o Operations) Recover(ctx context.Context, handle func(context.Context, Recovered) error) error {
	ledgers, err := o.ledgers()
	if err != nil {
		return failed(err)
	}
	if handle == nil {
		return errors.New("payonce: Recover needs a handler")
	}
	rec := &recovery{client: o.client, handle: handle, handlers: make(chan struct{}, ledger.Workers)}
	return failed(ledger.Pass(ctx, ledgers, rec.take))
}

// recovery is one pass of Recover.
type recovery struct {
	client   *Client
	handle   func(context.Context, Recovered) error
	handlers chan struct{} // bounds the handler's calls across all endpoints
}

// take finishes and reports one record, or asks for another turn.
func (rec *recovery) take(ctx context.Context, turn ledger.Turn) (ledger.Sequel, error) {
	if r := turn.Record; r.State != op.StateOpen {
		marks, err := turn.Ledger.Marks(ctx, r)
		if err != nil {
			return ledger.Sequel{}, err
		}
		out := r.Outcome(marks, time.Now())
		resp, callErr := storedOutcome(r, out)
		return ledger.Sequel{}, rec.report(ctx, turn, r, out, resp, callErr)
	}

	d := storedDraft(turn.Snapshot, op.ByRecover)
	d.giveWayAfter = turn.Length
	end := rec.client.run(ctx, d, nil)
	resp, callErr := end.plain()
	switch {
	case errors.Is(callErr, ErrInvalidRequest), errors.Is(callErr, errAPIKeys):
		return ledger.Sequel{}, callErr
	case end.claim.Why == op.ReasonSenderAtWork:
		return ledger.Sequel{AfterSender: true}, nil
	case ctx.Err() != nil:
		return ledger.Sequel{}, nil // the record waits for the next pass
	case end.storeErr != nil && (callErr == nil || end.err.Attempts > 0):
		return ledger.Sequel{}, errors.Join(end.storeErr, rec.tell(ctx, turn.Record, resp, callErr))
	case end.storeErr != nil:
		return ledger.Sequel{}, end.storeErr
	case !end.record.Unreported:
		return ledger.Sequel{}, nil // a call settled it meanwhile
	case end.gaveWay && end.record.State == op.StateOpen && Retryable(callErr):
		if again := time.Now().Add(end.err.RetryAfter); again.Sub(turn.Since) < rec.client.retry.MaxElapsed {
			return ledger.Sequel{AgainAt: again}, nil
		}
	}
	return ledger.Sequel{}, rec.report(ctx, turn, *end.record, end.claim, resp, callErr)
}

// report tells the handler, and then notes that it was told.
func (rec *recovery) report(ctx context.Context, turn ledger.Turn, r op.Record, claim op.Outcome, resp *Response, callErr error) error {
	// The handler may change what it is given.
	told := ledger.Snapshot{Record: r, At: turn.At}
	told.Record.Body, told.Record.Answer = bytes.Clone(r.Body), bytes.Clone(r.Answer)

	err := rec.tell(ctx, r, resp, callErr)
	note := func(r op.Record, now time.Time) op.Record { return r.Reported(claim, now) }
	if err != nil {
		note = op.Record.Postponed
	}
	if errors.Is(err, ErrLeaveUnreported) {
		err = nil
	}
	// Even a pass that was cut short must leave its progress behind.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ledger.Patience)
	defer cancel()
	_, saveErr := turn.Ledger.Amend(ctx, told, note) // if it has changed, the record has news to report
	return errors.Join(err, saveErr)
}

func (rec *recovery) tell(ctx context.Context, r op.Record, resp *Response, callErr error) error {
	select {
	case rec.handlers <- struct{}{}:
		defer func() { <-rec.handlers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := rec.handle(ctx, Recovered{
		Key: r.Key, RecordID: r.ID, Kind: Kind(r.Endpoint().Kind), Group: Group(r.Group),
		Request: storedRequest(r), Response: resp, Err: callErr,
	})
	if err != nil {
		return fmt.Errorf("handling %q: %w", r.ID, err)
	}
	return nil
}

// Prune drops the request and answer bodies of operations that were settled at
// least olderThan ago, and returns how many it pruned. Each keeps its key, a hash
// of its request, its outcome, its resource's ID, a check's status and its history, so a
// repeat still sends nothing; a success then comes back with [Response.IDOnly] set.
//
// It leaves alone what is open, parked or held, or has yet to be reported by Recover.
// It reads all of the client's records, so run it daily rather than often.
func (o Operations) Prune(ctx context.Context, olderThan time.Duration) (int, error) {
	ledgers, err := o.ledgers()
	if err != nil {
		return 0, failed(err)
	}
	if olderThan < 0 {
		return 0, errors.New("payonce: Prune's olderThan is negative")
	}
	cutoff := time.Now().Add(-olderThan)

	var pruned atomic.Int64
	err = ledger.Sweep(ctx, ledger.Ranges(ledgers, op.LabelAny), op.MayBePrunable, func(ctx context.Context, entry ledger.Entry) error {
		r, err := entry.Open(ctx)
		if err != nil || !r.Prunable(cutoff) {
			return err
		}
		won, err := entry.Ledger.Amend(ctx, ledger.Snapshot{Record: r}, func(r op.Record, _ time.Time) op.Record { return r.Prune(cutoff) })
		if won {
			pruned.Add(1)
		}
		return err
	})
	return int(pruned.Load()), failed(err)
}
