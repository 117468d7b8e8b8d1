package payonce

import (
	"context"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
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

// CheckBatch is the answer to a batch. Items has one entry for each item sent. If the
// answer does not have exactly that many, or was pruned, every entry is blank, so
// that none passes for cleared.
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
	return invoke[Check](ctx, s.client, withParams(op.CreateCheck, params), opts)
}

// CreateBatch screens several addresses: POST /v1/checks/batch. A batch that
// fails may have screened some of them; repeating it under the same key screens
// only the rest.
func (s CheckService) CreateBatch(ctx context.Context, params CheckBatchParams, opts ...CallOption) (*CheckBatch, error) {
	return invoke[CheckBatch](ctx, s.client, withParams(op.CreateCheckBatch, params), opts)
}

func (p CheckParams) appendJSON(buf []byte) ([]byte, error) {
	o := body.Open(buf, p.Extra)
	o.Text("subject", p.Subject)
	o.Identifier("asset", p.Asset)
	o.Identifier("address", p.Address)
	return o.Close()
}

func (p CheckBatchParams) appendJSON(buf []byte) ([]byte, error) {
	o := body.Open(buf, p.Extra)
	o.List("items", len(p.Items), func(buf []byte, i int) ([]byte, error) { return p.Items[i].appendJSON(buf) })
	return o.Close()
}

func (c *Check) id() *string { return &c.ID }

func (c *Check) complete() {
	if c.IDOnly {
		c.Status = c.checkStatus
	}
}

func (b *CheckBatch) complete() {
	// If Extra has renamed the items, their number is not known, but it is not zero.
	if len(b.Items) == 0 || b.batchSize > 0 && len(b.Items) != b.batchSize {
		b.Items = make([]CheckItem, max(b.batchSize, 1))
	}
}

func batchSize(req op.Request) int { return body.CountItems(req.Body) }
