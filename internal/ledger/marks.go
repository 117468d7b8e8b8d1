package ledger

import (
	"context"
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

func (l Ledger) groupHeld(ctx context.Context, group string) (bool, error) {
	if group == "" {
		return false, nil
	}
	return l.inForce(ctx, op.GroupMark, group)
}

func (l Ledger) restored(ctx context.Context) (bool, error) {
	return l.inForce(ctx, op.StoreMark, op.RestoredMark)
}

// inForce reports whether a mark is on in any of the client's namespaces.
func (l Ledger) inForce(ctx context.Context, kind op.MarkKind, name string) (bool, error) {
	mark, err := l.Mark(ctx, kind, name)
	if err == nil && !mark.Record.Held && l.Other != nil {
		l.Scope = *l.Other
		mark, err = l.Mark(ctx, kind, name)
	}
	return mark.Record.Held, err
}

// Marks reads those marks that can change what the record proves.
func (l Ledger) Marks(ctx context.Context, r op.Record) (m op.Marks, err error) {
	if r.Sendable() || r.Undecided() {
		m.GroupHeld, err = l.groupHeld(ctx, r.Group.Name)
	}
	if err == nil && r.State == op.StateNotExecuted {
		m.Restored, err = l.restored(ctx)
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
	restored bool
	held     map[string]bool
}

// For returns the marks that bear on a record of the ledger.
func (c MarkCache) For(ctx context.Context, l Ledger, r op.Record) (op.Marks, error) {
	if !r.Sendable() && !r.Undecided() {
		return op.Marks{}, nil
	}
	marks := c[l.Namespace]
	if marks == nil {
		restored, err := l.restored(ctx)
		if err != nil {
			return op.Marks{}, err
		}
		marks = &namespaceMarks{restored: restored, held: map[string]bool{}}
		for mark, err := range l.HeldGroups(ctx) {
			if err != nil {
				return op.Marks{}, err
			}
			marks.held[mark.Key] = mark.Held
		}
		c[l.Namespace] = marks
	}
	return op.Marks{GroupHeld: marks.held[r.Group.Name], Restored: marks.restored}, nil
}

// Register stores the mark that says that the namespace is in use.
func (l Ledger) Register(ctx context.Context) error {
	mark := op.NewMark(l.MarkID(op.StoreMark, op.RegisteredMark), op.RegisteredMark)
	mark.Version, mark.Updated = 1, time.Now().UTC()
	_, err := l.Save(ctx, mark) // if it lost, the mark is there
	return err
}
