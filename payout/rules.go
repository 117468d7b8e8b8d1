package payout

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/payonce/payonce"
)

// This file decides what an order needs next. It does no I/O and reads no clock.

// intent is what one call may do to an order.
type intent struct {
	group payonce.Group
	// maxWithdrawal is the highest withdrawal key that it may be the first to use.
	maxWithdrawal int
	// ownCheck is the count of the check that it has had answered, if any. It makes
	// no more, since each may be charged for.
	ownCheck int
}

// call is an order's nth check or withdrawal.
type call struct {
	kind payonce.Kind
	n    int
}

// step is what an order needs next.
type step struct {
	call
	// If there is no call to make now, these say how the order stands.
	state State
	wait  time.Duration
	err   error
}

func review(err error) step { return step{state: Review, err: err} }

var (
	errUnfinished = errors.New("payout: the order is not finished")
	errSlowCheck  = errors.New("payout: when the check was answered it was older than Policy.MaxCheckAge, or than a restore")
	errOrderHeld  = fmt.Errorf("payout: the order is held until a person releases it: %w", payonce.ErrHeld)
	errRestored   = fmt.Errorf("payout: the KeyStore was restored, and may have lost this order's payout: %w", payonce.ErrNeedsReview)
)

func (p Policy) next(v view, in intent, now time.Time) step {
	if err := v.conflict(in.group); err != nil {
		return review(err)
	}
	if v.paid() {
		return step{state: Paid}
	}
	if err := v.stopped(); err != nil {
		return review(err)
	}

	withdrawal := last(v.withdrawals)
	s := p.nextCheck(v, in, now)
	switch {
	case withdrawal.State == payonce.StateParked, withdrawal.State == payonce.StateOpen:
		return p.nextUnsettled(v, s, now)
	case s.state == Blocked:
		return s
	case spent(withdrawal) && v.nextWithdrawal() > in.maxWithdrawal:
		return step{state: Rejected, err: withdrawal.Err}
	}
	return s
}

// stopped says why a person has stopped the order, if so.
func (v view) stopped() error {
	for _, op := range v.all() {
		if op.Held {
			return fmt.Errorf("payout: the operation %q is held until a person releases or resolves it: %w", op.RecordID, payonce.ErrHeld)
		}
	}
	for _, stray := range v.strays {
		if errors.Is(stray.Err, payonce.ErrOutcomeUnknown) {
			return fmt.Errorf("payout: the order's withdrawal %q may have run: %w", stray.RecordID, payonce.ErrNeedsReview)
		}
	}
	switch {
	case v.held:
		return errOrderHeld
	case v.restored:
		return errRestored
	}
	return nil
}

// nextCheck goes by the checks alone. It gives the withdrawal if they allow it.
func (p Policy) nextCheck(v view, in intent, now time.Time) step {
	check, n := last(v.checks), len(v.checks)
	another := step{call: call{payonce.KindCheck, n + 1}}
	switch {
	case n == 0, check.State == payonce.StateClosed:
		return another
	case errors.Is(check.Err, payonce.ErrKeyExpired):
		return another // its answer is lost, and checking twice does no harm
	case check.State == payonce.StateParked:
		return review(check.Err)
	case check.State != payonce.StateSucceeded:
		return step{call: call{payonce.KindCheck, n}}
	}

	if p.clears(check) {
		// A key is closed after a person's enquiry, which is reason to look again.
		outdated := in.ownCheck != n && !check.FirstSend.After(closedAt(last(v.withdrawals)))
		switch {
		case !outdated && !v.predatesRestore(check) && p.fresh(check, now):
			return step{call: call{payonce.KindWithdrawal, v.nextWithdrawal()}}
		case in.ownCheck == n:
			return p.afterFailure(errSlowCheck)
		}
		return another
	}

	answer := answerOf(check)
	err := fmt.Errorf("%w: check %q is %q", ErrNotCleared, answer.ID, answer.Status)
	wait := check.FirstSend.Add(p.RecheckAfter).Sub(now)
	switch pending := pendingInARow(v.checks); {
	case pending == 0:
		return step{state: Blocked, err: err}
	case pending >= p.MaxPendingChecks:
		return review(fmt.Errorf("%w, %d times in a row", err, pending))
	case in.ownCheck == n:
		return step{state: Pending, wait: p.RecheckAfter, err: err}
	case wait > 0:
		return step{state: Pending, wait: min(wait, p.RecheckAfter), err: err}
	}
	return another
}

