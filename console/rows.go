package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// A row is what a table shows of an operation. It keeps no request or answer.
type row struct {
	place
	Name, Order string
	Kind        payonce.Kind
	Details     payonce.Details
	Colour      explain.Standing
	State       string
	CheckStatus string
}

func rowOf(op payonce.Operation) row {
	order, _ := payout.OrderID(op.Group.Name)
	colour := explain.StandingOf(op)
	if colour == explain.Ran && explain.IsCheck(op) {
		colour = explain.NotRun // green would read as "cleared"
	}
	return row{
		place: placeOf(op), Name: cmp.Or(order, op.Key, op.RecordID), Order: order, Kind: op.Kind, Details: op.Request.Details(),
		Colour: colour, State: explain.State(op), CheckStatus: explain.CheckStatus(op),
	}
}

func rowsOf(ops []payonce.Operation) []row {
	rows := make([]row, len(ops))
	for i, op := range ops {
		rows[i] = rowOf(op)
	}
	return rows
}

// A place is an operation's position in a list that starts with the oldest.
type place struct {
	Began    time.Time
	RecordID string
}

func placeOf(op payonce.Operation) place { return place{explain.Began(op), op.RecordID} }

func (p place) compare(other place) int {
	return cmp.Or(p.Began.Compare(other.Began), strings.Compare(p.RecordID, other.RecordID))
}

// oldest keeps the oldest few of the operations that it is given.
type oldest struct {
	limit int
	given int
	rows  []row
}

func (o *oldest) add(op payonce.Operation) {
	o.given++
	i, _ := slices.BinarySearchFunc(o.rows, placeOf(op), func(r row, p place) int { return r.compare(p) })
	if i < o.limit {
		o.rows = slices.Insert(o.rows, i, rowOf(op))
		o.rows = o.rows[:min(len(o.rows), o.limit)]
	}
}
