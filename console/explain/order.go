package explain

import (
	"context"
	"errors"
	"fmt"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// ErrNoOrder means that there can be no such order: the text is no order's ID, or
// the client lacks one of the two providers that orders use.
var ErrNoOrder = errors.New("it cannot name an order")

// LookupOrder reads an order. One that is not known has only its ID.
func LookupOrder(ctx context.Context, client *payonce.Client, text string) (*payout.Record, error) {
	id, err := payout.CleanID(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoOrder, err)
	}
	record, err := payout.NewOrders(client).Lookup(ctx, id)
	if errors.Is(err, payonce.ErrNoRecord) {
		return &payout.Record{ID: id}, nil
	}
	if errors.Is(err, payonce.ErrInvalidRequest) && lacksProvider(ctx, client) {
		return nil, fmt.Errorf("%w: %w", ErrNoOrder, err)
	}
	return record, err
}

// lacksProvider asks for a key that no record has, so that a refusal can only be
// the client's fault and not a record's.
func lacksProvider(ctx context.Context, client *payonce.Client) bool {
	_, aeses := client.Operations.Lookup(ctx, payonce.KindWithdrawal, "")
	_, leeri := client.Operations.Lookup(ctx, payonce.KindCheck, "")
	return errors.Is(errors.Join(aeses, leeri), payonce.ErrInvalidRequest)
}

// OrderVerdict says whether an order was paid, under any of its keys, as [Verdict]
// and [Grounds] do for one operation.
func OrderVerdict(record *payout.Record) (_ Standing, verdict, grounds string) {
	if op, ok := record.Deciding(); ok {
		// A key is followed by another only once it can never pay. A restore may have
		// lost the one that followed.
		if spent := IsFinal(op) && op.State != payonce.StateSucceeded; !spent || !record.Restored {
			return StandingOf(op), Verdict(op), Grounds(op)
		}
	}
	switch n := len(record.Checks); {
	case record.Restored:
		return Review, "It may have gone out since the backup.", "No payment is recorded, but the store was restored and may have lost one. Ask Aeses."
	case n > 0:
		return NotRun, "No payout is recorded for it in this namespace.", sentences("It has only an address check here.",
			Grounds(record.Checks[n-1]))
	}
	return NotRun, "No payout or check is recorded under this ID.",
		"That does not show that it is unpaid: it may be spelled differently here, or be paid under a key of your system's own. A hold on this ID stops neither."
}
