package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// orderFlags are the details of an order, for when its records do not give them.
type orderFlags struct {
	payonce.Details
	extra []string
}

func (f *orderFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Asset, "asset", "", "the order's `asset`, if it is not stored")
	flags.StringVar(&f.Chain, "chain", "", "the order's `chain`, if it is not stored")
	flags.StringVar((*string)(&f.Amount), "amount", "", "the order's `amount`, if it is not stored")
	flags.StringVar(&f.Address, "address", "", "the order's `address`, if it is not stored")
	flags.StringArrayVar(&f.extra, "extra", nil, "a further `FIELD=TEXT` of the order, such as its memo")
}

func (f orderFlags) given() bool { return f.Details != payonce.Details{} || len(f.extra) > 0 }

// complete fills in what the flags leave out from the order's records. Package
// payout refuses details that differ from those recorded.
func (f orderFlags) complete(o order) (payout.Order, error) {
	whole := payout.Order{ID: o.ID, Asset: f.Asset, Chain: f.Chain, Amount: f.Amount, Address: f.Address, Extra: map[string]any{}}
	for _, op := range o.operations() {
		stored := op.Request.Details()
		whole.Asset, whole.Address = cmp.Or(whole.Asset, stored.Asset), cmp.Or(whole.Address, stored.Address)
		whole.Chain, whole.Amount = cmp.Or(whole.Chain, stored.Chain), cmp.Or(whole.Amount, stored.Amount)
	}
	for _, op := range o.Withdrawals {
		decoder := json.NewDecoder(bytes.NewReader(op.Request.Body))
		decoder.UseNumber()
		_ = decoder.Decode(&whole.Extra) // a pruned body gives nothing
	}

	var missing []string
	for _, own := range [][2]string{{"asset", whole.Asset}, {"chain", whole.Chain}, {"amount", string(whole.Amount)}, {"address", whole.Address}} {
		delete(whole.Extra, own[0])
		if own[1] == "" {
			missing = append(missing, "--"+own[0])
		}
	}
	if len(missing) > 0 {
		return whole, fmt.Errorf("the records do not have all of order %q: give %s, as in your file or program", o.ID, join(missing))
	}
	for _, pair := range f.extra {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return whole, fmt.Errorf("--extra takes FIELD=TEXT, such as memo=4471, not %q", pair)
		}
		whole.Extra[strings.TrimSpace(name)] = strings.TrimSpace(text)
	}
	return whole.Clean()
}

func describeOrder(o payout.Order) string {
	return fmt.Sprintf("order %s (%s %s on %s to %s)", o.ID, o.Amount, o.Asset, o.Chain, o.Address)
}
