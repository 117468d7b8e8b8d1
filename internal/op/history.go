package op

import (
	"errors"
	"slices"
	"time"
	"unicode/utf8"
)

// The tagged types in this file are part of the stored format.

// Attempt is one request. Its status is 0 if no answer came.
type Attempt struct {
	Time      time.Time `json:"at"`
	Status    int       `json:"status,omitempty"`
	RequestID string    `json:"request_id,omitempty"`
	Code      string    `json:"code,omitempty"`
}

const firstAttemptsKept, lastAttemptsKept = 3, 5

// AttemptLog keeps the first and the latest attempts, and counts those between.
type AttemptLog struct {
	Kept    []Attempt `json:"kept"`
	Omitted int       `json:"omitted,omitempty"`
}

func (l AttemptLog) plus(more AttemptLog) AttemptLog {
	if len(l.Kept) == 0 {
		return more
	}
	kept := slices.Concat(l.Kept, more.Kept)
	slices.SortStableFunc(kept, func(a, b Attempt) int { return a.Time.Compare(b.Time) })
	excess := max(len(kept)-firstAttemptsKept-lastAttemptsKept, 0)
	if excess > 0 {
		kept = slices.Delete(kept, firstAttemptsKept, firstAttemptsKept+excess)
	}
	return AttemptLog{Kept: kept, Omitted: l.Omitted + more.Omitted + excess}
}

// Action is what a person decided.
type Action string

// The actions.
const (
	ActionHold         Action = "hold"
	ActionRelease      Action = "release"
	ActionRan          Action = "ran"
	ActionNotRun       Action = "not_run"
	ActionRestored     Action = "restored"
	ActionRestoreEnded Action = "restore_ended"
	ActionAsked        Action = "asked"
)

// Note says who decided, and why.
type Note struct {
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Check says what is wrong with a note, if anything.
func (n Note) Check() error {
	const limit = 2 << 10
	switch {
	case n.By == "":
		return errors.New("Note.By is empty: say who decided")
	case len(n.By) > limit || len(n.Reason) > limit || !utf8.ValidString(n.By) || !utf8.ValidString(n.Reason):
		return errors.New("Note.By and Note.Reason must each be UTF-8 of at most 2 KiB")
	}
	return nil
}

// Decision is never dropped from its record.
type Decision struct {
	Time   time.Time `json:"at"`
	Action Action    `json:"action"`
	Note
	ResourceID string `json:"resource_id,omitempty"`
}

func (r Record) noting(d Decision, now time.Time) Record {
	d.Time = now.UTC()
	r.Decisions = append(slices.Clip(r.Decisions), d)
	return r
}

// justDecided reports whether d would only repeat the record's last decision.
func (r Record) justDecided(d Decision) bool {
	if len(r.Decisions) == 0 {
		return false
	}
	last := r.Decisions[len(r.Decisions)-1]
	return last.Action == d.Action && last.Note == d.Note
}
