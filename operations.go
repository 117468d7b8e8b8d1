package payonce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Operations works on the records in the KeyStore that belong to the client's
// accounts. Without a KeyStore, every method returns an error.
type Operations struct{ client *Client }

// Operation is a stored operation, as it stood when it was read.
type Operation struct {
	// RecordID names it to Get, Resume and Resolve.
	RecordID string
	Key      string
	// Request is what is sent. Its Body is nil once pruned.
	Request Request
	// State is empty for a listed record that cannot be read; Err then says why.
	State State

	// ResourceID is the provider's ID for what a success made, if it has one.
	ResourceID string
	// Response is set for a success, and otherwise Err is, with the class that
	// the record proves and the provider's last answer.
	Response *Response
	Err      error

	// FirstSend is the earliest that it can have been sent, and Updated is when a
	// call or Resolve last changed it.
	FirstSend, Updated time.Time
}

// Get reads one operation by the RecordID of a result, an error or a listing. If
// there is none, the error matches [ErrNoRecord].
func (o Operations) Get(ctx context.Context, recordID string) (*Operation, error) {
	l, r, err := o.load(ctx, recordID)
	if err != nil {
		return nil, fmt.Errorf("payonce: %w", err)
	}
	op := l.operation(r)
	return &op, nil
}

// Find reads the operations under a key: at most one on Aeses, then one for each
// Leeri endpoint that it was used on. If there are none, it has not been sent to
// this client's accounts through this KeyStore.
func (o Operations) Find(ctx context.Context, key string) ([]Operation, error) {
	ledgers, err := o.ledgers()
	if err != nil {
		return nil, fmt.Errorf("payonce: %w", err)
	}
	var found []Operation
	for _, l := range ledgers {
		// No key has space around it, so that can only come from pasting it.
		records, err := l.find(ctx, strings.TrimSpace(key))
		if err != nil {
			return nil, fmt.Errorf("payonce: %w", err)
		}
		for _, r := range records {
			found = append(found, l.operation(r))
		}
	}
	return found, nil
}

func (l ledger) find(ctx context.Context, key string) (found []*record, _ error) {
	if !l.keyPerEndpoint {
		r, err := l.load(ctx, l.keyID(key))
		if errors.Is(err, ErrNoRecord) {
			return nil, nil
		}
		return []*record{r}, err
	}
	for stored, err := range l.scan(ctx, l.keyID(key)+"/", labelNone) {
		if err != nil {
			return nil, err
		}
		r, err := l.listed(ctx, stored)
		if err != nil {
			return nil, err
		}
		found = append(found, r)
	}
	return found, nil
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
	// short, even empty, may still have a Next.
	Next string
}

// List reads a page of operations. A record that cannot be read is listed with
// its error, and does not hide the others.
func (o Operations) List(ctx context.Context, params ListParams) (*OperationPage, error) {
	switch {
	case params.Limit < 0 || params.Limit > 1000:
		return nil, errors.New("payonce: ListParams.Limit must be from 0 to 1,000")
	case params.State != "" && !slices.Contains(allStates, params.State):
		return nil, fmt.Errorf("payonce: ListParams.State %.40q is none of %q", params.State, allStates)
	}
	limit := cmp.Or(params.Limit, 100)
	candidates, err := o.candidates(ctx, labelsOf(params.State), params.After, limit)
	if err != nil {
		return nil, fmt.Errorf("payonce: %w", err)
	}

	page := &OperationPage{Operations: make([]Operation, 0, min(len(candidates), limit))}
	size := 0
	for i, c := range candidates {
		// A page ends early rather than hold many large bodies.
		if i == limit || size > maxBodySize {
			page.Next = candidates[i-1].ID
			break
		}
		r, err := c.ledger.listed(ctx, c.Record)
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("payonce: %w", ctx.Err())
		case err != nil:
			page.Operations = append(page.Operations, Operation{RecordID: c.ID, Err: err})
		case params.State == "" || r.State == params.State:
			page.Operations = append(page.Operations, c.ledger.operation(r))
			size += len(r.body) + len(r.answer)
		}
	}
	return page, nil
}

