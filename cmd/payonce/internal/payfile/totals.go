package payfile

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// Total is the exact sum of some orders of one asset.
type Total struct {
	Asset  string         `json:"asset"`
	Orders int            `json:"orders"`
	Amount payonce.Amount `json:"amount"`
}

// Totals adds up valid orders by asset. Its zero value is ready to use.
type Totals struct{ sums map[string]*sum }

type sum struct {
	orders, decimals int
	amount           big.Rat
}

// Add counts an order.
func (t *Totals) Add(o payout.Order) {
	if t.sums == nil {
		t.sums = map[string]*sum{}
	}
	s := t.sums[o.Asset]
	if s == nil {
		s = &sum{}
		t.sums[o.Asset] = s
	}
	amount, _ := new(big.Rat).SetString(string(o.Amount))
	_, fraction, _ := strings.Cut(string(o.Amount), ".")
	s.orders++
	s.decimals = max(s.decimals, len(fraction))
	s.amount.Add(&s.amount, amount)
}

// List returns the totals in order of asset, each with as many decimals as its
// longest amount.
func (t *Totals) List() []Total {
	var list []Total
	for _, asset := range slices.Sorted(maps.Keys(t.sums)) {
		s := t.sums[asset]
		list = append(list, Total{asset, s.orders, payonce.Amount(s.amount.FloatString(s.decimals))})
	}
	return list
}
