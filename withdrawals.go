package payonce

import (
	"context"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// WithdrawalService sends funds out of an Aeses account.
type WithdrawalService struct{ client *Client }

// WithdrawalParams describes a payout. All fields but Extra are required.
type WithdrawalParams struct {
	Asset   string // such as "USDT"
	Chain   string // such as "ethereum"
	Amount  Amount
	Address string // the recipient
	// Extra adds or overrides fields of the body. A nil value removes one.
	Extra map[string]any
}

// Withdrawal is a payout that Aeses accepted, which is not yet one confirmed on
// its chain. Only ID is published by Aeses; the other fields are assumed, and
// empty if the answer lacks them.
type Withdrawal struct {
	Response `json:"-"`
	ID       string `json:"id"`
	Asset    string `json:"asset"`
	Chain    string `json:"chain"`
	Amount   Amount `json:"amount"`
	Address  string `json:"address"`
	Status   string `json:"status"`
}

// Create pays out: POST /v1/withdrawals. Pass [WithKey] a key that was saved
// with the order, so that repeating the call cannot pay again.
func (s WithdrawalService) Create(ctx context.Context, params WithdrawalParams, opts ...CallOption) (*Withdrawal, error) {
	return invoke[Withdrawal](ctx, s.client, withParams(op.CreateWithdrawal, params), opts)
}

// Validate returns the [ErrInvalidRequest] that Create would give for these
// params, if any, so that a bad order can be refused before it is saved.
func (p WithdrawalParams) Validate() error {
	_, err := p.Request()
	return err
}

// Request returns what Create would send for these params, or Validate's error.
func (p WithdrawalParams) Request() (Request, error) {
	d := withParams(op.CreateWithdrawal, p)
	if d.err != nil {
		return Request{}, newError(d.request, "", "", ErrInvalidRequest, credentials{}.clean(d.err))
	}
	return Request{Provider: d.provider, Method: d.request.Method, Path: d.request.Path, Body: d.request.Body}, nil
}

func (p WithdrawalParams) appendJSON(buf []byte) ([]byte, error) {
	o := body.Open(buf, p.Extra)
	o.Identifier("asset", p.Asset)
	o.Identifier("chain", p.Chain)
	o.Amount("amount", string(p.Amount))
	o.Identifier("address", p.Address)
	return o.Close()
}

func (w *Withdrawal) id() *string { return &w.ID }
