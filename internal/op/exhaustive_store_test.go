package op_test

import "github.com/payonce/payonce/internal/op"

// The store has compare-and-swap, and ledger.Update starts again after a loss, so a
// change is one step on the stored record. The exception is a write in doubt.

// write is what a change asks the store to do.
type write struct {
	record recordID // 0 if there is nothing to write
	// What it means for the promises, judged from the request and not from the record.
	sendBy  minute
	meaning meaning
}

type meaning uint16

const (
	beginsUse meaning = iota + 1 // of a new or freed key, with its own send-by time
	joinsUse                     // and may bring an earlier send-by time
	beginsHold
	endsHold
)

func (m *model) commit(w *world, wr write) {
	switch wr.meaning {
	case beginsUse:
		w.denied, w.sendBy = false, wr.sendBy
	case joinsUse:
		w.sendBy = min(w.sendBy, wr.sendBy)
	case beginsHold, endsHold:
		w.held = wr.meaning == beginsHold
	}
	if wr.record == 0 {
		return
	}
	w.stored, w.inDoubt = wr.record, write{} // a write in doubt has lost its version
	switch r := m.record(w.stored); r.State {
	case op.StateSucceeded:
		w.believe(op.Succeeded, bodyOf(r))
	case op.StateNotExecuted, op.StateRejected, op.StateClosed:
		if !r.Doubted(w.marks()) {
			w.believe(op.NotExecuted, bodyOf(r))
		}
	}
}

// doubt offers the failure of a write. It may commit at once, later or never, and
// meanwhile its writer may give up or make its change again.
func (m *model) doubt(w world, res result, s step) {
	if w.doubtsLeft > 0 && res.write.record != 0 && w.inDoubt.record == 0 {
		w.doubtsLeft--
		w.inDoubt = res.write
		m.offer(&w, s)
	}
}

func (m *model) lateCommit(w *world) {
	if w.inDoubt.record != 0 {
		next := *w
		m.commit(&next, w.inDoubt)
		m.offer(&next, step{"the store", "commits the write that was in doubt", ""})
	}
}

// restoreSteps offers a backup, and a return to it or to an empty store once nothing is
// on its way. What the lost commits promised is lost with them. Nothing can guard an
// effect that both the store and the provider forget, so that case is left out.
func (m *model) restoreSteps(w world) {
	if !m.restore || w.marks().Restored {
		return
	}
	if next := w; w.backup == 0 {
		next.backup = w.stored
		m.offer(&next, step{"the store", "is backed up", ""})
	}
	idle := m.start()
	forgotten := w.remote.ran && m.instants[len(m.instants)-1] >= w.remote.ranAt+remembered
	if w.calls != idle.calls || w.strays != idle.strays || w.inDoubt != idle.inDoubt || forgotten {
		return
	}
	w.stored, w.backup, w.restoredAt, w.denied = w.backup, 0, w.now, false
	if w.held = m.record(w.stored).Held; m.record(w.stored).Undecided() {
		m.commit(&w, m.apply(&w, change{kind: holdRestored}).write)
	}
	m.offer(&w, step{"on-call", "restores the store and calls Restored", ""})
}
