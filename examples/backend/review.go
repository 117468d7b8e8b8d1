package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/payonce/payonce"
)

// decision is what a person concluded about an order in review.
type decision struct {
	// Outcome is "ran" or "not_run" if the payout may have been sent, as Aeses
	// confirms, and otherwise "screen_again" or "cancel". None skips screening.
	Outcome      string `json:"outcome"`
	WithdrawalID string `json:"withdrawal_id"`
	// AskedAt is when Aeses was asked, for "not_run": a retry may have paid since.
	AskedAt string `json:"asked_at"`

	asked time.Time
}

func (d *decision) validate() error {
	d.WithdrawalID = trim(d.WithdrawalID)
	switch {
	case !slices.Contains([]string{"ran", "not_run", "screen_again", "cancel"}, d.Outcome):
		return fmt.Errorf(`%w: outcome must be "ran", "not_run", "screen_again" or "cancel"`, errBadInput)
	case (d.Outcome == "ran") != (d.WithdrawalID != ""):
		return fmt.Errorf(`%w: withdrawal_id goes with the outcome "ran", and with no other`, errBadInput)
	case (d.Outcome == "not_run") != (d.AskedAt != ""):
		return fmt.Errorf(`%w: asked_at, the time at which Aeses was asked, goes with the outcome "not_run", and with no other`, errBadInput)
	case d.Outcome == "not_run":
		asked, err := time.Parse(time.RFC3339, trim(d.AskedAt))
		if err != nil || asked.IsZero() || asked.After(time.Now()) {
			return fmt.Errorf("%w: asked_at must be a past time in RFC 3339, such as 2006-01-02T15:04:05Z", errBadInput)
		}
		d.asked = asked
	}
	return nil
}

// String is the same for a decision and its repeat.
func (d *decision) String() string {
	return fmt.Sprintf("%s %q %s", d.Outcome, d.WithdrawalID, d.asked.UTC().Format(time.RFC3339Nano))
}

// resolve takes an order out of review. The KeyStore hears first, so that the
// payout key is never sent again; after a crash, repeat the same decision.
func (s *service) resolve(ctx context.Context, o order, d decision) (order, error) {
	payouts, err := s.client.Operations.Find(ctx, o.PayoutKey)
	if err != nil {
		return order{}, err
	}

	next, sent := o, len(payouts) > 0
	switch {
	case o.State == review && !sent && d.Outcome == "screen_again":
		next = o.unscreened() // as often as a check sends it back to review
	case d.String() == o.lastDecision, d.Outcome == "ran" && d.WithdrawalID == o.WithdrawalID:
		return o, nil // already done
	case o.State != review:
		err = fmt.Errorf("%w: the order is %s, not in review", errWrongState, o.State)
	case sent && d.Outcome == "ran":
		err = s.client.Operations.Resolve(ctx, payouts[0].RecordID, payonce.Ran(d.WithdrawalID))
		next.State, next.WithdrawalID, next.Note = paid, d.WithdrawalID, ""
	case sent && d.Outcome == "not_run":
		// From here the key gives ErrKeyClosed, so the order may take another.
		err = s.client.Operations.Resolve(ctx, payouts[0].RecordID, payonce.NotRun(d.asked))
		next.State, next.Note = rejected, "resolved as not run"
	case sent:
		err = fmt.Errorf(`%w: the payout may have been sent, so answer "ran" or "not_run"`, errWrongState)
	case d.Outcome == "cancel":
		next.State = cancelled
	default:
		err = fmt.Errorf(`%w: no payout was sent, so answer "screen_again" or "cancel"`, errWrongState)
	}
	if err != nil {
		return order{}, err
	}
	next.lastDecision = d.String()
	return s.orders.update(ctx, o, next)
}
