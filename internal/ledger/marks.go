package ledger

import (
	"cmp"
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

// around returns the ledger with the namespaces that bear on a record, which knows them
// even if this client has only one.
func (l Ledger) around(r op.Record) Ledger {
	l.OtherNamespace = cmp.Or(r.OtherNamespace, l.OtherNamespace)
	return l
}

// namespaces returns a ledger of marks for each namespace whose marks count.
func (l Ledger) namespaces() []Ledger {
	own, other := l.ForMarks(), l.ForMarks()
	if other.Namespace = l.OtherNamespace; other.Namespace == "" {
		return []Ledger{own}
	}
	return []Ledger{own, other}
}

// readHold sets whether the group is held.
func (l Ledger) readHold(ctx context.Context, group string, m *op.Marks) error {
	if group == "" {
		return nil
	}
	held := false
	for _, ns := range l.namespaces() {
		mark, err := ns.Mark(ctx, op.GroupMark, group)
		if err != nil {
			return err
		}
		held = held || mark.Record.Held
	}
	m.GroupHeld = held
	return nil
}

// readRestored sets whether, and when last, the store was restored.
func (l Ledger) readRestored(ctx context.Context, m *op.Marks) error {
	inForce := false
	for _, ns := range l.namespaces() {
		mark, err := ns.Mark(ctx, op.StoreMark, op.RestoredMark)
		if err != nil {
			return err
		}
		if inForce = inForce || mark.Record.Held; mark.Record.RestoredAt().After(m.RestoredAt) {
			m.RestoredAt = mark.Record.RestoredAt()
		}
	}
	m.Restored = inForce
	return nil
}

// RestoredAt is the time of the latest restore that bears on the record, if any.
func (l Ledger) RestoredAt(ctx context.Context, r op.Record) (time.Time, error) {
	var m op.Marks
	err := l.around(r).readRestored(ctx, &m)
	return m.RestoredAt, err
}

// Marks reads those marks that can change what the record proves.
func (l Ledger) Marks(ctx context.Context, r op.Record) (m op.Marks, err error) {
	if l = l.around(r); r.Sendable() || r.Undecided() {
		err = l.readHold(ctx, r.Group.Name, &m)
	}
	if err == nil && r.State == op.StateNotExecuted {
		err = l.readRestored(ctx, &m)
	}
	return m, err
}

// HeldGroups yields the marks of the groups that are held, one for each.
func (l Ledger) HeldGroups(ctx context.Context) iter.Seq2[op.Record, error] {
	return func(yield func(op.Record, error) bool) {
		var ranges []Range
		for _, ns := range l.namespaces() {
			ranges = append(ranges, Range{ns, ns.MarkPrefix(op.GroupMark), op.LabelHeld})
		}
		seen := map[string]bool{}
		for entry, err := range Scan(ctx, "", ranges...) {
			var mark op.Record
			if err == nil {
				mark, err = entry.Open(ctx)
			}
			if !seen[mark.Key] && !yield(mark, err) || err != nil {
				return
			}
			seen[mark.Key] = true
		}
	}
}

// MarkCache is Marks for a long listing: it reads a namespace's marks once.
type MarkCache map[[2]string]*namespaceMarks

type namespaceMarks struct {
	op.Marks
	held map[string]bool
}

// For returns the marks that bear on a record of the ledger.
func (c MarkCache) For(ctx context.Context, l Ledger, r op.Record) (op.Marks, error) {
	if !r.Sendable() && !r.Undecided() {
		return op.Marks{}, nil
	}
	l = l.around(r)
	key := [2]string{l.Namespace, l.OtherNamespace}
	if c[key] == nil {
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
		c[key] = read
	}
	m := c[key].Marks
	m.GroupHeld = c[key].held[r.Group.Name]
	return m, nil
}

// Register stores the mark that says that the namespace is in use.
func (l Ledger) Register(ctx context.Context) error {
	mark := op.NewMark(l.MarkID(op.StoreMark, op.RegisteredMark), op.RegisteredMark)
	mark.Version, mark.Updated = 1, time.Now().UTC()
	_, err := l.Save(ctx, mark) // if it lost, the mark is there
	return err
}
