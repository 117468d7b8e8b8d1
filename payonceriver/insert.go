package payonceriver

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// The kinds of River job that the package inserts.
const (
	KindPayout  = "payonce_payout"
	KindRecover = "payonce_recover"
)

// InsertTx adds a job that pays the order, if and when tx commits. An order that
// could never be paid is refused with [payonce.ErrInvalidRequest]. opts may be nil.
//
// Any number of jobs for one order pay it once, so insert another to go on after
// a person has released or rescreened it.
func InsertTx[TTx any](ctx context.Context, jobs *river.Client[TTx], tx TTx, order payout.Order, opts *river.InsertOpts) (*rivertype.JobInsertResult, error) {
	return RetryTx(ctx, jobs, tx, order, 0, opts)
}

// RetryTx is [InsertTx] for an order that was rejected, as after a top-up. try is
// the Try of that result: the job gives the order one more, however often it runs.
func RetryTx[TTx any](ctx context.Context, jobs *river.Client[TTx], tx TTx, order payout.Order, try int, opts *river.InsertOpts) (*rivertype.JobInsertResult, error) {
	order, err := order.Clean()
	if err != nil {
		return nil, err
	}
	args := payoutArgs{
		OrderID: order.ID, Asset: order.Asset, Chain: order.Chain, Amount: order.Amount, Address: order.Address,
		RejectedTry: try,
	}
	if len(order.Extra) > 0 {
		extra, err := json.Marshal(order.Extra)
		if err != nil {
			return nil, fmt.Errorf("payonceriver: the order's Extra: %w", err)
		}
		args.Extra = string(extra)
	}
	return jobs.InsertTx(ctx, tx, args, opts)
}

// payoutArgs is a stored format: a job may wait through an upgrade.
type payoutArgs struct {
	OrderID string         `json:"order_id"`
	Asset   string         `json:"asset"`
	Chain   string         `json:"chain"`
	Amount  payonce.Amount `json:"amount"`
	Address string         `json:"address"`
	// Extra is JSON inside a string, since PostgreSQL's jsonb respells numbers.
	Extra       string `json:"extra,omitempty"`
	RejectedTry int    `json:"rejected_try,omitempty"`
}

func (payoutArgs) Kind() string { return KindPayout }

func (a payoutArgs) order() (payout.Order, error) {
	order := payout.Order{ID: a.OrderID, Asset: a.Asset, Chain: a.Chain, Amount: a.Amount, Address: a.Address}
	if a.Extra == "" {
		return order, nil
	}
	decoder := json.NewDecoder(strings.NewReader(a.Extra))
	decoder.UseNumber() // a float would round a long tag
	err := decoder.Decode(&order.Extra)
	return order, err
}
