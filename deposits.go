package payonce

import (
	"context"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// DepositService creates deposit addresses on Aeses.
type DepositService struct{ client *Client }

// DepositParams describes a deposit address. Asset and Chain are required.
type DepositParams struct {
	Asset string // such as "USDT"
	Chain string // such as "ethereum"
	// Extra adds or overrides fields of the body. A nil value removes one.
	Extra map[string]any
}

// Deposit is an address that can receive funds. Only ID is published by Aeses;
// the other fields are assumed, and empty if the answer lacks them.
type Deposit struct {
	Response `json:"-"`
	ID       string `json:"id"`
	Asset    string `json:"asset"`
	Chain    string `json:"chain"`
	Address  string `json:"address"`
	Status   string `json:"status"`
}

// Create makes a deposit address: POST /v1/deposits.
func (s DepositService) Create(ctx context.Context, params DepositParams, opts ...CallOption) (*Deposit, error) {
	return invoke[Deposit](ctx, s.client, withParams(op.CreateDeposit, params), opts)
}

func (p DepositParams) appendJSON(buf []byte) ([]byte, error) {
	o := body.Open(buf, p.Extra)
	o.Identifier("asset", p.Asset)
	o.Identifier("chain", p.Chain)
	return o.Close()
}

func (d *Deposit) id() *string { return &d.ID }
