package payonce

import (
	"context"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// ChargeService creates payment intents on Aeses.
type ChargeService struct{ client *Client }

// ChargeParams describes a payment to collect. All fields but Extra are
// required.
type ChargeParams struct {
	Asset  string // such as "USDT"
	Chain  string // such as "ethereum"
	Amount Amount
	// Extra adds or overrides fields of the body. A nil value removes one.
	Extra map[string]any
}

// Charge is a request for payment, not yet a payment. Only ID is published by
// Aeses; the other fields are assumed, and empty if the answer lacks them.
type Charge struct {
	Response `json:"-"`
	ID       string `json:"id"`
	Asset    string `json:"asset"`
	Chain    string `json:"chain"`
	Amount   Amount `json:"amount"`
	Address  string `json:"address"`
	Status   string `json:"status"`
}

// Create makes a charge: POST /v1/charges.
func (s ChargeService) Create(ctx context.Context, params ChargeParams, opts ...CallOption) (*Charge, error) {
	return invoke[Charge](ctx, s.client, withParams(op.CreateCharge, params), opts)
}

func (p ChargeParams) appendJSON(buf []byte) ([]byte, error) {
	o := body.Open(buf, p.Extra)
	o.Identifier("asset", p.Asset)
	o.Identifier("chain", p.Chain)
	o.Amount("amount", string(p.Amount))
	return o.Close()
}

func (c *Charge) id() *string { return &c.ID }
