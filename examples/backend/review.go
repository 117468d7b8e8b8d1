package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/payonce/payonce"
)

// decision is what a person concluded about an order in review.
type decision struct {
	// Outcome is "ran" or "not_run" if the payout may have been sent, as Aeses
	// confirms, and otherwise "screen_again" or "cancel". None skips screening.
	Outcome      string `json:"outcome"`
	WithdrawalID string `json:"withdrawal_id"`
}

func (d *decision) validate() error {
	d.WithdrawalID = strings.TrimSpace(d.WithdrawalID)
	switch {
	case !slices.Contains([]string{"ran", "not_run", "screen_again", "cancel"}, d.Outcome):
		return fmt.Errorf(`%w: outcome must be "ran", "not_run", "screen_again" or "cancel"`, errBadInput)
	case (d.Outcome == "ran") != (d.WithdrawalID != ""):
		return fmt.Errorf(`%w: withdrawal_id goes with the outcome "ran", and with no other`, errBadInput)
	}
	return nil
}

// resolve takes an order out of review. The KeyStore hears first, so that the
// payout key is never sent again; after a crash, repeat the same decision.
func (s *service) resolve(ctx context.Context, o order, d decision) (order, error) {
	if o.State != review {
		return order{}, fmt.Errorf("%w: the order is %s, not in review", errWrongState, o.State)
	}
	payouts, err := s.client.Operations.Find(ctx, o.PayoutKey)
	if err != nil {
		return order{}, err
	}

	next, sent := o, len(payouts) > 0
	switch {
	case sent && d.Outcome == "ran":
		err = s.client.Operations.Resolve(ctx, payouts[0].RecordID, payonce.Ran(d.WithdrawalID))
		next.State, next.WithdrawalID, next.Note = paid, d.WithdrawalID, ""
	case sent && d.Outcome == "not_run":
		// From here the key gives ErrKeyClosed, so the order may take another.
		err = s.client.Operations.Resolve(ctx, payouts[0].RecordID, payonce.NotRun())
		next.State, next.Note = rejected, "resolved as not run"
	case sent:
		err = fmt.Errorf(`%w: the payout may have been sent, so answer "ran" or "not_run"`, errWrongState)
	case d.Outcome == "screen_again":
		next = o.unscreened()
	case d.Outcome == "cancel":
		next.State = cancelled
	default:
		err = fmt.Errorf(`%w: no payout was sent, so answer "screen_again" or "cancel"`, errWrongState)
	}
	if err != nil {
		return order{}, err
	}
	return s.orders.update(ctx, o, next)
}
