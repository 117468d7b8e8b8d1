package payonce

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/ledger"
	"github.com/payonce/payonce/internal/op"
)

// Operations works on the records in the KeyStore that belong to the client's
// accounts. Only Resume and Recover need an API key. Without a KeyStore, every
// method returns an error.
type Operations struct{ client *Client }

// ErrNoRecord means that the KeyStore has no such record.
var ErrNoRecord = ledger.ErrNoRecord

// Get reads one operation by the RecordID of a result, an error or a listing. If
// there is none, the error matches [ErrNoRecord].
func (o Operations) Get(ctx context.Context, recordID string) (*Operation, error) {
	l, s, err := o.load(ctx, recordID)
	if err != nil {
		return nil, failed(err)
	}
	return readOperation(ctx, l, s.Record)
}

// Lookup reads the operation of one kind under a key, for the kinds whose path has no
// ID. On Aeses a key covers every kind, so the operation may be of another.
//
// Like a call, it waits out a short failure of the store. If there is no record, the
// error matches [ErrNoRecord], and any other has the class that a call would get.
func (o Operations) Lookup(ctx context.Context, kind Kind, key string) (*Operation, error) {
	fail := func(class, cause error) error { return newError(op.Request{Method: "Lookup"}, key, "", class, cause) }
	i := slices.IndexFunc(op.Endpoints, func(e *op.Endpoint) bool { return Kind(e.Kind) == kind && !e.HasID() })
	if i < 0 {
		return nil, fail(ErrInvalidRequest, fmt.Errorf("it cannot take the Kind %.40q: use Find", kind))
	}
	e := op.Endpoints[i]
	a, err := o.client.account(Provider(e.Provider.Name))
	if _, noStore := o.ledgers(); noStore != nil || err != nil {
		return nil, fail(ErrInvalidRequest, cmp.Or(noStore, err))
	}
	l := a.ledger
	if keys, err := a.credentials(ctx); err == nil {
		l = keys.view(l)
	} else if !errors.Is(err, errNoAPIKey) {
		return nil, fail(classOfUnsent(err), err)
	}

	l.Patient = true
	s, err := l.Load(ctx, l.RecordID(key, op.Request{Method: e.Method, Path: e.Pattern}))
	switch {
	case errors.Is(err, ErrNoRecord):
		return nil, err
	case err != nil:
		return nil, fail(classOfUnreadable(err), err)
	case s.Record.ScreensOrder() && !s.Record.LiveOrder:
		if l.Orders, err = o.client.payoutEnvironment(ctx); err != nil {
			return nil, fail(classOfUnsent(err), err)
		} else if !l.Sees(s.Record) {
			return nil, fail(ErrInvalidRequest, ledger.ErrOtherEnvironment)
		}
	}
	return readOperation(ctx, l, s.Record)
}

// Find reads the operations under a key: at most one on Aeses, then one for each
// Leeri endpoint that it was used on. If there are none, it has not been sent to
// this client's accounts through this KeyStore.
func (o Operations) Find(ctx context.Context, key string) (found []Operation, _ error) {
	ledgers, err := o.ledgers()
	if err != nil {
		return nil, failed(err)
	}
	// What is around a key most likely came from pasting it, but need not have.
	for _, key := range slices.Compact([]string{strings.TrimSpace(key), body.Trim(key)}) {
		for _, l := range ledgers {
			records, err := l.Find(ctx, key)
			if err != nil {
				return nil, failed(err)
			}
			for _, r := range records {
				operation, err := readOperation(ctx, l, r)
				if err != nil {
					return nil, err
				}
				found = append(found, *operation)
			}
		}
	}
	return found, nil
}

func readOperation(ctx context.Context, l ledger.Ledger, r op.Record) (*Operation, error) {
	r = l.Notice(ctx, r)
	marks, err := l.Marks(ctx, r)
	if err != nil {
		return nil, failed(err)
	}
	operation := newOperation(r, marks)
	return &operation, nil
}

