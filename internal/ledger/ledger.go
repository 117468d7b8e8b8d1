// Package ledger applies the rules of package op to a store: compare-and-swap,
// scans and sweeps.
package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/payonce/payonce/internal/op"
	"github.com/payonce/payonce/internal/send"
)

// Store is a KeyStore, whose contract is in the root package.
type Store interface {
	Insert(ctx context.Context, r Row) (bool, error)
	Get(ctx context.Context, id string) (Row, bool, error)
	Swap(ctx context.Context, r Row) (bool, error)
	List(ctx context.Context, q Query) ([]Row, error)
}

// Row is a record as a store sees it.
type Row struct {
	ID      string
	Version int64
	Label   string
	Data    []byte
}

// Query selects rows.
type Query struct {
	Label         string
	After, Before string
	Limit         int
}

// Errors of reading a record.
var (
	ErrNoRecord         = errors.New("no such record")
	ErrOtherEnvironment = errors.New("live and test API keys must not share a Namespace, and this record is of the other kind")
	errSlowReads        = errors.New("reading it keeps taking over ten seconds")
)

// Environment is the kind of API key that a ledger is read with.
type Environment int

// The environments. With no key at hand, the records of both can be read.
const (
	AnyEnvironment Environment = iota
	Sandbox
	Live
)

// EnvironmentOf returns Live or Sandbox.
func EnvironmentOf(live bool) Environment {
	if live {
		return Live
	}
	return Sandbox
}

// Patience is how long a call keeps trying a store that fails.
const Patience = 10 * time.Second

// Ledger is one account's view of the store.
type Ledger struct {
	op.Scope
	// OtherNamespace is that of the client's other account, if it differs.
	OtherNamespace string
	Store          Store
	// Environment is that of the account's own API key, and Orders is that of the
	// payouts which its checks may clear.
	Environment, Orders Environment
	// Clean makes a store's error safe to wrap.
	Clean func(error) error
	// Patient makes a store call that fails be tried again, for Patience.
	Patient bool
}

// Snapshot is a record as it stood at some time after At.
type Snapshot struct {
	Record op.Record
	At     time.Time
}

// freshFor is how long a read may be acted on, so that no request starts more than a
// second after a hold.
const freshFor = 950 * time.Millisecond

func (s *Snapshot) fresh(now time.Time) bool { return !send.Reached(now, s.At.Add(freshFor)) }

// Absent stands for a record that is thought not to exist. Most keys are new, so
// an Update from it tries an insert before any read.
func (l Ledger) Absent(id string) Snapshot {
	return Snapshot{Record: op.Record{ID: id, Provider: l.Provider}}
}

// Load reads a record.
func (l Ledger) Load(ctx context.Context, id string) (Snapshot, error) {
	row, at, err := l.get(ctx, id)
	if err != nil {
		return Snapshot{}, err
	}
	r, err := l.open(id, row)
	return Snapshot{r, at}, err
}

// Notice stores that a record's first send lies in the future, if so: once the clock
// has caught up, nothing else would show it. A reader that cannot write still reads.
func (l Ledger) Notice(ctx context.Context, r op.Record) op.Record {
	if r.Notice(time.Now()).Version == r.Version {
		return r
	}
	s, _, _ := Update(ctx, l, Snapshot{Record: r}, func(r op.Record, now time.Time) (op.Record, struct{}) {
		return r.Notice(now), struct{}{}
	})
	return s.Record
}

// LoadOr is Load, except that a missing record gives absent.
func (l Ledger) LoadOr(ctx context.Context, absent Snapshot) (Snapshot, error) {
	s, err := l.Load(ctx, absent.Record.ID)
	if errors.Is(err, ErrNoRecord) {
		return absent, nil
	}
	return s, err
}

func (l Ledger) get(ctx context.Context, id string) (row Row, at time.Time, _ error) {
	var found bool
	err := l.try(ctx, func() (err error) {
		at = time.Now()
		row, found, err = l.Store.Get(ctx, id)
		return err
	})
	if err == nil && !found {
		return row, at, missingError(id)
	}
	return row, at, l.wrap("reading", id, err)
}

// missingError is cheap to make, since a mark is usually missing.
type missingError string

func (id missingError) Error() string {
	return fmt.Sprintf("KeyStore: reading %q: %v", string(id), ErrNoRecord)
}
func (missingError) Unwrap() error { return ErrNoRecord }

// open decodes a record, if it is this environment's to see.
func (l Ledger) open(id string, row Row) (op.Record, error) {
	r, err := l.Decode(id, row.Version, row.Data)
	if err == nil && !l.Sees(r) {
		err = ErrOtherEnvironment
	}
	return r, l.wrap("reading", id, err)
}

