package op

import (
	"time"

	"github.com/payonce/payonce/internal/body"
)

// The changes in this file leave Updated alone: they tell nothing new about the
// operation.

// Reported notes that Recover's handler has heard the claim. Unless that is all
// that Recover will have to say, the record only goes to the back of the line.
func (r Record) Reported(told Outcome, now time.Time) Record {
	var complete bool
	switch {
	case r.State != StateOpen:
		// Recover tells again what the marks have changed for now.
		complete = told.Claim == r.Outcome(Marks{}, now).Claim
	case r.Held:
		complete = told.Claim == Held
	default:
		complete = told.Why == ReasonLapsed || told.Claim == NeedsReview && r.Withheld(ByRecover) != ""
	}
	if !complete {
		return r.Postponed(now)
	}
	r.Version, r.Unreported, r.Visited = r.Version+1, false, time.Time{}
	return r
}

// Postponed puts the record at the back of Recover's line.
func (r Record) Postponed(now time.Time) Record {
	r.Version, r.Visited = r.Version+1, now.UTC()
	return r
}

// Prunable reports whether the operation was settled by the cutoff, and neither a person
// nor a handler has yet to deal with it.
func (r Record) Prunable(cutoff time.Time) bool {
	return !r.Undecided() && !r.Held && !r.Unreported && !r.Pruned() && !r.Updated.After(cutoff)
}

// Prune drops the bodies of an operation that is prunable.
func (r Record) Prune(cutoff time.Time) Record {
	if !r.Prunable(cutoff) {
		return r
	}
	r.Version++
	return r.WithoutBodies()
}

// WithoutBodies drops all that is not needed to answer a repeat.
func (r Record) WithoutBodies() Record {
	if !r.Pruned() {
		r.BodyHash, r.BatchSize = body.Hash(r.Body), r.Items()
	}
	if r.Endpoint() == CreateCheck {
		r.CheckStatus = body.Clip(body.Status(r.Answer))
	}
	if r.Failure != nil {
		failure := *r.Failure
		failure.Message = ""
		r.Failure = &failure
	}
	r.Body, r.Answer = nil, nil
	return r
}

// Items is how many items a batch sent, or 0 if that is not known.
func (r Record) Items() int {
	if r.Pruned() || !r.Endpoint().Batch {
		return r.BatchSize
	}
	return body.CountItems(r.Body)
}