// Filter selects operations. Each field that is set narrows the selection.
type Filter struct {
	State State
	Kind  Kind
	// OlderThan is the least time since the first send.
	OlderThan  time.Duration
	ResourceID string
	// Held selects those that [Operations.Hold] or [Operations.Restored] has stopped.
	Held bool
	// Unsettled selects those that are open, parked, held or unreported.
	Unsettled bool
	// After is a RecordID to start after.
	After string

	// Progress, if set, is told now and then how many records have been read.
	Progress func(scanned int)
}

// All yields the operations that match, in order of RecordID and in bounded memory. A
// record that cannot be read is yielded with no State and with its Err, and does not
// hide the others. Any other error ends the sequence.
//
// With Held, Unsettled or a State other than StateSucceeded, its cost follows the
// records selected. Otherwise it reads every record.
func (o Operations) All(ctx context.Context, f Filter) iter.Seq2[Operation, error] {
	return func(yield func(Operation, error) bool) {
		marks := ledger.MarkCache{}
		err := o.scan(ctx, f, func(entry ledger.Entry, r op.Record, unreadable error) (bool, error) {
			if unreadable != nil {
				return yield(Operation{RecordID: entry.ID, Err: unreadable}, nil), nil
			}
			m, err := marks.For(ctx, *entry.Ledger, r)
			return err == nil && yield(newOperation(r, m), nil), err
		})
		if err != nil {
			yield(Operation{}, failed(err))
		}
	}
}

// scan visits the records that match or cannot be read, for as long as visit asks for more.
func (o Operations) scan(ctx context.Context, f Filter, visit func(_ ledger.Entry, _ op.Record, unreadable error) (more bool, _ error)) error {
	ledgers, err := o.ledgers()
	if err = cmp.Or(err, f.check()); err != nil {
		return err
	}
	labels := op.LabelsOf(op.State(f.State))
	if f.Held || f.Unsettled {
		labels = op.UnsettledLabels
	}
	f.ResourceID = body.Trim(f.ResourceID)
	var mention []byte // what a record must hold to be worth decoding
	if body.IsVerbatim(f.ResourceID) {
		mention = []byte(f.ResourceID)
	}

	scanned, now := 0, time.Now()
	for entry, err := range ledger.Scan(ctx, f.After, ledger.Ranges(ledgers, labels...)...) {
		if err != nil {
			return err
		}
		if scanned++; scanned%1000 == 0 && f.Progress != nil {
			f.Progress(scanned)
		}
		if !bytes.Contains(entry.Data, mention) && op.Intact(entry.Data) {
			continue
		}
		r, unreadable := entry.Open(ctx)
		if unreadable == nil {
			r = entry.Ledger.Notice(ctx, r)
		}
		if unreadable != nil || f.matches(r, now) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if more, err := visit(entry, r, unreadable); !more {
				return err
			}
		}
	}
	return nil
}

func (f Filter) check() error {
	switch {
	case f.State != "" && !slices.Contains(op.States, op.State(f.State)):
		return fmt.Errorf("the State %.40q is none of %q", f.State, op.States)
	case f.Kind != "" && !slices.Contains(Kinds(), f.Kind):
		return fmt.Errorf("the Kind %.40q is none of %q", f.Kind, Kinds())
	case f.OlderThan < 0:
		return errors.New("Filter.OlderThan is negative")
	}
	return nil
}

func (f Filter) matches(r op.Record, now time.Time) bool {
	return (f.State == "" || f.State == State(r.State)) &&
		(f.Kind == "" || f.Kind == Kind(r.Endpoint().Kind)) &&
		(f.OlderThan == 0 || now.Sub(r.FirstSend) >= f.OlderThan) &&
		(f.ResourceID == "" || f.ResourceID == r.ResourceID) &&
		(!f.Held || r.Held) &&
		(!f.Unsettled || r.Undecided() || r.Held || r.Unreported)
}

// ListParams selects a page of operations.
type ListParams struct {
	// State, unless empty, is the state that they must be in.
	State State
	// After is the Next of the page before, or empty for the first page.
	After string
	// Limit is the most to return, up to 1,000. Default: 100.
	Limit int
}

