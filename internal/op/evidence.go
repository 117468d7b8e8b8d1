package op

import (
	"cmp"
	"time"
)

// Evidence is what one call's own attempts have shown.
type Evidence struct {
	Attempts   int
	Last       Answer
	LastSent   time.Time // when the last attempt began
	Verdict    Verdict   // of the last attempt
	Failure    *Failure  // the last whole answer that was not a success
	MayHaveRun bool      // some attempt can have had an effect
	Log        AttemptLog

	// Cutoff is ReasonExpired or ReasonSendBy if that time ended the call.
	Cutoff Reason

	refusals, unproven int // how many such verdicts there have been
}

// With adds an attempt that began at the given time.
func (ev Evidence) With(e *Endpoint, a Answer, sent time.Time) Evidence {
	ev.Attempts++
	ev.Last, ev.LastSent, ev.Verdict = a, sent, e.Judge(a)
	ev.Failure = cmp.Or(a.Failure, ev.Failure)
	ev.MayHaveRun = ev.MayHaveRun || !e.HadNoEffect(a)

	attempt := Attempt{Time: sent.UTC(), Status: a.Status, RequestID: a.RequestID}
	if a.Failure != nil {
		attempt.RequestID, attempt.Code = a.Failure.RequestID, a.Failure.Code
	}
	ev.Log = ev.Log.plus(AttemptLog{Kept: []Attempt{attempt}})

	switch ev.Verdict {
	case Refused:
		ev.refusals++
	case Unproven:
		ev.unproven++
	}
	return ev
}

// Step is what a call should do after an attempt.
type Step int

// The steps.
const (
	Stop Step = iota
	Retry
	// RetryUnlessAlone: stop only if no other call can have sent the key.
	RetryUnlessAlone
)

// Next says whether another attempt could tell the call more.
func (ev Evidence) Next(p *Provider, keyed bool) Step {
	switch {
	case ev.Verdict == Transient, ev.Verdict == KeyInUse:
		return Retry
	case !keyed:
		return Stop
	case ev.Verdict == Unproven && ev.unproven == 1:
		return Retry

	// A fresh refusal may come from in front of the idempotency layer, hiding an
	// earlier success. One that is replayed cannot.
	case ev.Verdict == Refused && p.storesErrors && ev.refusals == 1:
		if ev.MayHaveRun {
			return Retry
		}
		return RetryUnlessAlone
	}
	return Stop
}
