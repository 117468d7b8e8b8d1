package op

// Claim is the strongest thing that can be proved about every send under a key.
type Claim int

// The claims. The root package has an error for each but the success.
const (
	Unknown Claim = iota
	Succeeded
	Conflict
	NotExecuted
	Rejected
	Closed
	InFlight
	LeaseLost
	NeedsReview
	Expired
	Held
)

// Outcome is how a call ends.
type Outcome struct {
	Claim Claim
	Why   Reason
	// Stored is true if it was read from the record, and not found out by the
	// call's own attempts.
	Stored bool
}

// Rivals is what is known about sends under the key by other calls.
type Rivals struct {
	// None: there have been none.
	None bool
	// MayLandLater: one can have landed, or yet can, after the call's last attempt began.
	MayLandLater bool
	// MayOutlastRefusal: the key was in use so long ago that a send, this call's
	// own too, can land after the provider has dropped the refusal that it stored.
	MayOutlastRefusal bool
}

// MayDeny reports whether Conclude could say that nothing ran, given the right rivals.
func (ev Evidence) MayDeny() bool { return !ev.MayHaveRun || ev.Verdict == RefusalReplayed }

// Conclude says what a call may claim.
func (ev Evidence) Conclude(p *Provider, rivals Rivals) Outcome {
	untouched := !ev.MayHaveRun && rivals.None
	quiet := !ev.MayHaveRun && !rivals.MayLandLater
	switch {
	case ev.Verdict == Accepted:
		return Outcome{Claim: Succeeded}
	case ev.Verdict == Conflicted:
		return Outcome{Claim: Conflict, Why: ReasonConflict}
	case ev.Verdict == ErrorReplayed:
		return Outcome{Claim: NeedsReview, Why: ReasonErrorReplayed}

	// An earlier success would have come back instead, and every later send gets
	// the same refusal for as long as the provider remembers it.
	case ev.Verdict == RefusalReplayed && !rivals.MayOutlastRefusal:
		return Outcome{Claim: Rejected}

	// An earlier success would have come back here too. But this refusal is not
	// stored, so it binds no send that lands after it.
	case ev.Verdict == Refused && !p.storesErrors && ev.Last.Status == 400 && quiet:
		return Outcome{Claim: Rejected}

	case untouched && ev.Verdict == Refused:
		return Outcome{Claim: Rejected}
	case untouched:
		return Outcome{Claim: NotExecuted, Why: ev.Cutoff}

	case ev.Cutoff != "":
		return review(ev.Cutoff)
	case ev.Failure == nil || ev.Failure.Code == "":
		return Outcome{Claim: Unknown}
	case ev.Failure.Code == p.inFlightCode:
		return Outcome{Claim: InFlight}
	case ev.Failure.Code == p.leaseLostCode:
		return Outcome{Claim: LeaseLost}
	}
	return Outcome{Claim: Unknown}
}

func review(why Reason) Outcome {
	if why == ReasonExpired {
		return Outcome{Claim: Expired, Why: why}
	}
	return Outcome{Claim: NeedsReview, Why: why}
}
