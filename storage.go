package payonce

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"
)

// ErrNoRecord means that the KeyStore has no record with the given ID.
var ErrNoRecord = errors.New("no such record")

var errOtherEnvironment = errors.New("live and test API keys must not share a Namespace, and this record is of the other kind")

// ledger is one account's view of the KeyStore.
type ledger struct {
	store KeyStore
	*account
}

// load reads a record.
func (l ledger) load(ctx context.Context, id string) (*record, error) {
	stored, found, err := l.store.Get(ctx, id)
	switch {
	case err != nil:
		return nil, l.storeError("reading", id, err)
	case !found:
		return nil, l.storeError("reading", id, ErrNoRecord)
	}
	return l.open(id, stored)
}

// open decodes a record, if it is this environment's to see.
func (l ledger) open(id string, stored Record) (*record, error) {
	r, err := l.decode(id, stored)
	if err == nil && r.Live != l.live {
		err = errOtherEnvironment
	}
	if err != nil {
		return nil, l.storeError("reading", id, err)
	}
	return r, nil
}

// listed decodes a record from a page, which may have come without its data.
func (l ledger) listed(ctx context.Context, stored Record) (*record, error) {
	if len(stored.Data) == 0 {
		return l.load(ctx, stored.ID)
	}
	return l.open(stored.ID, stored)
}

// save writes the record's next version, and reports whether it won. Unless it
// did, r is not what the store holds.
func (l ledger) save(ctx context.Context, r *record) (won bool, err error) {
	r.version++
	stored, err := r.encode()
	switch {
	case err != nil:
	case r.version == 1:
		won, err = l.store.Insert(ctx, stored)
	default:
		won, err = l.store.Swap(ctx, stored)
	}
	if err != nil {
		return false, l.storeError("writing", r.id, err)
	}
	return won, nil
}

// update applies change to r and saves it, starting again from the stored record
// whenever a rival wrote first. It returns the record once a write has won, or
// once change reports that there is nothing to write.
func (l ledger) update(ctx context.Context, r *record, change func(r *record, now time.Time) (write bool)) (*record, error) {
	for losses := 0; ; losses++ {
		now := time.Now()
		if !change(r, now) {
			return r, nil
		}
		r.Updated = now.UTC()
		won, err := l.save(ctx, r)
		if err != nil || won {
			return r, err
		}
		if losses > 1 {
			if err := sleep(ctx, rand.N(time.Duration(min(losses, 50))*time.Millisecond)); err != nil {
				return r, l.storeError("writing", r.id, err)
			}
		}
		stored, err := l.load(ctx, r.id)
		if err != nil {
			return r, err
		}
		r = stored
	}
}

// page lists records, making sure that a faulty store cannot keep a scan from
// advancing.
func (l ledger) page(ctx context.Context, q Query) ([]Record, error) {
	records, err := l.store.List(ctx, q)
	if err != nil {
		return nil, l.storeError("listing", l.idPrefix, err)
	}
	previous := q.After
	for _, stored := range records {
		if stored.ID <= previous || stored.ID >= q.Before {
			return nil, l.storeError("listing", l.idPrefix, errors.New("IDs came out of byte order or out of range"))
		}
		previous = stored.ID
	}
	return records, nil
}

// scan yields the records under an ID prefix that have the label, a page at a
// time. It ends with the first error.
func (l ledger) scan(ctx context.Context, prefix, label string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		q := Query{Label: label, After: prefix, Before: idLimit(prefix), Limit: 256}
		for {
			records, err := l.page(ctx, q)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, stored := range records {
				if !yield(stored, nil) {
					return
				}
				q.After = stored.ID
			}
			if len(records) < q.Limit {
				return
			}
		}
	}
}

func (l ledger) storeError(doing, id string, err error) error {
	return fmt.Errorf("KeyStore: %s %q: %w", doing, id, l.foreign(err))
}
