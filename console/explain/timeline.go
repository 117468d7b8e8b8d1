package explain

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/payonce/payonce"
)

// Entry is one line of a history.
type Entry struct {
	Time time.Time
	// Text is the whole line. The other fields are its parts.
	Text string

	What, By, Detail string
	// Decision is true for what a person did.
	Decision bool
}

func (e Entry) composed() Entry {
	e.Text = e.What
	if e.By != "" {
		e.Text += " by " + e.By
	}
	if e.Detail != "" {
		e.Text += ": " + e.Detail
	}
	return e
}

// Timeline lists what has happened to an operation, oldest first.
func Timeline(op payonce.Operation) []Entry {
	// The record keeps this many attempts from before those that it leaves out.
	const keptFirst = 3

	var entries []Entry
	for i, a := range op.History.Attempts {
		entries = append(entries, attempt(a))
		if i == keptFirst-1 && op.History.Omitted > 0 {
			entries = append(entries, Entry{Time: a.Time, What: "Not kept: " + Count(op.History.Omitted, "more attempt")}.composed())
		}
	}
	entries = append(entries, Decisions(op.History.Decisions)...)
	if len(entries) == 0 && op.Updated.After(op.FirstSend) {
		entries = append(entries, Entry{Time: op.Updated, What: "Last changed"}.composed())
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	// A key that was freed and used again has a history from before its FirstSend.
	if !op.FirstSend.IsZero() && (len(entries) == 0 || !entries[0].Time.Before(op.FirstSend)) {
		entries = slices.Insert(entries, 0, Entry{Time: op.FirstSend, What: "Recorded"}.composed())
	}
	return entries
}

func attempt(a payonce.Attempt) Entry {
	e := Entry{Time: a.Time, What: "Attempt got no answer"}
	if a.StatusCode != 0 {
		e.What = sentences(fmt.Sprint("Attempt answered ", a.StatusCode), http.StatusText(a.StatusCode))
	}
	e.Detail = Text(a.ErrorCode)
	if a.RequestID != "" {
		e.Detail = strings.TrimPrefix(e.Detail+", request "+Text(a.RequestID), ", ")
	}
	return e.composed()
}

// Decisions lists what people decided about an operation, an order or a restore.
func Decisions(decisions []payonce.Decision) []Entry {
	entries := make([]Entry, len(decisions))
	for i, d := range decisions {
		entries[i] = Entry{Time: d.Time, What: decided(d), By: Text(d.By), Detail: Text(d.Reason), Decision: true}.composed()
	}
	return entries
}

// Holds lists the holds and restores that no later decision has ended.
func Holds(decisions []payonce.Decision) []Entry {
	var standing []payonce.Decision
	for _, d := range decisions {
		switch d.Action {
		case payonce.ActionHold, payonce.ActionRestored:
			standing = append(standing, d)
		case payonce.ActionRelease, payonce.ActionRestoreEnded, payonce.ActionRan, payonce.ActionNotRun:
			standing = nil
		}
	}
	return Decisions(standing)
}

func decided(d payonce.Decision) string {
	switch d.Action {
	case payonce.ActionHold:
		return "Held"
	case payonce.ActionRelease:
		return "Released"
	case payonce.ActionRan:
		if d.ResourceID == "" {
			return "Resolved as run"
		}
		return "Resolved as run (" + Text(d.ResourceID) + ")"
	case payonce.ActionNotRun:
		return "Resolved as not run"
	case payonce.ActionRestored:
		return "Store marked as restored"
	case payonce.ActionRestoreEnded:
		return "Restore ended"
	case payonce.ActionAsked:
		return "Asked for"
	}
	return Text(string(d.Action))
}
