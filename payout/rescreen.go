package payout

import (
	"context"
	"fmt"

	"github.com/payonce/payonce"
)

// Rescreen makes a new check of an order, in the name of the person who asked for
// it, and returns how the order then stands. It pays nothing: if the order is then
// [Pending], call [Payer.Pay]. The error is nil if Leeri answered, whatever the
// status. An order that is paid or held is refused, as is any during a restore.
//
// The new check replaces the earlier ones: from a second after it is begun, no process
// starts a request on their word. If one may have started, the order is not [Blocked]
// but in [Review].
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
	v, err := p.look(ctx, f.ID)
	switch {
	case err != nil:
		return err
	case payonce.Trim(note.By) == "":
		return invalid("Note.By is required")
	case v.conflict(f.group) != nil:
		return v.conflict(f.group)
	case v.paid():
		return fmt.Errorf("payout: order %q is paid: %w", f.ID, payonce.ErrAlreadySettled)
	case v.held:
		return errOrderHeld
	case v.restored:
		return errRestored
	}
	n := len(v.checks) + 1
	if last(v.checks).State == payonce.StateNotExecuted {
		n-- // that check was never made, and its key is free
	}
	_, err = p.screen(ctx, f, v, n, payonce.WithNote(note))
	return err
}