// nextUnsettled is for an order whose withdrawal may have run, given what its
// checks call for. Only a restore, or a person, gives it a new check.
func (p Policy) nextUnsettled(v view, s step, now time.Time) step {
	withdrawal := last(v.withdrawals)
	var why error
	switch {
	case withdrawal.State == payonce.StateParked:
		return review(withdrawal.Err)
	case !now.Before(withdrawal.SendBy), s.kind == payonce.KindCheck && s.n > len(v.checks) && !v.predatesRestore(last(v.checks)):
		why = ErrCheckTooOld
	case s.kind == "":
		why = s.err
	default:
		return s
	}
	return review(fmt.Errorf("%w, and its withdrawal %q may have run: %w", why, withdrawal.RecordID, payonce.ErrNeedsReview))
}

// overruled reports whether Recover could send a withdrawal that the latest check
// does not allow.
func (p Policy) overruled(v view, now time.Time) bool {
	check := last(v.checks)
	return sendable(last(v.withdrawals), now) && check.State == payonce.StateSucceeded && (!p.clears(check) || !p.fresh(check, now))
}

// predatesRestore reports whether the store may have lost a check that came after this one.
func (v view) predatesRestore(check payonce.Operation) bool {
	return !check.AfterRestore.Equal(v.restoredAt)
}

func sendable(withdrawal payonce.Operation, now time.Time) bool {
	return withdrawal.State == payonce.StateOpen && !withdrawal.Held && withdrawal.Reason == "" && now.Before(withdrawal.SendBy)
}

// pendingInARow counts the latest checks that are pending, back to one that a
// person asked for.
func pendingInARow(checks []payonce.Operation) (n int) {
	for _, check := range slices.Backward(checks) {
		if !isPending(answerOf(check).Status) {
			break
		}
		if n++; slices.ContainsFunc(check.History.Decisions, is(payonce.ActionAsked)) {
			break
		}
	}
	return n
}

// closedAt is when a person closed a withdrawal, or zero.
func closedAt(withdrawal payonce.Operation) time.Time {
	if withdrawal.State != payonce.StateClosed {
		return time.Time{}
	}
	if i := slices.IndexFunc(withdrawal.History.Decisions, is(payonce.ActionNotRun)); i >= 0 {
		return withdrawal.History.Decisions[i].Time
	}
	return withdrawal.Updated
}

func is(action payonce.Action) func(payonce.Decision) bool {
	return func(d payonce.Decision) bool { return d.Action == action }
}

// afterFailure says how an order stands after an error that its records do not
// explain. It never says Rejected or Blocked, which only the records can prove.
func (p Policy) afterFailure(err error) step {
	for _, lasting := range []error{payonce.ErrNeedsReview, payonce.ErrKeyConflict, payonce.ErrInvalidRequest} {
		if errors.Is(err, lasting) {
			return review(err)
		}
	}
	s := step{state: Pending, wait: min(p.RecheckAfter, 10*time.Second), err: err}
	if failed := (*payonce.Error)(nil); errors.As(err, &failed) {
		s.wait = max(s.wait, failed.RetryAfter)
	}
	return s
}

// afterCall is afterFailure for a call that left the order needing that same call.
func (p Policy) afterCall(kind payonce.Kind, err error) step {
	// Leeri will go on refusing a bad address, but a lack of credits passes.
	var answer *payonce.APIError
	if kind == payonce.KindCheck && errors.Is(err, payonce.ErrRejected) &&
		errors.As(err, &answer) && answer.StatusCode != http.StatusPaymentRequired {
		return review(err)
	}
	return p.afterFailure(cmp.Or(err, errUnfinished))
}
