package ledger

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/payonce/payonce/internal/op"
)

// ForMarks returns the ledger through which marks are read and written. They belong
// to the namespace, whatever the API key.
func (l Ledger) ForMarks() Ledger {
	l.Environment = AnyEnvironment
	return l
}

// Mark reads a mark, which is off if it has no record.
func (l Ledger) Mark(ctx context.Context, kind op.MarkKind, name string) (Snapshot, error) {
	return l.ForMarks().LoadOr(ctx, Snapshot{Record: op.NewMark(l.MarkID(kind, name), name)})
}

// readHold sets whether the group is held.
func (l Ledger) readHold(ctx context.Context, group string, m *op.Marks) error {
	if group == "" {
		return nil
	}
	mark, err := l.Mark(ctx, op.GroupMark, group)
	if err == nil {
		m.GroupHeld = mark.Record.Held
	}
	return err
}

// readRestored sets whether, and when last, the store was restored. That concerns the
// whole store, so it counts in either of a client's namespaces.
func (l Ledger) readRestored(ctx context.Context, m *op.Marks) error {
	mark, err := l.Mark(ctx, op.StoreMark, op.RestoredMark)
	other := mark
	if err == nil && l.OtherNamespace != "" {
		l.Namespace = l.OtherNamespace
		other, err = l.Mark(ctx, op.StoreMark, op.RestoredMark)
	}
	if err == nil {
		m.Restored = mark.Record.Held || other.Record.Held
		m.RestoredAt = slices.MaxFunc([]time.Time{mark.Record.RestoredAt(), other.Record.RestoredAt()}, time.Time.Compare)
	}
	return err
}

// RestoredAt is the time of the latest restore, if there has been one.
func (l Ledger) RestoredAt(ctx context.Context) (time.Time, error) {
	var m op.Marks
	err := l.readRestored(ctx, &m)
	return m.RestoredAt, err
}

// Marks reads those marks that can change what the record proves.
func (l Ledger) Marks(ctx context.Context, r op.Record) (m op.Marks, err error) {
	if r.Sendable() || r.Undecided() {
		err = l.readHold(ctx, r.Group.Name, &m)
	}
	if err == nil && r.State == op.StateNotExecuted {
		err = l.readRestored(ctx, &m)
	}
	return m, err
}

// HeldGroups yields the marks of the groups that are held.
func (l Ledger) HeldGroups(ctx context.Context) iter.Seq2[op.Record, error] {
	return func(yield func(op.Record, error) bool) {
		for entry, err := range Scan(ctx, "", Range{l.ForMarks(), l.MarkPrefix(op.GroupMark), op.LabelHeld}) {
			var mark op.Record
			if err == nil {
				mark, err = entry.Open(ctx)
			}
			if !yield(mark, err) || err != nil {
				return
			}
		}
	}
}

// MarkCache is Marks for a long listing: it reads a namespace's marks once.
type MarkCache map[string]*namespaceMarks

type namespaceMarks struct {
	op.Marks
	held map[string]bool
}

// For returns the marks that bear on a record of the ledger.
func (c MarkCache) For(ctx context.Context, l Ledger, r op.Record) (op.Marks, error) {
	if !r.Sendable() && !r.Undecided() {
		return op.Marks{}, nil
	}
	if c[l.Namespace] == nil {
		read := &namespaceMarks{held: map[string]bool{}}
		if err := l.readRestored(ctx, &read.Marks); err != nil {
			return op.Marks{}, err
		}
		for mark, err := range l.HeldGroups(ctx) {
			if err != nil {
				return op.Marks{}, err
			}
			read.held[mark.Key] = mark.Held
		}
		c[l.Namespace] = read
	}
	m := c[l.Namespace].Marks
	m.GroupHeld = c[l.Namespace].held[r.Group.Name]
	return m, nil
}

// Register stores the mark that says that the namespace is in use.
func (l Ledger) Register(ctx context.Context) error {
	mark := op.NewMark(l.MarkID(op.StoreMark, op.RegisteredMark), op.RegisteredMark)
	mark.Version, mark.Updated = 1, time.Now().UTC()
	_, err := l.Save(ctx, mark) // if it lost, the mark is there
	return err
}
