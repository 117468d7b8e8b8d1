package payonce

import (
	"context"

	"github.com/payonce/payonce/internal/ledger"
)

// KeyStore keeps operations in the merchant's own database, so that they
// survive a crash and can be shared between processes. It only stores: every
// decision is the SDK's.
//
// Methods are called from many goroutines and processes at once, and must
// return an error soon after their context ends. A write that reports true is
// durable, and every later read sees it, so do not read from a replica. A write
// that returns an error may have happened, or may yet. A store never deletes a
// record, and shares no Data slice with its callers once a method has returned.
//
// A call tries a failing method again for up to 10 seconds, unless its error has a
// method Permanent() bool that reports true.
//
// Package sqlstore implements KeyStore, and payoncetest.TestKeyStore checks an
// implementation.
type KeyStore interface {
	// Insert stores r unless a record has its ID, and reports whether it did.
	Insert(ctx context.Context, r Record) (bool, error)

	// Get returns the record with the given ID, and whether there is one.
	Get(ctx context.Context, id string) (Record, bool, error)

	// Swap atomically replaces the record with r's ID if its stored version is
	// r.Version-1, and reports whether it did.
	Swap(ctx context.Context, r Record) (bool, error)

	// List returns the first q.Limit records that match q, in byte order of ID.
	// To keep a page small it may leave Data nil in a large record, which the
	// SDK then fetches with Get.
	List(ctx context.Context, q Query) ([]Record, error)
}

// Record is an operation as a [KeyStore] sees it. Every field must come back
// exactly as it was stored.
type Record struct {
	// ID is 1 to 255 bytes of printable ASCII with no space, compared byte for
	// byte: case matters.
	ID string
	// Version is 1 on Insert and grows by one with each Swap.
	Version int64
	// Label is what List filters on: up to 32 lower-case letters and
	// underscores. Index it together with ID. Most records have an empty one,
	// and the index may leave those out.
	Label string
	// Data is opaque binary, never empty. It holds a request and an answer of
	// up to 16 MiB each.
	Data []byte
}

// Query selects records for [KeyStore.List].
type Query struct {
	// Label, unless empty, is the label that records must have.
	Label string
	// After and Before bound the IDs, both exclusively. Before is never empty.
	After, Before string
	// Limit is the most records to return, at least 1.
	Limit int
}

// ledgerStore is a KeyStore in package ledger's types.
type ledgerStore struct{ store KeyStore }

func (s ledgerStore) Insert(ctx context.Context, r ledger.Row) (bool, error) {
	return s.store.Insert(ctx, Record(r))
}

func (s ledgerStore) Get(ctx context.Context, id string) (ledger.Row, bool, error) {
	r, found, err := s.store.Get(ctx, id)
	return ledger.Row(r), found, err
}

func (s ledgerStore) Swap(ctx context.Context, r ledger.Row) (bool, error) {
	return s.store.Swap(ctx, Record(r))
}

func (s ledgerStore) List(ctx context.Context, q ledger.Query) ([]ledger.Row, error) {
	records, err := s.store.List(ctx, Query(q))
	rows := make([]ledger.Row, len(records))
	for i, r := range records {
		rows[i] = ledger.Row(r)
	}
	return rows, err
}
