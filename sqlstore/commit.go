package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
)

var errRowLocked = errors.New("another transaction has locked the record")

// commitBatch commits writes of one kind together, and gives each its own
// result. A write is run a second time only if the first provably had no effect.
func (s *Store) commitBatch(ctx context.Context, batch []*request) {
	s.commit(ctx, onePerID(batch))
}

// onePerID keeps the first write to each ID. It sorts them, so that batches take
// their locks in one order and cannot deadlock.
func onePerID(batch []*request) []*request {
	slices.SortStableFunc(batch, func(a, b *request) int { return strings.Compare(a.record.ID, b.record.ID) })
	kept := batch[:1]
	for _, r := range batch[1:] {
		switch first := kept[len(kept)-1]; {
		case r.record.ID != first.record.ID:
			kept = append(kept, r)
		case r.record.Version == first.record.Version:
			first.rivals = append(first.rivals, r)
		default:
			r.finish(result{outcome: runAgain})
		}
	}
	return kept
}

func (s *Store) commit(ctx context.Context, batch []*request) {
	var err error
	if check := s.limits.Load().checkUnlocked; check != nil && batch[0].kind == kindInsert {
		err = s.engine.read(ctx, check(recordIDs(batch)), func(*sql.Rows) error { return nil })
	}
	if err == nil {
		err = s.engine.write(ctx, batch)
	}
	switch {
	case err == nil:
		s.finishCommitted(ctx, batch)
	case len(batch) > 1 && s.dialect.blamesOneRecord(err):
		s.commitPart(ctx, batch[:len(batch)/2])
		s.commitPart(ctx, batch[len(batch)/2:])
	case s.dialect.contended.match(err):
		s.finishWrites(batch, result{outcome: rowLocked, err: err})
	default:
		s.finishWrites(batch, result{outcome: failed, err: err})
	}
}

// commitPart commits a part of a batch. A single write goes back in line, since
// it may be the one that has to wait.
func (s *Store) commitPart(ctx context.Context, part []*request) {
	if len(part) > 1 {
		s.commit(ctx, part)
	} else {
		s.finishWrites(part, result{outcome: runAlone})
	}
}

// finishCommitted finishes the writes that a statement decided, and finds out
// why it passed over the rest.
func (s *Store) finishCommitted(ctx context.Context, batch []*request) {
	var passedOver []*request
	for _, r := range batch {
		if r.outcome == undecided {
			passedOver = append(passedOver, r)
		} else {
			s.finishWrite(r, r.result)
		}
	}
	if len(passedOver) == 0 {
		return
	}
	stored, err := s.getMany(ctx, recordIDs(passedOver))
	if err != nil {
		s.finishWrites(passedOver, result{outcome: runAlone})
		return
	}
	var rest []*request
	for _, r := range passedOver {
		if old, exists := stored[r.record.ID]; r.canWin(old, exists) {
			rest = append(rest, r)
		} else {
			s.finishWrite(r, result{outcome: lost})
		}
	}
	if len(rest) < len(passedOver) {
		s.commitPart(ctx, rest)
	} else {
		s.finishWrites(rest, result{outcome: rowLocked, err: errRowLocked})
	}
}

func (s *Store) finishWrites(batch []*request, res result) {
	for _, r := range batch {
		s.finishWrite(r, res)
	}
}

// finishWrite finishes a write and its rivals. Whether it won or lost, they lose.
func (s *Store) finishWrite(r *request, res result) {
	theirs := res
	switch {
	case res.outcome == won:
		theirs.outcome = lost
	case res.outcome == runAlone, res.outcome == failed && s.dialect.badRecord.match(res.err):
		theirs = result{outcome: runAgain}
	}
	for _, rival := range r.rivals {
		rival.finish(theirs)
	}
	r.finish(res)
}
