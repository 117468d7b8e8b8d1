package op

import "time"

// SignOff records what a sender's attempts showed, and withdraws it. The outcome
// depends on what others have done meanwhile, and holds only once the record that
// it returns is stored. A success holds in any case.
func (r Record) SignOff(t Ticket, ev Evidence, m Marks, now time.Time) (Record, Outcome) {
	if ev.Verdict == Accepted {
		return r.succeeded(t, ev, now), Outcome{Claim: Succeeded}
	}
	if !r.honours(t) {
		if r.Sendable() || !r.isFor(t) {
			// The call outlived its registration, so the record no longer speaks for it.
			return r, Outcome{Claim: Unknown}
		}
		return r, r.Outcome(m, now)
	}

	next := r.without(t.Sender)
	out := ev.Conclude(r.Provider, next.rivals(ev, m, now))
	if ev.MayHaveRun {
		next = next.unanswered(now.Add(Grace))
	}
	next.Attempts = next.Attempts.plus(ev.Log)
	if next.State == StateOpen {
		next = next.concluded(t, ev, out).aged(now)
	}

	parkedMeanwhile := next.State == StateParked && (r.State == StateParked || out.Why != next.Reason)
	if out.Claim != Conflict && (next.stopped(m) || parkedMeanwhile) {
		out = next.Outcome(m, now)
	}
	if t.InCrowd && next.State == r.State {
		return r, out // the crowd's deadline covers its requests
	}
	return next.written(now), out
}

// Regaining puts back the operation that a sender joined, if a failover has lost its
// beginning. It comes back parked, since Restored may have passed it by.
func (r Record) Regaining(joined Record) Record {
	if behind := r.Version < joined.Version || r.FirstSend.Before(joined.FirstSend); !behind || !r.free() {
		return r
	}
	joined.Version, joined.Held = r.Version, r.Held
	if len(r.Decisions) > len(joined.Decisions) {
		joined.Decisions = r.Decisions
	}
	return joined.parked(ReasonRestored)
}

// rivals describes the record's senders to one that has removed itself.
func (r Record) rivals(ev Evidence, m Marks, now time.Time) Rivals {
	// After a restore the record may have lost a sender.
	trusted := !m.Restored || r.Generated
	rivals := Rivals{
		None: trusted && !r.Shared,
		// A refusal speaks of the time at which it was given, however late it is recorded.
		MayLandLater: !trusted || r.mayRunAfter(ev.LastSent),
	}
	switch {
	case !trusted: // a lost send may have been refused nearly 24 h ago
		rivals.MayOutlastRefusal = ev.MayHaveRun || r.mayRunAfter(ev.LastSent)
	case !r.FirstEverSend.IsZero():
		forgotten := r.FirstEverSend.Add(KeyLifetime)
		rivals.MayOutlastRefusal = r.mayRunAfter(later(forgotten, ev.LastSent)) ||
			ev.MayHaveRun && now.Add(Grace).After(forgotten)
	}
	return rivals
}

// concluded moves an open record to the state that a failure proves.
func (r Record) concluded(t Ticket, ev Evidence, out Outcome) Record {
	if ev.Failure != nil {
		r.Failure = ev.Failure
	}
	unreported := t.ForOthers || r.Held
	switch out.Claim {
	case Rejected:
		if r.Provider.storesErrors {
			return r.settled(StateRejected, "", unreported)
		}
		return r.settled(StateNotExecuted, reasonRefused, unreported)
	case NotExecuted:
		return r.settled(StateNotExecuted, "", unreported)
	case Conflict, NeedsReview, Expired:
		return r.parked(out.Why)
	}
	return r
}

// succeeded overrides every state but an earlier success: it is a fact.
func (r Record) succeeded(t Ticket, ev Evidence, now time.Time) Record {
	if r.State == StateSucceeded || !r.isFor(t) {
		return r
	}
	// If the merchant was told that it was held or had not run, Recover must put that right.
	r = r.settled(StateSucceeded, "", t.ForOthers || r.Held || !r.Undecided())
	r.Status, r.RequestID, r.ResourceID, r.Failure = ev.Last.Status, ev.Last.RequestID, ev.Last.ResourceID, nil
	r.Answer, r.Attempts = ev.Last.Body, r.Attempts.plus(ev.Log)
	if r.Pruned() {
		r = r.WithoutBodies()
	}
	return r.written(now)
}
