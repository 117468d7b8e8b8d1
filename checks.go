package payonce

import (
	"context"
	"errors"
	"fmt"
)

// CheckService screens addresses with Leeri.
type CheckService struct{ client *Client }

// CheckParams describes what to screen. All fields but Extra are required.
type CheckParams struct {
	Subject string // such as "address"
	Asset   string // such as "BTC"
	Address string
	// Extra adds or overrides fields of the body. A nil value removes one.
	Extra map[string]any
}

// Check is a screening that Leeri accepted, which does not mean that the address
// is cleared: pay only on a Status that you know to mean so.
type Check struct {
	Response `json:"-"`
	ID       string `json:"check_id"`
	// Status may be "pending", the only value that Leeri publishes. Repeating
	// the call does not refresh it; screen again under a new key.
	Status string `json:"status"`
}

// CheckBatchParams describes several screenings, sent in order as one request.
type CheckBatchParams struct {
	Items []CheckParams // at least one
	// Extra adds or overrides fields of the body. A nil value removes one.
	Extra map[string]any
}

// CheckBatch is the answer to a batch. Its shape is assumed, so confirm that
// there is an item for each one sent.
type CheckBatch struct {
	Response `json:"-"`
	Items    []CheckItem `json:"items"`
}

// CheckItem is one screening of a batch. Its fields are those of a [Check].
type CheckItem struct {
	ID     string `json:"check_id"`
	Status string `json:"status"`
}

// Create screens one address: POST /v1/checks.
func (s CheckService) Create(ctx context.Context, params CheckParams, opts ...CallOption) (*Check, error) {
	return invoke[Check](ctx, s.client, createCheck.withBody(params.appendJSON(nil)), opts)
}

// CreateBatch screens several addresses: POST /v1/checks/batch. A batch that
// fails may have screened some of them; repeating it under the same key screens
// only the rest.
func (s CheckService) CreateBatch(ctx context.Context, params CheckBatchParams, opts ...CallOption) (*CheckBatch, error) {
	return invoke[CheckBatch](ctx, s.client, createCheckBatch.withBody(params.appendJSON(nil)), opts)
}

func (p CheckParams) appendJSON(buf []byte) ([]byte, error) {
	o := openObject(buf, p.Extra)
	o.text("subject", p.Subject)
	o.text("asset", p.Asset)
	o.text("address", p.Address)
	return o.close()
}

func (p CheckBatchParams) appendJSON(buf []byte) ([]byte, error) {
	o := openObject(buf, p.Extra)
	if !o.begin("items") {
		return o.close()
	}
	if len(p.Items) == 0 {
		o.refuse("items", errors.New("is empty"))
		return o.close()
	}
	separator := byte('[')
	for i, item := range p.Items {
		var err error
		if o.buf, err = item.appendJSON(append(o.buf, separator)); err != nil {
			return nil, fmt.Errorf("in Items[%d], %w", i, err)
		}
		separator = ','
	}
	o.buf = append(o.buf, ']')
	return o.close()
}

func (c *Check) id() *string { return &c.ID }
