package payout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/payonce/payonce"
)

// Rescreen makes a new check of an order, in the name of the person who asked for
// it, and returns how the order then stands. It pays nothing: if the order is then
// [Pending], call [Payer.Pay]. The error is nil if Leeri answered, whatever the
// status. An order that is paid or held is refused.
//
// The new check replaces the earlier ones, so Rescreen stops what they allowed. A
// withdrawal whose outcome is unknown is held first. If the order was cleared, or
// might yet have been, and the new check does not clear it, the order is held too.
// A person must release either hold.
func (p *Payer) Rescreen(ctx context.Context, order Order, note payonce.Note) (Result, error) {
	f, err := order.freeze()
	if err != nil {
		return Result{OrderID: order.ID, State: Review, Err: err}, err
	}
	err = p.rescreen(ctx, f, note)
	res, readErr := p.standing(ctx, f.ID, f.group)
	if err == nil {
		err = readErr
	}
	return res, err
}

func (p *Payer) rescreen(ctx context.Context, f frozen, note payonce.Note) error {
	v, err := p.look(ctx, f.ID, true)
	switch {
	case err != nil:
		return err
	case trim(note.By) == "":
		return invalid("Note.By is required")
	case v.conflict(f.group) != nil:
		return v.conflict(f.group)
	case v.paid():
		return fmt.Errorf("payout: order %q is paid: %w", f.ID, payonce.ErrAlreadySettled)
	case v.held:
		return errOrderHeld
	}
	// Before the check, so that no crash leaves it to Recover.
	if err := p.holdWithdrawal(ctx, v, note); err != nil {
		return err
	}

	earlier, n := last(v.checks), len(v.checks)+1
	if earlier.State == payonce.StateNotExecuted {
		n-- // that check was never made, and its key is free
	}
	check, err := p.screen(ctx, f, key(f.ID, payonce.KindCheck, n), payonce.WithNote(note))
	if p.policy.clears(check) || !p.policy.mayAllow(earlier, time.Now()) {
		return err
	}

	// A Pay that read the earlier check may be about to send, and only a hold on
	// the order reaches it. Or it may have begun a withdrawal meanwhile.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	note.Reason = "a new check did not clear an order that may have been under way"
	if holdErr := p.Hold(ctx, f.ID, note); holdErr != nil {
		return errors.Join(err, holdErr)
	}
	v, readErr := p.read(ctx, f.ID)
	return errors.Join(err, readErr, p.holdWithdrawal(ctx, v, note))
}

// mayAllow reports whether a check allows a payout, or may once it is answered.
func (p Policy) mayAllow(check payonce.Operation, now time.Time) bool {
	return p.fresh(check, now) && (p.clears(check) || check.State == payonce.StateOpen || check.SenderLive)
}