// candidate is a listed record and the account that it belongs to.
type candidate struct {
	Record
	ledger ledger
}

// candidates merges the records of every account and label, in order of ID. The
// first limit+1 of them have no gaps.
func (o Operations) candidates(ctx context.Context, labels []string, after string, limit int) ([]candidate, error) {
	ledgers, err := o.ledgers()
	if err != nil {
		return nil, err
	}
	var all []candidate
	for _, l := range ledgers {
		for _, label := range labels {
			records, err := l.page(ctx, Query{Label: label, After: max(after, l.idPrefix), Before: idLimit(l.idPrefix), Limit: limit + 1})
			if err != nil {
				return nil, err
			}
			for _, stored := range records {
				all = append(all, candidate{stored, l})
			}
		}
	}
	// A record that changed its label meanwhile came twice: keep the newer.
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(strings.Compare(a.ID, b.ID), cmp.Compare(b.Version, a.Version))
	})
	return slices.CompactFunc(all, func(a, b candidate) bool { return a.ID == b.ID }), nil
}

// Resume sends one open operation until it is decided, or returns its stored
// outcome. Its errors are those of a call; [Response.Decode] gives the result.
//
// It does not send an operation whose key was generated, since the merchant may
// have issued it again, and returns [ErrNeedsReview]. To send one on purpose,
// pass its Request to [Client.Do] with its key.
func (o Operations) Resume(ctx context.Context, recordID string, opts ...CallOption) (*Response, error) {
	l, r, err := o.load(ctx, recordID)
	if err != nil {
		kind := unreachable(err)
		if l.account == nil || errors.Is(err, ErrNoRecord) {
			kind = ErrInvalidRequest
		}
		return nil, &Error{RecordID: recordID, method: "Resume", errs: []error{kind, err}}
	}
	_, resp, err := o.resume(ctx, l, r, byResume, opts)
	return resp, err
}

func (o Operations) resume(ctx context.Context, l ledger, r *record, by origin, opts []CallOption) (*call, *Response, error) {
	resp := new(Response)
	c := &call{client: o.client, into: resp, origin: by}
	c.record = r
	req := r.request(l.name)
	// The stored key comes last, so that no option can replace it.
	if err := c.run(ctx, draft{req: req, endpoint: endpointOf(req)}, append(slices.Clip(opts), WithKey(r.Key))); err != nil {
		return c, nil, err
	}
	return c, resp, nil
}

func (l ledger) operation(r *record) Operation {
	op := Operation{
		RecordID:   r.id,
		Key:        r.Key,
		Request:    r.request(l.name),
		State:      r.State,
		ResourceID: r.ResourceID,
		FirstSend:  r.FirstSend,
		Updated:    r.Updated,
	}
	if out := r.outcome(time.Now()); out.kind != nil {
		op.Err = out.error(op.Request, r.Key, r.id, nil)
	} else {
		op.Response = r.response()
	}
	return op
}

func (o Operations) ledgers() ([]ledger, error) {
	if o.client.store == nil {
		return nil, errors.New("Operations needs Config.KeyStore")
	}
	ledgers := make([]ledger, len(o.client.accounts))
	for i, a := range o.client.accounts {
		ledgers[i] = ledger{o.client.store, a}
	}
	return ledgers, nil
}

// load reads a record by an ID from the caller. The ledger is zero if the ID is
// not one of the client's.
func (o Operations) load(ctx context.Context, recordID string) (ledger, *record, error) {
	ledgers, err := o.ledgers()
	if err != nil {
		return ledger{}, nil, err
	}
	recordID = trim(recordID)
	for _, l := range ledgers {
		if strings.HasPrefix(recordID, l.idPrefix) && checkPrintable(recordID) == nil {
			r, err := l.load(ctx, recordID)
			return l, r, err
		}
	}
	return ledger{}, nil, fmt.Errorf("%w: %.255q is not a RecordID in this client's Namespace; to look up a key, use Operations.Find", ErrNoRecord, recordID)
}