// Sees reports whether a record belongs to the ledger's environment.
func (l Ledger) Sees(r op.Record) bool {
	if r.ScreensOrder() && l.Orders != AnyEnvironment && l.Orders != EnvironmentOf(r.LiveOrder) {
		return false
	}
	return l.Environment == AnyEnvironment || r.VisibleTo(l.Environment == Live)
}

// Save writes a record's next version, once, and reports whether it won.
func (l Ledger) Save(ctx context.Context, r op.Record) (won bool, _ error) {
	data, err := r.Encode()
	row := Row{ID: r.ID, Version: r.Version, Label: r.Label(), Data: data}
	switch {
	case err != nil:
	case r.Version == 1:
		won, err = l.Store.Insert(ctx, row)
	default:
		won, err = l.Store.Swap(ctx, row)
	}
	return won && err == nil, l.wrap("writing", r.ID, err)
}

// Update applies a change and saves it, starting again from the stored record
// whenever a rival wrote first. It returns once a write has won, or the change has
// nothing to write. After an error, the outcome is of a write that may have committed.
//
// It reads again after a failure, and before it would write on an old read: a store that
// has lost commits since may have given the same version to another write. After a slow read
// it allows twice as long, up to Patience, so that a slow store still records a hold.
func Update[T any](ctx context.Context, l Ledger, from Snapshot, change func(op.Record, time.Time) (op.Record, T)) (s Snapshot, outcome T, _ error) {
	s, once := from, l
	once.Patient = false
	reread := from.Record.Version > 0 && !from.fresh(time.Now())
	oldest := freshFor // how old a read may be written on
	var inDoubt []byte // the data of a write that failed, and may have committed
	var ofDoubt T      // its outcome

	err := l.try(ctx, func() error {
		for losses := 0; ; losses++ {
			if reread {
				stored, err := once.Load(ctx, from.Record.ID)
				if errors.Is(err, ErrNoRecord) && from.Record.Version == 0 {
					stored, err = from, nil
				}
				if err != nil {
					return err
				}
				if s = stored; inDoubt != nil && bytes.Equal(inDoubt, encoded(s.Record)) {
					outcome = ofDoubt
					return nil
				}
			}

			var next op.Record
			now := time.Now()
			if next, outcome = change(s.Record, now); next.Version == s.Record.Version {
				return nil
			}
			if s.Record.Version > 0 && send.Reached(time.Now(), s.At.Add(oldest)) {
				if reread = true; oldest == Patience {
					return l.wrap("writing", next.ID, errSlowReads)
				}
				oldest = min(2*max(time.Since(s.At), oldest), Patience)
				continue
			}
			won, err := l.Save(ctx, next)
			reread, inDoubt = true, nil
			switch {
			case won:
				s = Snapshot{next, now}
				return nil
			case err != nil:
				inDoubt, ofDoubt = encoded(next), outcome
				return err
			case losses > 1:
				if err := send.Sleep(ctx, rand.N(time.Duration(min(losses, 50))*time.Millisecond)); err != nil {
					return l.wrap("writing", next.ID, err)
				}
			}
		}
	})
	return s, outcome, err
}

// Amend applies a change only if the record is still as it was read, and reports
// whether it wrote.
func (l Ledger) Amend(ctx context.Context, read Snapshot, change func(op.Record, time.Time) op.Record) (bool, error) {
	_, changed, err := Update(ctx, l, read, func(r op.Record, now time.Time) (op.Record, bool) {
		if !sameData(r, read.Record) {
			return r, false
		}
		next := change(r, now)
		return next, next.Version != r.Version
	})
	return changed && err == nil, err
}

// sameData compares contents, since a restored store may give a version out twice.
func sameData(a, b op.Record) bool { return bytes.Equal(encoded(a), encoded(b)) }

func encoded(r op.Record) []byte {
	data, _ := r.Encode() // a record that was read or saved encodes
	return data
}

// try makes a store call, and on a patient ledger repeats it while it fails.
func (l Ledger) try(ctx context.Context, call func() error) error {
	err := call()
	if err == nil || !l.Patient {
		return err
	}
	giveUp := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; !isPermanent(err); pause = min(2*pause, 500*time.Millisecond) {
		wait := pause/2 + rand.N(pause)
		if time.Until(giveUp) < wait || send.Sleep(ctx, wait) != nil {
			break
		}
		again := call()
		if again == nil {
			return nil
		}
		if ctx.Err() == nil { // otherwise the earlier error says more
			err = again
		}
	}
	return err
}

func isPermanent(err error) bool {
	var marked interface{ Permanent() bool }
	return errors.As(err, &marked) && marked.Permanent() ||
		errors.Is(err, ErrNoRecord) || errors.Is(err, ErrOtherEnvironment) || errors.Is(err, op.ErrCorrupt) || errors.Is(err, op.ErrNewer)
}

func (l Ledger) wrap(doing, id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("KeyStore: %s %q: %w", doing, id, l.Clean(err))
}