// OperationPage is a page of operations in order of RecordID.
type OperationPage struct {
	Operations []Operation
	// Next is the After of the next page, or empty after the last. A page that is
	// short may still have a Next.
	Next string
}

// List reads a page of what [Operations.All] yields.
func (o Operations) List(ctx context.Context, params ListParams) (*OperationPage, error) {
	if params.Limit < 0 || params.Limit > 1000 {
		return nil, errors.New("payonce: ListParams.Limit must be from 0 to 1,000")
	}
	page, size := &OperationPage{Operations: []Operation{}}, 0
	for operation, err := range o.All(ctx, Filter{State: params.State, After: params.After}) {
		if err != nil {
			return nil, err
		}
		// A page ends early rather than hold many large bodies.
		if n := len(page.Operations); n == cmp.Or(params.Limit, 100) || size > body.MaxSize {
			page.Next = page.Operations[n-1].RecordID
			break
		}
		page.Operations = append(page.Operations, operation)
		if size += len(operation.Request.Body); operation.Response != nil {
			size += len(operation.Response.Raw)
		}
	}
	return page, nil
}

// Stats sums up what is not finished with. An operation can be in several backlogs.
type Stats struct {
	Open, Held, Parked, Unreported Backlog
	// HeldGroups counts from each group's latest hold.
	HeldGroups Backlog
	// Unreadable counts those that are corrupt, or from a newer release.
	Unreadable int
	// Restored is true while [Operations.Restored] is in force.
	Restored bool
}

// Backlog is a set of operations.
type Backlog struct {
	Count int
	// Oldest is the longest time since a first send.
	Oldest time.Duration
}

func (b *Backlog) addIf(member bool, since time.Time) {
	if member {
		b.Count, b.Oldest = b.Count+1, max(b.Oldest, time.Since(since))
	}
}

// Stats counts what is open, held, parked or unreported. Its cost follows those
// records, not the table.
func (o Operations) Stats(ctx context.Context) (*Stats, error) {
	var stats Stats
	err := o.scan(ctx, Filter{Unsettled: true}, func(_ ledger.Entry, r op.Record, unreadable error) (bool, error) {
		if unreadable != nil {
			stats.Unreadable++
			return true, nil
		}
		stats.Open.addIf(r.State == op.StateOpen, r.FirstSend)
		stats.Held.addIf(r.Held, r.FirstSend)
		stats.Parked.addIf(r.State == op.StateParked, r.FirstSend)
		stats.Unreported.addIf(r.Unreported && r.State != op.StateOpen, r.FirstSend)
		return true, nil
	})
	if err != nil {
		return nil, failed(err)
	}
	for group, err := range o.HeldGroups(ctx) {
		if err != nil {
			return nil, err
		}
		for _, latest := range slices.Backward(group.Decisions) {
			stats.HeldGroups.addIf(true, latest.Time)
			break
		}
	}
	restored, err := o.RestoredStatus(ctx)
	if err != nil {
		return nil, err
	}
	stats.Restored = restored.InForce
	return &stats, nil
}

func (o Operations) ledgers() ([]ledger.Ledger, error) {
	if !o.client.durable {
		return nil, errors.New("Operations needs Config.KeyStore")
	}
	ledgers := make([]ledger.Ledger, len(o.client.accounts))
	for i, a := range o.client.accounts {
		ledgers[i] = a.ledger
	}
	return ledgers, nil
}

// load reads a record by an ID from the caller.
func (o Operations) load(ctx context.Context, recordID string) (ledger.Ledger, ledger.Snapshot, error) {
	ledgers, err := o.ledgers()
	recordID = body.Trim(recordID)
	for _, l := range ledgers {
		if strings.HasPrefix(recordID, l.Prefix) && body.CheckPrintable(recordID) == nil {
			s, err := l.Load(ctx, recordID)
			return l, s, err
		}
	}
	if err == nil {
		err = fmt.Errorf("%w: %.255q is not a RecordID in this client's Namespace; to look up a key, use Operations.Find", ErrNoRecord, recordID)
	}
	return ledger.Ledger{}, ledger.Snapshot{}, err
}

// failed marks an error as the SDK's. It gives nil for nil.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("payonce: %w", err)
}
