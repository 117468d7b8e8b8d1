package op

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"
)

// Refusals of a person's decision.
var (
	ErrSenderLive     = errors.New("a request may still land, or may have since you asked; wait, and ask the provider again")
	ErrAlreadySettled = errors.New("the operation is already settled")
	ErrOtherRequest   = errors.New(ReasonOtherRequest.Explain())
)

// restoreGrace is how long after Restored a request that the store lost may land: Grace
// from the end of an attempt that was under way.
const restoreGrace = Grace + 5*time.Minute

// NewMark returns a record that is no operation, only a named switch with a history.
// It is on while it is held.
func NewMark(id, name string) Record { return Record{ID: id, Key: name, State: stateMark} }

// Merged combines a mark with its twin in another namespace. A decision is usually in
// both, and of each pair the later is kept.
func (r Record) Merged(twin Record) Record {
	all := slices.Concat(r.Decisions, twin.Decisions)
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b Decision) int { return b.Time.Compare(a.Time) })
	all = slices.CompactFunc(all, func(a, b Decision) bool { return a.Action == b.Action && a.Note == b.Note })
	slices.Reverse(all)
	r.Held, r.Decisions = r.Held || twin.Held, all
	return r
}

// Switch holds or releases an operation, or turns a mark on or off, as the decision's
// action says.
func (r Record) Switch(d Decision, now time.Time) (Record, error) {
	if err := d.Check(); err != nil {
		return r, err
	}
	if d.Action == ActionHold || d.Action == ActionRestored {
		return r.hold(d, now)
	}
	return r.release(d, now), nil
}

func (r Record) hold(d Decision, now time.Time) (Record, error) {
	switch {
	case r.Held && d.Action == ActionHold && r.justDecided(d): // but each restore is another
		r.Version++ // so that a release that failed cannot commit after it
		return r, nil
	case r.final():
		return r, r.alreadySettled()
	}
	stamp := now
	if d.Action == ActionRestored && r.State == stateMark {
		// Restores are told apart by their times, so each is later than the last on any clock.
		stamp = later(now, r.RestoredAt().Add(time.Microsecond))
	}
	r = r.aged(now).noting(d, stamp)
	if !r.Held {
		r.Held, r.Unreported = true, r.State != stateMark
	}
	if d.Action == ActionRestored && r.Undecided() {
		// The store may have lost a sender that was at work a moment ago.
		r = r.unanswered(now.Add(restoreGrace))
	}
	return r.written(now), nil
}

func (r Record) release(d Decision, now time.Time) Record {
	if !r.Held {
		return r
	}
	r = r.aged(now).noting(d, now)
	r.Held, r.Unreported = false, r.State != stateMark
	return r.written(now)
}

// Resolution is what a person found out.
type Resolution struct {
	Action     Action // ActionRan or ActionNotRun
	ResourceID string
	AsOf       time.Time // when the provider was asked, for ActionNotRun
	Note       Note
	// RestoredAt is when the store was last restored, if ever. It may have lost
	// requests from before then.
	RestoredAt time.Time
}

// EndRestore turns the restore's mark off, given when the providers were asked what ran.
func (r Record) EndRestore(asked time.Time, note Note, now time.Time) (Record, error) {
	switch {
	case !isPast(asked, now):
		return r, errors.New("it needs the time, in the past, at which the providers were asked")
	case r.Held && lostMayLandAfter(Earlier(asked, now), r.RestoredAt()):
		return r, ErrSenderLive
	}
	return r.Switch(Decision{Action: ActionRestoreEnded, Note: note}, now)
}

// isPast allows for the clock of the person who gave the time.
func isPast(t, now time.Time) bool { return !t.IsZero() && t.Sub(now) <= Grace }

// lostMayLandAfter reports whether a request that a restore lost can have landed after t.
func lostMayLandAfter(t, restoredAt time.Time) bool { return t.Before(restoredAt.Add(restoreGrace)) }

// RestoredAt is when Restored was last called, as its mark says.
func (r Record) RestoredAt() (at time.Time) {
	for _, d := range r.Decisions {
		if d.Action == ActionRestored {
			at = d.Time
		}
	}
	return at
}

// Resolve settles an operation for good, and ends its hold.
func (r Record) Resolve(res Resolution, now time.Time) (Record, error) {
	if err := res.Note.Check(); err != nil && res.Note != (Note{}) {
		return r, err
	}
	if !r.agrees(res) {
		if err := r.checkResolution(res, now); err != nil {
			return r, err
		}
		state := StateClosed
		if res.Action == ActionRan {
			state = StateSucceeded
		}
		r = r.settled(state, reasonResolved, true)
		r.ResourceID = res.ResourceID
	} else if !r.Held {
		return r, nil
	}
	r.Held, r.Unreported = false, true
	return r.noting(Decision{Action: res.Action, Note: res.Note, ResourceID: res.ResourceID}, now).written(now), nil
}

// Adopt resolves the call's operation as run, and begins its record if there is none.
func (r Record) Adopt(c Call, res Resolution, now time.Time) (Record, error) {
	switch {
	case res.Action != ActionRan:
		return r, errors.New("the Resolution must come from Ran")
	case r.conflictsWith(c):
		return r, ErrOtherRequest
	case !r.free():
		return r.Resolve(res, now)
	}
	next := r.begun(c, now)
	next.Adopted = true
	next, err := next.Resolve(res, now)
	if err != nil {
		return r, err
	}
	return next, nil
}

// agrees reports whether the record already says the same, for good.
func (r Record) agrees(res Resolution) bool {
	if res.Action == ActionRan {
		return r.State == StateSucceeded && r.ResourceID == res.ResourceID
	}
	return res.Action == ActionNotRun && (r.State == StateClosed || r.State == StateRejected)
}

func (r Record) checkResolution(res Resolution, now time.Time) error {
	ran := res.Action == ActionRan
	switch {
	case !ran && res.Action != ActionNotRun:
		return errors.New("the Resolution must come from Ran or NotRun")
	case ran && res.ResourceID == "" && r.Endpoint().IDField != "":
		return errors.New("Ran needs the resource's ID") //nolint:staticcheck // a function's name
	case !ran && !isPast(res.AsOf, now):
		return errors.New("NotRun needs the time, in the past, at which the provider was asked")
	case len(res.ResourceID) > maxPathLength || !utf8.ValidString(res.ResourceID):
		return errors.New("the resource's ID must be UTF-8 of at most 8 KiB")
	case ran && r.State == StateSucceeded && r.Reason == reasonResolved:
		return nil // a person may correct the ID that a person gave
	case r.final():
		return r.alreadySettled()
	case r.SenderLive(now), !ran && r.mayRunAfter(Earlier(res.AsOf, now)):
		return ErrSenderLive
	case !ran && lostMayLandAfter(Earlier(res.AsOf, now), res.RestoredAt):
		return ErrSenderLive
	}
	return nil
}

func (r Record) final() bool {
	return r.State == StateSucceeded || r.State == StateRejected || r.State == StateClosed
}

func (r Record) alreadySettled() error {
	if r.State == StateSucceeded {
		return fmt.Errorf("%w: it ran as %q", ErrAlreadySettled, r.ResourceID)
	}
	return fmt.Errorf("%w as %s", ErrAlreadySettled, r.State)
}
