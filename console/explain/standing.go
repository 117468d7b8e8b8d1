// Package explain puts operations into plain words, as the console and the
// command show them. Stored text in what it returns has been through [Text].
package explain

import (
	"time"

	"github.com/payonce/payonce"
)

// A Standing is what an operation means to a person. Each has exactly one.
type Standing string

// The standings. The first three are waiting for something.
const (
	Review      Standing = "review"      // only a person can settle it
	Held        Standing = "held"        // a person has stopped it
	Unconfirmed Standing = "unconfirmed" // a repeat or Recover will settle it
	Ran         Standing = "ran"
	NotRun      Standing = "not-run"
)

// StandingOf classifies an operation. The need for review outranks a hold, since
// a release would not meet it.
func StandingOf(op payonce.Operation) Standing {
	switch {
	case op.State == "", op.State == payonce.StateParked, op.State == payonce.StateOpen && op.Reason != "", doubted(op):
		return Review
	case IsHeld(op):
		return Held
	case op.State == payonce.StateOpen:
		return Unconfirmed
	case op.State == payonce.StateSucceeded:
		return Ran
	}
	return NotRun
}

// doubted reports whether only a restored store says that the operation did not run.
func doubted(op payonce.Operation) bool {
	return op.State == payonce.StateNotExecuted && op.Reason == payonce.ReasonRestored
}

// IsFinal reports whether the operation's key can never be sent again.
func IsFinal(op payonce.Operation) bool {
	return op.State == payonce.StateSucceeded || op.State == payonce.StateRejected || op.State == payonce.StateClosed
}

// IsHeld reports whether the operation has a hold of its own, or is stopped by
// its group's.
func IsHeld(op payonce.Operation) bool { return op.Held || op.GroupHeld && !IsFinal(op) }

// Began is the time from which an operation's age is counted.
func Began(op payonce.Operation) time.Time {
	if op.FirstSend.IsZero() {
		return op.Updated
	}
	return op.FirstSend
}

// RanBy returns the decision that an operation's success rests on, or nil if it
// rests on the provider's own answer.
func RanBy(op payonce.Operation) *payonce.Decision {
	if op.State != payonce.StateSucceeded {
		return nil
	}
	return latest(op, payonce.ActionRan)
}

func latest(op payonce.Operation, action payonce.Action) (last *payonce.Decision) {
	for _, d := range op.History.Decisions {
		if d.Action == action {
			last = &d
		}
	}
	return last
}
