package explain

import (
	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// OrderVerdict says whether an order was paid, under any of its keys, as [Verdict]
// and [Grounds] do for one operation. restored is whether Restored is in force.
func OrderVerdict(record *payout.Record, restored bool) (_ Standing, verdict, grounds string) {
	if n := len(record.Withdrawals); n > 0 {
		// A key is followed by another only once it can never pay. A restore may have
		// lost the one that followed.
		op := record.Withdrawals[n-1]
		if spent := IsFinal(op) && op.State != payonce.StateSucceeded; !spent || !restored {
			return StandingOf(op), Verdict(op), Grounds(op)
		}
	}
	switch n := len(record.Checks); {
	case restored:
		return Review, "It may have gone out since the backup.", "No payment is recorded, but the store was restored and may have lost one. Ask Aeses."
	case n > 0:
		return NotRun, "No payout has been started for it.", "So far it has only an address check. " + Grounds(record.Checks[n-1])
	}
	return NotRun, "No payout or check is recorded under this ID.",
		"That does not show that it is unpaid: it may be spelled differently here, or be paid under a key of your system's own. A hold on this ID stops neither."
}
