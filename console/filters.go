package console

import (
	"math"
	"slices"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

// A view is a set of operations that the list can show.
type view struct {
	Name, Label string
	// has picks from the unsettled operations. A view without it has those in
	// state, or all.
	has   func(payonce.Operation) bool
	state payonce.State
}

var (
	waitingView     = view{Name: "waiting", Label: "All that are waiting", has: standing(explain.Review, explain.Held, explain.Unconfirmed)}
	reviewView      = view{Name: "review", Label: "Needs review", has: standing(explain.Review)}
	heldView        = view{Name: "held", Label: "Held", has: explain.IsHeld}
	unconfirmedView = view{Name: "unconfirmed", Label: "Unconfirmed", has: standing(explain.Unconfirmed)}
	unreportedView  = view{Name: "unreported", Label: "Unreported", has: func(op payonce.Operation) bool { return op.Unreported }}

	views = []view{
		waitingView, reviewView, heldView, unconfirmedView, unreportedView,
		{Name: "succeeded", Label: "Paid, checked or done", state: payonce.StateSucceeded},
		{Name: "rejected", Label: "Rejected", state: payonce.StateRejected},
		{Name: "not-executed", Label: "Did not run", state: payonce.StateNotExecuted},
		{Name: "closed", Label: "Closed", state: payonce.StateClosed},
		{Name: "all", Label: "Everything"},
	}
)

func standing(among ...explain.Standing) func(payonce.Operation) bool {
	return func(op payonce.Operation) bool { return slices.Contains(among, explain.StandingOf(op)) }
}

// A band is a range of ages, from the end of the band before it.
type band struct {
	Name, Label string
	under       time.Duration
}

const day = 24 * time.Hour

var bands = []band{
	{"hour", "Under 1 hour", time.Hour},
	{"6-hours", "1–6 hours", 6 * time.Hour},
	{"day", "6–24 hours", day},
	{"3-days", "1–3 days", 3 * day},
	{"week", "3–7 days", 7 * day},
	{"older", "Over 7 days", math.MaxInt64},
}

// bandOf returns an index into bands.
func bandOf(op payonce.Operation, now time.Time) int {
	age, i := now.Sub(explain.Began(op)), 0
	for i < len(bands)-1 && age >= bands[i].under {
		i++
	}
	return i
}
