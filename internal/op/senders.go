package op

import (
	"slices"
	"time"
)

// Grace is how long a sender counts as live past its deadline, and a request as on
// its way past its sender's signing off. It covers clocks that differ.
const Grace = 10 * time.Minute

// maxSenders bounds a record, and the writes that rivals fight over. Further senders
// are the crowd: they share one deadline, and count as live until it has passed.
// It is a variable so that the exhaustive check can make a crowd of few callers.
var maxSenders = 4

// crowdSlack lets one write cover the rivals that come soon after it.
const crowdSlack = 15 * time.Second

// Sender is a call that may be sending the record.
type Sender struct {
	ID       uint64    `json:"id,string"`
	Deadline time.Time `json:"deadline"`
	// Old marks a 0.1.0 process, which never reads the record again.
	Old bool `json:"old,omitempty"`
}

// WorkEnds is the last of the senders' deadlines.
func (r Record) WorkEnds() time.Time {
	until := r.CrowdUntil
	for _, s := range r.Senders {
		until = later(until, s.Deadline)
	}
	return until
}

// OldWorkEnds is the last deadline of a sender that does not see holds.
func (r Record) OldWorkEnds() (until time.Time) {
	for _, s := range r.Senders {
		if s.Old {
			until = later(until, s.Deadline)
		}
	}
	return until
}

// QuietAt is the time from which no request that the record knows of can land. It
// is zero if none ever could.
func (r Record) QuietAt() time.Time {
	if until := r.WorkEnds(); !until.IsZero() {
		return later(until.Add(Grace), r.UnansweredUntil)
	}
	return r.UnansweredUntil
}

// SenderLive reports whether a call may still be sending, by anyone's clock.
func (r Record) SenderLive(now time.Time) bool { return now.Before(r.WorkEnds().Add(Grace)) }

func (r Record) atWork(now time.Time) bool { return now.Before(r.WorkEnds()) }

// LeftToSender reports whether Recover should wait for a call that is at work.
func (r Record) LeftToSender(now time.Time) bool {
	if r.Reason == ReasonUnproven {
		return now.Before(r.OldWorkEnds()) // it could not record its outcome in a newer format
	}
	return r.State == StateOpen && r.atWork(now) && r.ParkedFor(now) == ""
}

// mayRunAfter reports whether a request can have taken effect after t, or yet can.
func (r Record) mayRunAfter(t time.Time) bool { return t.Before(r.QuietAt()) }

// unanswered notes that a request may land until t.
func (r Record) unanswered(t time.Time) Record {
	r.UnansweredUntil = later(r.UnansweredUntil, t.UTC())
	return r
}

func (r Record) lists(sender uint64) bool {
	return slices.ContainsFunc(r.Senders, func(s Sender) bool { return s.ID == sender })
}

func (r Record) without(sender uint64) Record {
	r.Senders = slices.DeleteFunc(slices.Clone(r.Senders), func(s Sender) bool { return s.ID == sender })
	return r
}

// withoutDeadSenders keeps the list short, and remembers what they may have sent.
func (r Record) withoutDeadSenders(now time.Time) Record {
	for _, s := range r.Senders {
		if end := s.Deadline.Add(Grace); !now.Before(end) {
			r = r.without(s.ID).unanswered(end)
		}
	}
	return r
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two times. The zero time means never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
