package payout

import (
	"errors"
	"time"

	"github.com/payonce/payonce"
)

// State is where an order stands.
type State string

// The states of an order. Only Paid is final.
const (
	// Paid means that Aeses accepted the payout.
	Paid State = "paid"
	// Pending means that the order is under way, and may have been paid: the check
	// is pending, an outcome is not known yet, or a call failed. Repeat the call
	// after Result.RetryAfter.
	Pending State = "pending"
	// Rejected means that nothing was paid: Aeses refused the withdrawal, or a
	// person closed it. Call [Payer.Retry] once the cause is gone, as after a top-up.
	Rejected State = "rejected"
	// Blocked means that nothing was paid, since the check's status is not cleared.
	// It stays so until a person calls [Payer.Rescreen].
	Blocked State = "blocked"
	// Review means that a person must look, and that the order may have been paid.
	// It is held, invalid or pending too often, repeating cannot settle it, or its
	// ID has other details.
	Review State = "review"
)

// Result is how an order stands.
type Result struct {
	OrderID string
	State   State
	// Withdrawal is set if the order is Paid. After pruning or a person's decision
	// it has only its ID.
	Withdrawal *payonce.Withdrawal
	// RetryAfter is how long to wait before repeating the call for a Pending order.
	RetryAfter time.Duration
	// Try counts the withdrawal keys that the order has used: see [Payer.RetryOnce].
	Try int
	// CheckID and CheckStatus are those of the latest check, if it has an answer.
	// They are not read for an order that was already paid.
	CheckID, CheckStatus string
	// New is set by [Payer.Preview] and [Payer.Status] if the order has no record.
	New bool
	// Err says why the order is not Paid. It may be the error of one check or
	// withdrawal, so act on State, which speaks for the whole order.
	Err error
}

// Causes that Result.Err may match, besides those of package payonce.
var (
	// ErrNotCleared means that the latest check has a status that the policy does
	// not list, such as "pending".
	ErrNotCleared = errors.New("payout: the address is not cleared")
	// ErrCheckTooOld means that a withdrawal's outcome is unknown, and that its check
	// no longer allows sending it again to find out.
	ErrCheckTooOld = errors.New("payout: the check is too old to pay on")
)
