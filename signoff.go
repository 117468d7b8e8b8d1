package payonce

import (
	"context"
	"errors"
	"time"
)

const (
	// signOffTimeout bounds the recording of an outcome, which goes ahead even
	// when the caller's context has ended.
	signOffTimeout = 10 * time.Second
	// largeRecord is the size above which a store may have refused a record for
	// its size alone.
	largeRecord = 1 << 20
)

// signOff records what the attempts showed and withdraws the call as a sender. It
// returns the outcome, which depends on what other senders have done meanwhile.
func (c *call) signOff(ctx context.Context) (out outcome) {
	if c.recordID == "" {
		return c.conclude(others{none: c.generated})
	}
	c.record, c.storeErr = c.write(ctx, c.record, func(r *record, now time.Time) (write bool) {
		if c.verdict == succeeded {
			return c.recordSuccess(r)
		}
		out, write = c.recordFailure(r, now)
		return write
	})

	switch {
	case c.storeErr == nil:
	case c.verdict == succeeded && len(c.req.Body)+len(c.last.body) > largeRecord:
		c.recordLargeSuccess(ctx)
	case errors.Is(out.kind, ErrNotExecuted):
		// The record may still be open, and an open record may be sent later.
		out = outcome{kind: ErrOutcomeUnknown}
	}
	return out
}

// recordLargeSuccess follows a failed write. If a second fails too, the size is
// the likely cause, and the outcome alone makes a repeat safe. A batch stays open
// instead, since its answer is all that it is for.
func (c *call) recordLargeSuccess(ctx context.Context) {
	c.record, c.storeErr = c.write(ctx, nil, func(r *record, _ time.Time) bool { return c.recordSuccess(r) })
	if c.storeErr != nil && !c.endpoint.batch {
		_, _ = c.write(ctx, nil, func(r *record, _ time.Time) bool { // storeErr still tells of the loss
			write := c.recordSuccess(r)
			r.prune()
			return write
		})
	}
}

// write updates the record, reading it first if r is nil.
func (c *call) write(ctx context.Context, r *record, change func(*record, time.Time) bool) (_ *record, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), signOffTimeout)
	defer cancel()
	if r == nil {
		if r, err = c.ledger().load(ctx, c.recordID); err != nil {
			return nil, err
		}
	}
	return c.ledger().update(ctx, r, change)
}

// recordSuccess overrides every state but an earlier success: it is a fact.
func (c *call) recordSuccess(r *record) (write bool) {
	if r.State == StateSucceeded || !r.holds(c.req) {
		return false
	}
	ans := c.last
	ans.header = nil // not stored
	ans = c.account.scrubbed(ans)
	if ans.resourceID == "" {
		ans.resourceID = c.endpoint.resourceID(ans.body)
	}
	// If the merchant was told that it had not run, Recover must put that right.
	contradicts := r.State != StateOpen && r.State != StateParked
	r.settle(StateSucceeded, "", c.origin == byRecover || contradicts)
	r.Status, r.RequestID, r.ResourceID, r.Error = ans.status, ans.requestID, ans.resourceID, nil
	if !r.pruned() {
		r.answer = ans.body
	}
	return true
}

func (c *call) recordFailure(r *record, now time.Time) (out outcome, write bool) {
	registered := r.removeSender(c.senderID)
	switch {
	case !r.holds(c.req), !registered && (r.State == StateOpen || r.State == StateNotExecuted):
		// The call outlived its registration, so the record no longer speaks for it.
		return outcome{kind: ErrOutcomeUnknown}, false
	case r.State != StateOpen && r.State != StateParked:
		return r.outcome(now), false
	}

	out = c.conclude(r.others(now))
	if c.mayHaveRun {
		r.noteUnanswered(now.Add(liveGrace))
	}
	if r.State == StateParked {
		if c.verdict != conflicted {
			out = r.outcome(now)
		}
		return out, registered
	}

	if c.apiErr != nil {
		r.Error = (*storedError)(c.apiErr)
	}
	unreported := c.origin == byRecover
	switch {
	case errors.Is(out.kind, ErrRejected) && c.account.storesErrors:
		r.settle(StateRejected, "", unreported)
	case errors.Is(out.kind, ErrRejected):
		r.settle(StateNotExecuted, reasonRefused, unreported)
	case errors.Is(out.kind, ErrNotExecuted):
		r.settle(StateNotExecuted, "", unreported)
	case errors.Is(out.kind, ErrKeyConflict):
		r.park(reasonConflict)
	case errors.Is(out.kind, ErrKeyExpired):
		r.park(reasonExpired)
	case errors.Is(out.kind, ErrNeedsReview):
		r.park(reasonStuck)
	}
	return out, true
}
