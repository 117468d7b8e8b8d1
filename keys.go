package payonce

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// NewKey returns a random operation key, a UUID v4. Save it with the order
// before the call, and pass it with [WithKey] to every call for that order.
func NewKey() string {
	// The reader is named so that a uuid.SetRand elsewhere cannot make keys repeat.
	return uuid.Must(uuid.NewRandomFromReader(rand.Reader)).String()
}

// Trim drops the white space and invisible characters that pasting leaves around a value,
// as the SDK does for params. Use it on a key that a person typed.
func Trim(s string) string { return body.Trim(s) }

// CallOption adjusts one call.
type CallOption func(*callOptions)

type callOptions struct {
	key    string
	hasKey bool
	retry  RetryPolicy
	sendBy time.Time
	group  Group
	note   Note

	clearance    op.Clearance
	hasClearance bool
}

func applyOptions(opts []CallOption) (o callOptions) {
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o
}

func (o callOptions) check(e *op.Endpoint, durable bool) error {
	if o.hasKey {
		if err := e.Provider.CheckKey(op.SentKey(o.key, o.clearance.AfterRestore(e))); err != nil {
			return fmt.Errorf("the key (WithKey) %w", err)
		}
	}
	if year := o.sendBy.UTC().Year(); year < 0 || year > 9999 {
		return errors.New("the time (WithSendBy) is out of range")
	}
	if o.note != (Note{}) {
		if err := o.note.trimmed().Check(); err != nil {
			return err
		}
	}
	switch {
	case o.hasClearance && (o.group == Group{} || op.Leeri.CheckKey(o.clearance.NextCheck) != nil):
		return errors.New("WithClearance needs WithGroup, and a valid Leeri key for the next check")
	case o.group == (Group{}):
		return nil
	case !durable:
		return errors.New("WithGroup needs Config.KeyStore")
	}
	return o.group.check()
}

// WithKey names the operation. Calls with the same key and params take effect
// at most once between them. Use an identifier saved with the order, or a
// saved [NewKey]. Without this option a random key protects the one call only.
//
// A key has 1 to 255 characters. For Leeri they are printable ASCII with no
// space; Aeses takes any but control characters, and spaces or invisible
// characters at either end.
func WithKey(key string) CallOption {
	return func(o *callOptions) { o.key, o.hasKey = key, true }
}

// WithSendBy lets no request for the operation start from t on. With a KeyStore it
// binds later calls and Recover too: on an open record the earliest time wins, and a
// call that reuses a freed key sets its own. If it may have run by then, the
// operation needs review.
func WithSendBy(t time.Time) CallOption {
	return func(o *callOptions) { o.sendBy = t }
}

// Group ties together the operations of one order, such as its checks and its
// withdrawals, so that [Operations.HoldGroup] can stop them all. It is kept in each
// record and never sent. Package payout makes one for each order.
type Group struct {
	// Name is required. Like Terms, it is UTF-8 of at most 255 bytes.
	Name string
	// Terms is whatever must not change between repeats, such as a digest of the order.
	Terms string
}

func (g Group) check() error {
	const limit = 255
	if g.Name == "" || len(g.Name) > limit || len(g.Terms) > limit || !utf8.ValidString(g.Name) || !utf8.ValidString(g.Terms) {
		return errors.New("a Group needs a Name, and its Name and Terms must each be UTF-8 of at most 255 bytes")
	}
	if g.Name != body.Trim(g.Name) {
		return fmt.Errorf("the Group's Name %+q starts or ends with a space or an invisible character", g.Name)
	}
	return nil
}

// WithGroup puts the operation in a group. It needs a KeyStore, and one Namespace for both
// providers. A call whose group is not that of its key's record gets [ErrKeyConflict],
// even if the key was freed.
func WithGroup(g Group) CallOption {
	return func(o *callOptions) { o.group = g }
}

// WithClearance ties a group's operation to what was known when it was decided on: that no
// check had been begun under the key nextCheck, and that the store's latest restore was at
// restoredAt, or zero for none. Once either changes, no call or Recover sends it until a call
// brings a new clearance. Package payout gives one to each check and withdrawal.
//
// Leeri gets a check's key with restoredAt added, so that it cannot replay a lost check.
func WithClearance(nextCheck string, restoredAt time.Time) CallOption {
	return func(o *callOptions) {
		o.clearance, o.hasClearance = op.Clearance{NextCheck: nextCheck, RestoredAt: restoredAt.UTC()}, true
	}
}

// WithNote says that a person asked for the call. If the call may send, the note is
// kept in the record's history.
func WithNote(n Note) CallOption {
	return func(o *callOptions) { o.note = n }
}
