package payonce

import "net/http"

// history is what a call's own attempts have shown.
type history struct {
	attempts   int
	last       answer
	verdict    verdict   // of the last attempt
	apiErr     *APIError // the last whole answer that was not a success
	mayHaveRun bool      // some attempt can have had an effect
	expired    bool      // the key's lifetime ended the call
	ctxErr     error     // the caller's context did
}

// others is what is known about sends under the key by other calls.
type others struct {
	none bool // there have been none
	// pending: one is known to be live or unanswered.
	pending bool
	// forgetful: the key was in use so long ago that the provider may drop what it
	// has stored at any moment.
	forgetful bool
}

// claim returns the strongest thing that can be proved about the key: nil for a
// success, and otherwise a sentinel.
func (h *history) claim(p *providerRules, e *endpoint, o others) error {
	untouched := !h.mayHaveRun && o.none
	quiet := !h.mayHaveRun && !o.pending
	switch {
	case h.verdict == succeeded:
		return nil
	case h.verdict == conflicted:
		return ErrKeyConflict
	case h.verdict == stuck:
		return ErrNeedsReview

	// An earlier success would have come back instead, and every later send gets
	// the same refusal for as long as the provider remembers it.
	case h.verdict == refusalReplayed && (!o.forgetful || quiet):
		return ErrRejected

	// An earlier success would have come back here too. But this refusal is not
	// stored, so it does not bind a send that is still on its way, and it says
	// nothing of the items that an earlier, failed batch got through.
	case h.verdict == refused && !p.storesErrors && h.last.status == http.StatusBadRequest && !e.batch && quiet:
		return ErrRejected

	case untouched && h.verdict == refused:
		return ErrRejected
	case untouched:
		return ErrNotExecuted

	case h.expired:
		return ErrKeyExpired
	case h.apiErr == nil || h.apiErr.Code == "":
		return ErrOutcomeUnknown
	case h.apiErr.Code == p.inFlightCode:
		return ErrInFlight
	case h.apiErr.Code == p.leaseLostCode:
		return ErrLeaseLost
	}
	return ErrOutcomeUnknown
}

// conclude is the call's outcome, given what is known of other calls.
func (c *call) conclude(o others) outcome {
	if c.key == "" && c.verdict != succeeded {
		return outcome{kind: errFailed}
	}
	out := outcome{kind: c.claim(c.account.providerRules, c.endpoint, o)}
	if c.verdict == conflicted {
		out.cause = &KeyConflictError{Provider: c.req.Provider, Key: c.key}
	}
	return out
}
