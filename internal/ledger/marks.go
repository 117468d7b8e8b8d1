package ledger

import (
	"context"
	"errors"
	"iter"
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

// MergedMark reads a mark in both of a client's namespaces, as one.
func (l Ledger) MergedMark(ctx context.Context, kind op.MarkKind, name string) (op.Record, error) {
	mark, err := l.Mark(ctx, kind, name)
	if err != nil || l.OtherNamespace == "" {
		return mark.Record, err
	}
	l.Namespace = l.OtherNamespace
	other, err := l.Mark(ctx, kind, name)
	return mark.Record.Merged(other.Record), err
}

// readRestored sets whether, and when last, the store was restored. That concerns the
// whole store, so it counts in either of a client's namespaces.
func (l Ledger) readRestored(ctx context.Context, m *op.Marks) error {
	mark, err := l.MergedMark(ctx, op.StoreMark, op.RestoredMark)
	if err == nil {
		m.Restored, m.RestoredAt = mark.Held, mark.RestoredAt()
	}
	return err
}

// readNextCheck sets whether the check that would end a clearance has been begun.
func (l Ledger) readNextCheck(ctx context.Context, c op.Clearance, m *op.Marks) error {
	if !c.Given() {
		return nil
	}
	_, _, err := l.get(ctx, l.CheckID(c.NextCheck))
	if err == nil {
		m.CheckBegun = c.NextCheck
	} else if !errors.Is(err, ErrNoRecord) {
		return err
	}
	return nil
}

// readClearance sets all that can make a clearance lapse.
func (l Ledger) readClearance(ctx context.Context, c op.Clearance, m *op.Marks) error {
	if !c.Given() {
		return nil
	}
	if err := l.readRestored(ctx, m); err != nil {
		return err
	}
	return l.readNextCheck(ctx, c, m)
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
		err = l.readDoubt(ctx, r, &m)
	}
	if err == nil {
		err = l.readClearance(ctx, r.Clearance, &m)
	}
	return m, err
}

// readDoubt is readRestored for a record that was read earlier. A restore that has ended
// may have done so since, with the record put right, so it still counts unless the record
// is found unchanged between two reads of the mark.
func (l Ledger) readDoubt(ctx context.Context, r op.Record, m *op.Marks) error {
	if err := l.readRestored(ctx, m); err != nil || m.Restored || m.RestoredAt.IsZero() {
		return err
	}
	again, err := l.Load(ctx, r.ID)
	if err != nil {
		return err
	}
	ended := m.RestoredAt
	err = l.readRestored(ctx, m)
	m.Restored = m.Restored || !m.RestoredAt.Equal(ended) || !sameData(again.Record, r)
	return err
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

// MarkCache is Marks for a long listing: it reads a namespace's marks once for all the
// records that are undecided.
type MarkCache map[string]*namespaceMarks

type namespaceMarks struct {
	op.Marks
	held map[string]bool
}

// For returns the marks that bear on a record of the ledger.
func (c MarkCache) For(ctx context.Context, l Ledger, r op.Record) (op.Marks, error) {
	if !r.Undecided() {
		return l.Marks(ctx, r) // a freed key is called not executed, which takes a fresh read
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
	err := l.readNextCheck(ctx, r.Clearance, &m)
	return m, err
}

// Register stores the mark that says that the namespace is in use.
func (l Ledger) Register(ctx context.Context) error {
	mark := op.NewMark(l.MarkID(op.StoreMark, op.RegisteredMark), op.RegisteredMark)
	mark.Version, mark.Updated = 1, time.Now().UTC()
	_, err := l.Save(ctx, mark) // if it lost, the mark is there
	return err
}
