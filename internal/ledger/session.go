package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/payonce/payonce/internal/op"
)

// largeRecord is the size above which a store may have refused a record for its size alone.
const largeRecord = 1 << 20

// Session is one call's dealings with its record, from admission to signing off.
type Session struct {
	ledger   Ledger
	ticket   op.Ticket
	admitted op.Record // as the call joined it
	seen     Snapshot  // as last read or written
	marks    op.Marks
}

// Record returns the record as the session last saw it.
func (s *Session) Record() *op.Record { return &s.seen.Record }

// Admit durably enters the call as a sender of the record, if the rules allow.
func (l Ledger) Admit(ctx context.Context, from Snapshot, c op.Call) (*Session, op.Admission, error) {
	ctx, cancel := context.WithDeadline(ctx, c.Deadline)
	defer cancel()
	l.Patient = true
	s := &Session{ledger: l, seen: from}

	marksRead := time.Now()
	err := s.readMarks(ctx, c)
	if err != nil {
		return s, op.Admission{}, err
	}
	var admission op.Admission
	s.seen, admission, err = Update(ctx, l, s.seen, func(r op.Record, now time.Time) (op.Record, op.Admission) {
		return r.Admit(c, s.marks, now)
	})
	if r := s.seen.Record; err == nil && c.Origin != op.ByMerchant && r.State == op.StateNotExecuted {
		// Whether the store's word counts is read after the word itself.
		s.marks, err = l.Marks(ctx, r)
		admission.Outcome = r.Outcome(s.marks, time.Now())
	}
	if err != nil || !admission.Admitted {
		admission.Admitted = false
		return s, admission, err
	}
	s.ticket, s.admitted = admission.Ticket, s.seen.Record
	if c.Group.Name != "" && marksRead.Before(s.seen.At) {
		s.seen.At = marksRead
	}

	// Only after its own write can a call be sure to see a rival's. So whoever makes a
	// newer check either stops this withdrawal, or finds its record.
	var clash bool
	if err = l.readNextCheck(ctx, s.ticket.Clearance, &s.marks); err == nil {
		clash, err = s.routeIsTaken(ctx)
	}
	if clash || err != nil {
		_, _ = s.SignOff(ctx, op.Evidence{}) // if it fails, the next sender meets the same check
		return s, op.Admission{Outcome: op.Outcome{Claim: op.Conflict, Why: op.ReasonOtherRequest}}, err
	}
	return s, admission, nil
}

// readMarks reads the marks that can turn the call away.
func (s *Session) readMarks(ctx context.Context, c op.Call) (err error) {
	err = s.ledger.readHold(ctx, c.Group.Name, &s.marks)
	if err == nil && (c.Origin != op.ByMerchant || c.Clearance.Given()) {
		err = s.ledger.readRestored(ctx, &s.marks)
	}
	if err == nil {
		err = s.ledger.readNextCheck(ctx, s.seen.Record.Clearance, &s.marks)
	}
	if err == nil && c.Origin == op.ByMerchant && (s.marks.GroupHeld || c.Clearance.Lapsed(s.marks)) {
		s.seen, err = s.ledger.LoadOr(ctx, s.seen) // no insert will show whether the record exists
	}
	return err
}

// routeIsTaken reports whether the key is in use on another ID of the same route.
func (s *Session) routeIsTaken(ctx context.Context) (bool, error) {
	own := s.seen.Record
	if !own.Provider.KeyPerEndpoint || !own.Endpoint().HasID() {
		return false, nil
	}
	under, err := s.ledger.Find(ctx, own.Key)
	for _, other := range under {
		if own.SharesRouteWith(other) {
			return true, nil
		}
	}
	return false, err
}

// Fresh implements [send.Watch].
func (s *Session) Fresh(now time.Time) bool { return s.seen.fresh(now) }

// Permits implements [send.Watch].
func (s *Session) Permits(now time.Time) bool { return s.seen.Record.Permits(s.ticket, s.marks, now) }

// Refresh implements [send.Watch].
func (s *Session) Refresh(ctx context.Context) error {
	seen, err := s.ledger.Load(ctx, s.seen.Record.ID)
	if err == nil {
		err = s.ledger.readHold(ctx, seen.Record.Group.Name, &s.marks)
	}
	if err == nil {
		err = s.ledger.readClearance(ctx, s.ticket.Clearance, &s.marks)
	}
	if err == nil {
		s.seen = seen
	}
	return err
}

// Alone implements [send.Watch].
func (s *Session) Alone(ctx context.Context) bool {
	if s.seen.Record.Shared || s.Refresh(ctx) != nil {
		return false
	}
	return s.ledger.readRestored(ctx, &s.marks) == nil && !s.marks.Restored && !s.seen.Record.Shared
}

// SignOff records what the attempts showed, even after the context has ended. If
// that fails, the outcome is what can be claimed with the record still open.
func (s *Session) SignOff(ctx context.Context, ev op.Evidence) (op.Outcome, error) {
	out, err := s.signOff(ctx, ev, func(r op.Record) op.Record { return r })
	if ev.Verdict != op.Accepted {
		if err != nil && out.Claim != op.Conflict && out.Claim != op.NeedsReview && out.Claim != op.Expired {
			out = op.Outcome{Claim: op.Unknown} // an open record may be sent later
		}
		return out, err
	}
	if err != nil && len(s.ticket.Request.Body)+len(ev.Last.Body) > largeRecord && !s.admitted.Endpoint().Batch {
		// The size is the likely cause, and the outcome alone makes a repeat safe. A
		// batch stays open instead, since its answer is all that it is for.
		_, _ = s.signOff(ctx, ev, op.Record.WithoutBodies) // err still tells of the loss
	}
	return op.Outcome{Claim: op.Succeeded}, err // a fact, recorded or not
}

func (s *Session) signOff(ctx context.Context, ev op.Evidence, shape func(op.Record) op.Record) (out op.Outcome, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
	defer cancel()
	if s.ticket.InCrowd {
		s.seen.At = time.Time{} // it may have no write that would show it a rival's success
	}
	var markErr error
	change := func(r op.Record, now time.Time) (op.Record, op.Outcome) {
		if ev.Verdict != op.Accepted && ev.MayDeny() {
			// After each read of the record, which may be the first to come from a restored store.
			if markErr = s.ledger.readRestored(ctx, &s.marks); markErr != nil {
				return r, op.Outcome{Claim: op.Unknown}
			}
		}
		next, out := r.Regaining(s.admitted).SignOff(s.ticket, ev, s.marks, now)
		return shape(next), out
	}
	s.seen, out, err = Update(ctx, s.ledger, s.seen, change)
	if errors.Is(err, ErrNoRecord) {
		s.seen, out, err = Update(ctx, s.ledger, s.ledger.Absent(s.admitted.ID), change)
	}
	return out, cmp.Or(err, markErr)
}
