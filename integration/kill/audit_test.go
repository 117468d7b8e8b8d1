//go:build unix

package kill_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// strandings counts the records that were left open by kills alone: no call for
// them ever returned.
type strandings struct {
	open, withEffect int
	seen             map[string]bool
}

// count must run while no worker does.
func (s *strandings) count(t *testing.T, client *payonce.Client, sim *payoncetest.Simulator, b *book) {
	histories := b.snapshot()
	for key := range stored(t, client, payonce.StateOpen) {
		if h, plain := histories[key]; !plain || s.seen[key] || len(h.where(caller, ended)) > 0 {
			continue
		}
		s.seen[key] = true
		s.open++
		if len(sim.Effects(key)) > 0 {
			s.withEffect++
		}
	}
}

// stored lists the operations in a state, or all of them, by key.
func stored(t *testing.T, client *payonce.Client, state payonce.State) map[string]payonce.Operation {
	byKey := map[string]payonce.Operation{}
	for params := (payonce.ListParams{State: state, Limit: 1000}); ; {
		page, err := client.Operations.List(t.Context(), params)
		require.NoError(t, err)
		for _, op := range page.Operations {
			require.NotEmpty(t, op.State, "%s cannot be read: %v", op.RecordID, op.Err)
			byKey[op.Key] = op
		}
		if params.After = page.Next; page.Next == "" {
			return byKey
		}
	}
}

type totals struct {
	Orders, Shared                       int
	Effects, StoredWithID, LeftForReview int
	KnownOnlyByRecover, FinallyRefused   int
	Duplicates, Faulty                   int
}

// effectsByAddress traces each effect to its order, whatever key it carried.
func effectsByAddress(t *testing.T, sim *payoncetest.Simulator, b *book, p *payroll) map[string][]payoncetest.Effect {
	histories, effects := b.snapshot(), map[string][]payoncetest.Effect{}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range sim.AllEffects() {
		var body struct{ Address string }
		require.NoError(t, json.Unmarshal(e.Body, &body))
		require.True(t, histories[body.Address].Key != "" || p.byID[body.Address] != nil, "an effect of no order: %s", e.Body)
		effects[body.Address] = append(effects[body.Address], e)
	}
	return effects
}

// audit holds each order's record and reports against its effects.
func audit(t *testing.T, client *payonce.Client, effects map[string][]payoncetest.Effect, b *book) (sum totals) {
	histories, operations := b.snapshot(), stored(t, client, "")
	examples := map[string]string{} // one order for each kind of fault
	for key, h := range histories {
		a := account{history: h, op: operations[key]}
		for _, e := range effects[key] {
			a.effects = append(a.effects, e.ID)
		}
		a.addTo(&sum)
		if fault := a.fault(); fault != "" {
			sum.Faulty++
			examples[fault] = fmt.Sprintf("%v, effects %v, stored as %q %s, reports %v", a.order, a.effects, a.op.State, a.op.ResourceID, a.reports)
		}
	}
	for fault, example := range examples {
		assert.Fail(t, fault, example)
	}
	return sum
}

// account is everything known about one order after recovery.
type account struct {
	history
	op      payonce.Operation // zero if there is no record
	effects []string          // their IDs
}

// fault says which promise was broken, if any.
func (a account) fault() string {
	ran := len(a.effects) > 0
	for _, r := range a.reports {
		switch r.Outcome {
		case success:
			if !slices.Contains(a.effects, r.ID) {
				return "a worker was told of a success that did not happen"
			}
		case "", rejected, notExecuted, needsReview, unknown:
		default:
			return "a worker met a conflict or an invalid request"
		}
	}
	switch state := a.op.State; {
	case len(a.effects) > 1:
		return "an order took effect more than once"
	case ran && a.finallyRefused():
		return "an order took effect although it was said not to"
	case state == payonce.StateOpen:
		return "Recover left an order open"
	case state == payonce.StateParked && !a.recoverSaid(needsReview):
		return "Recover did not report a parked order"
	case state == payonce.StateSucceeded && !slices.Contains(a.effects, a.op.ResourceID):
		return "a stored success has the wrong ID"
	case a.knownOnlyByRecover() && !a.recoverSaid(success):
		return "Recover did not report a success that it found"
	case ran && state != payonce.StateSucceeded && state != payonce.StateParked:
		return "an effect is neither stored nor up for review"
	}
	return ""
}

// finallyRefused reports whether a worker was told that the order did not run,
// and no other call had the right to run it afterwards. Only a rejection by
// Aeses binds later calls; any other refusal frees the key.
func (a account) finallyRefused() bool {
	calls, refusedCalls := len(a.where(caller, began)), 0
	for _, r := range a.reports {
		switch {
		case r.Outcome != rejected && r.Outcome != notExecuted:
		case calls == 1, r.Outcome == rejected && a.Provider == payonce.Aeses:
			return true
		case r.Step == returned:
			refusedCalls++
		}
	}
	return calls > 0 && refusedCalls == calls
}

func (a account) recoverSaid(o outcome) bool {
	return slices.ContainsFunc(a.reports, func(r report) bool { return r.Step == recovered && r.Outcome == o })
}

func (a account) knownOnlyByRecover() bool {
	return a.op.State == payonce.StateSucceeded && len(a.where(caller, answered)) == 0
}

func (a account) addTo(sum *totals) {
	count := func(total *int, applies bool) {
		if applies {
			*total++
		}
	}
	calls := a.where(caller, began)
	sum.Effects += len(a.effects)
	count(&sum.Orders, len(calls) > 0)
	count(&sum.Shared, slices.ContainsFunc(calls, func(r report) bool { return r.pid != calls[0].pid }))
	count(&sum.StoredWithID, slices.Contains(a.effects, a.op.ResourceID))
	count(&sum.LeftForReview, len(a.effects) > 0 && a.op.State == payonce.StateParked)
	count(&sum.KnownOnlyByRecover, a.knownOnlyByRecover())
	count(&sum.FinallyRefused, a.finallyRefused())
	count(&sum.Duplicates, len(a.effects) > 1)
}
