package payout

import (
	"context"
	"time"

	"github.com/payonce/payonce"
)

// Preview says how an order stands, and neither sends nor writes anything. An
// order that [Payer.Pay] would work on now is [Pending]. The error is nil unless
// the order is invalid or cannot be read.
func (p *Payer) Preview(ctx context.Context, order Order) (Result, error) {
	f, err := order.freeze()
	if err != nil {
		return Result{OrderID: order.ID, State: Review, Err: err}, err
	}
	return p.standing(ctx, f.ID, f.group)
}

// Status is [Payer.Preview] for an order of which only the ID is at hand.
func (p *Payer) Status(ctx context.Context, id string) (Result, error) {
	clean, err := CleanID(id)
	if err != nil {
		return Result{OrderID: id, State: Review, Err: err}, err
	}
	return p.standing(ctx, clean, payonce.Group{})
}

// standing judges an order by the given details or, if zero, by those recorded.
func (p *Payer) standing(ctx context.Context, id string, group payonce.Group) (Result, error) {
	v, err := p.look(ctx, id)
	if err != nil {
		return v.result(p.policy.afterFailure(err)), err
	}
	recorded := v.all()
	if group.Name == "" && len(recorded) > 0 {
		group = payonce.Group{Name: groupName(id), Terms: recorded[0].Group.Terms}
	}
	s := p.policy.next(v, intent{group: group}, time.Now())
	if s.kind != "" {
		s = p.policy.afterCall(s.kind, v.failure(s.call))
		s.wait = 0
	}
	res := v.result(s)
	res.New = len(recorded) == 0
	return res, nil
}

// failure is the recorded error of a call, or nil if it has not been made.
func (v view) failure(c call) error {
	ops := v.checks
	if c.kind == payonce.KindWithdrawal {
		ops = v.withdrawals
	}
	if c.n > len(ops) {
		return nil
	}
	return ops[c.n-1].Err
}
