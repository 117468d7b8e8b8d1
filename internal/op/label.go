package op

import (
	"slices"
	"strings"
)

// A label is what a store can list records by. It is part of the stored format.
const (
	// LabelAny matches every record in a query. As a label it is on successes: they
	// are most of the table, so an index entry for each would only slow every call.
	LabelAny  = ""
	LabelOpen = "open"
	LabelHeld = "held"

	labelParked     = "parked"
	labelUnreported = "unreported"
	prunedSuffix    = "_pruned"
)

// settledLabels differ from format 1's where its records may open as parked, so that
// looking for those never reads a newer one.
var settledLabels = map[State]string{StateRejected: "refused", StateNotExecuted: "freed", StateClosed: "closed"}

var doubtedLabels = []string{"not_executed", "not_executed" + prunedSuffix, "rejected", "rejected" + prunedSuffix}

var (
	// RecoverLabels are those of the records that Recover may have work on.
	RecoverLabels = slices.Concat([]string{LabelOpen, labelUnreported}, doubtedLabels)
	// UnsettledLabels are those of what may be open, parked, held or unreported.
	UnsettledLabels = slices.Concat(RecoverLabels, []string{LabelHeld, labelParked})
)

// Label returns the record's label.
func (r Record) Label() string {
	switch {
	case r.Unreported && r.State != StateOpen:
		return labelUnreported
	case r.Held && !r.Unreported:
		return LabelHeld
	case r.Undecided():
		return string(r.State)
	case r.State == StateSucceeded && r.Pruned():
		return string(r.State) + prunedSuffix
	case r.Pruned():
		return settledLabels[r.State] + prunedSuffix
	}
	return settledLabels[r.State]
}

// LabelsOf lists the labels to query for a state, or for any if it is empty.
func LabelsOf(state State) []string {
	switch state {
	case "", StateSucceeded:
		return []string{LabelAny}
	case StateOpen:
		return []string{LabelOpen, LabelHeld}
	case StateParked:
		return UnsettledLabels
	}
	own := settledLabels[state]
	return slices.Concat([]string{labelUnreported, LabelHeld, own, own + prunedSuffix}, doubtedLabels)
}

// MayBePrunable spares Prune the decoding of most records that it would leave.
func MayBePrunable(label string) bool {
	waiting := []string{LabelOpen, LabelHeld, labelParked, labelUnreported}
	return !strings.HasSuffix(label, prunedSuffix) && !slices.Contains(waiting, label)
}
