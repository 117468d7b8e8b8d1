package op_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/payonce/payonce/internal/op"
)

// Labels are stored, so these must never change.
func TestLabel(t *testing.T) {
	for name, tt := range map[string]struct {
		record op.Record
		want   string
	}{
		"open":                     {op.Record{State: op.StateOpen, Unreported: true}, "open"},
		"open, held, unreported":   {op.Record{State: op.StateOpen, Held: true, Unreported: true}, "open"},
		"open and held":            {op.Record{State: op.StateOpen, Held: true}, "held"},
		"parked":                   {op.Record{State: op.StateParked}, "parked"},
		"parked and unreported":    {op.Record{State: op.StateParked, Unreported: true}, "unreported"},
		"succeeded":                {op.Record{State: op.StateSucceeded}, ""},
		"succeeded and unreported": {op.Record{State: op.StateSucceeded, Unreported: true}, "unreported"},
		"succeeded and pruned":     {op.Record{State: op.StateSucceeded, BodyHash: "x"}, "succeeded_pruned"},
		"rejected":                 {op.Record{State: op.StateRejected}, "refused"},
		"not executed":             {op.Record{State: op.StateNotExecuted}, "freed"},
		"not executed and held":    {op.Record{State: op.StateNotExecuted, Held: true}, "held"},
		"not executed and pruned":  {op.Record{State: op.StateNotExecuted, BodyHash: "x"}, "freed_pruned"},
		"closed":                   {op.Record{State: op.StateClosed}, "closed"},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tt.want, tt.record.Label()) })
	}
}

func TestEveryScanFindsItsRecords(t *testing.T) {
	for _, state := range op.States {
		for flags := range 8 {
			r := op.Record{Provider: op.Aeses, State: state, Held: flags&1 != 0, Unreported: flags&2 != 0}
			if flags&4 != 0 {
				r.BodyHash = "x"
			}
			label, what := r.Label(), []any{"%s, held %t, unreported %t, pruned %t", state, r.Held, r.Unreported, r.Pruned()}

			labels := op.LabelsOf(state)
			assert.True(t, slices.Contains(labels, label) || slices.Contains(labels, op.LabelAny), what...)
			if r.Unreported || state == op.StateOpen && !r.Held {
				assert.Contains(t, op.RecoverLabels, label, what...)
			}
			assert.Equal(t, r.Undecided() || r.Held || r.Unreported, slices.Contains(op.UnsettledLabels, label), what...)
			assert.Equal(t, r.Prune(epoch).Version != r.Version, op.MayBePrunable(label), what...)
		}
	}
}
