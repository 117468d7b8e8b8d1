package payoncetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/payonce/payonce"
)

// The labels of the check's records. The SDK uses none of them.
const (
	checkLabel      = "conformance"
	otherCheckLabel = "conformance_with_the_full_length"
)

// TestKeyStore checks that store keeps the contract of [payonce.KeyStore], and
// returns an error that describes each fault it finds:
//
//	if err := payoncetest.TestKeyStore(t.Context(), store); err != nil {
//		t.Fatal(err)
//	}
//
// It calls the store from 16 goroutines at once, and leaves about 200 records
// (4 MiB) under a random ID prefix, so it can be repeated on one database. Use
// a test database. It cannot tell whether a write would survive a power cut.
func TestKeyStore(ctx context.Context, store payonce.KeyStore) error {
	if store == nil {
		return errors.New("payoncetest: TestKeyStore needs a store, and got nil")
	}
	run := "payoncetest/" + rand.Text()
	var faults []error
	for i, check := range []struct {
		name string
		run  func(storeCheck, context.Context) error
	}{
		{"insert", storeCheck.insertOnce},
		{"swap", storeCheck.swapByVersion},
		{"distinct IDs", storeCheck.distinctIDs},
		{"exact data", storeCheck.exactData},
		{"aliasing", storeCheck.aliasing},
		{"list order", storeCheck.listOrder},
		{"list filters", storeCheck.listFilters},
		{"racing inserts", storeCheck.racingInserts},
		{"racing swaps", storeCheck.racingSwaps},
		{"ended context", storeCheck.endedContext},
	} {
		if err := ctx.Err(); err != nil {
			return errors.Join(append(faults, err)...)
		}
		c := storeCheck{store: store, prefix: fmt.Sprintf("%s/%02d/", run, i)}
		if err := check.run(c, ctx); err != nil {
			faults = append(faults, fmt.Errorf("payoncetest: KeyStore check %q: %w", check.name, err))
		}
	}
	return errors.Join(faults...)
}

// storeCheck is one check's view of the store: the IDs under its own prefix.
type storeCheck struct {
	store  payonce.KeyStore
	prefix string
}

// record returns a new record whose data tells it from any other.
func (c storeCheck) record(name string) payonce.Record {
	return payonce.Record{ID: c.prefix + name, Version: 1, Label: checkLabel, Data: []byte(rand.Text())}
}

// everything returns a query for all of the check's records.
func (c storeCheck) everything() payonce.Query {
	return payonce.Query{After: c.prefix, Before: c.prefix + "~~", Limit: 1000}
}

// successor returns r's next version, with another label and new data.
func successor(r payonce.Record) payonce.Record {
	label := checkLabel
	if r.Label == label {
		label = otherCheckLabel
	}
	return payonce.Record{ID: r.ID, Version: r.Version + 1, Label: label, Data: []byte(rand.Text())}
}

// storeWrite is Insert or Swap.
type storeWrite struct {
	name string
	call func(context.Context, payonce.Record) (bool, error)
}

func (c storeCheck) insert() storeWrite { return storeWrite{"Insert", c.store.Insert} }
func (c storeCheck) swap() storeWrite   { return storeWrite{"Swap", c.store.Swap} }

// expect writes a copy of r, and fails unless the store reports want.
func (w storeWrite) expect(ctx context.Context, r payonce.Record, want bool) error {
	given := cloneRecord(r)
	got, err := w.call(ctx, given)
	switch {
	case err != nil:
		return fmt.Errorf("%s of %q: %w", w.name, r.ID, err)
	case got != want:
		return fmt.Errorf("%s of %q at version %d reported %t, want %t", w.name, r.ID, r.Version, got, want)
	case !bytes.Equal(given.Data, r.Data):
		return fmt.Errorf("%s of %q changed the Data that it was given", w.name, r.ID)
	}
	return nil
}

// put makes a write that must succeed, and reads it back.
func (c storeCheck) put(ctx context.Context, w storeWrite, r payonce.Record) error {
	if err := w.expect(ctx, r, true); err != nil {
		return err
	}
	return c.expectStored(ctx, r)
}

func (c storeCheck) expectStored(ctx context.Context, want payonce.Record) error {
	got, found, err := c.store.Get(ctx, want.ID)
	if err == nil && !found {
		err = errors.New("found nothing")
	}
	if err == nil {
		err = compareRecords(got, want)
	}
	if err != nil {
		return fmt.Errorf("reading %q with Get: %w", want.ID, err)
	}
	return nil
}

func (c storeCheck) expectAbsent(ctx context.Context, id string) error {
	_, found, err := c.store.Get(ctx, id)
	if err == nil && found {
		err = errors.New("found a record that was never inserted")
	}
	if err != nil {
		return fmt.Errorf("reading %q with Get: %w", id, err)
	}
	return nil
}

func compareRecords(got, want payonce.Record) error {
	switch {
	case got.ID != want.ID:
		return fmt.Errorf("got ID %q, want %q", got.ID, want.ID)
	case got.Version != want.Version:
		return fmt.Errorf("got version %d, want %d", got.Version, want.Version)
	case got.Label != want.Label:
		return fmt.Errorf("got label %q, want %q", got.Label, want.Label)
	case len(got.Data) != len(want.Data):
		return fmt.Errorf("got %d bytes of Data, want %d", len(got.Data), len(want.Data))
	case !bytes.Equal(got.Data, want.Data):
		return errors.New("got other Data than was stored")
	}
	return nil
}
