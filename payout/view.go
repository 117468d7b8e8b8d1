package payout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/payonce/payonce"
)

// view is what is read of an order in order to act on it. Its parts are read one
// after another, so a rival may have moved on since.
type view struct {
	id                  string
	checks, withdrawals []payonce.Operation
	strays              []payonce.Operation // later withdrawals, after a restore
	held, restored      bool
	restoredAt          time.Time // of the latest restore, even if it has been ended
}

// read gives an order's withdrawals and, unless it is paid, its checks. The restore's mark
// comes first, so that nothing from before a restore can pass for what followed it.
func (o *Orders) read(ctx context.Context, id string) (v view, err error) {
	v.id = id
	restored, err := o.client.Operations.RestoredStatus(ctx)
	if err != nil {
		return v, err
	}
	v.restored, v.restoredAt = restored.InForce, restored.RestoredAt
	if v.withdrawals, err = o.series(ctx, id, payonce.KindWithdrawal, spent); err != nil || v.paid() {
		return v, err
	}
	if v.checks, err = o.series(ctx, id, payonce.KindCheck, always); err != nil || v.restoredAt.IsZero() {
		return v, err
	}

	v.strays, err = o.strays(ctx, id, len(v.withdrawals))
	if i := slices.IndexFunc(v.strays, func(w payonce.Operation) bool { return w.Err == nil }); i >= 0 {
		v.withdrawals = append(v.withdrawals, v.strays[i])
	}
	return v, err
}

// look is read for a caller that may call the order unpaid. A rival may have paid on an
// earlier check between its reads, so it repeats them until they find the same checks. The
// withdrawals were then read after the latest check began, which stops any that is missed.
func (o *Orders) look(ctx context.Context, id string) (view, error) {
	var before view
	for range maxSteps {
		v, err := o.read(ctx, id)
		switch {
		case err != nil, v.paid():
			return v, err
		case len(v.checks) <= 1, len(v.checks) == len(before.checks) && v.restoredAt.Equal(before.restoredAt):
			return o.withMarks(ctx, v)
		}
		before = v
	}
	return before, errUnfinished
}

// withMarks adds the order's hold, and a restore that overtook the view.
func (o *Orders) withMarks(ctx context.Context, v view) (view, error) {
	hold, err := o.client.Operations.GroupStatus(ctx, groupName(v.id))
	if err != nil {
		return v, err
	}
	overtaken, err := o.restoredSince(ctx, v.restoredAt)
	v.held, v.restored = hold.InForce, v.restored || overtaken
	return v, err
}

// restoredSince reports whether there has been a restore other than the one at that time.
func (o *Orders) restoredSince(ctx context.Context, known time.Time) (bool, error) {
	restored, err := o.client.Operations.RestoredStatus(ctx)
	return err == nil && !restored.RestoredAt.Equal(known), err
}

// strays reads the withdrawals that lie past the first n. A failover leaves one when it
// loses the end of an earlier key, and a sender then records a later one.
func (o *Orders) strays(ctx context.Context, id string, n int) (ops []payonce.Operation, _ error) {
	const widestGap = 4 // far more keys than an order spends in the seconds that a failover loses
	for missing := 0; missing <= widestGap; {
		n++
		op, err := o.client.Operations.Lookup(ctx, payonce.KindWithdrawal, key(id, payonce.KindWithdrawal, n))
		switch {
		case errors.Is(err, payonce.ErrNoRecord):
			missing++
		case err != nil:
			return nil, err
		default:
			ops, missing = append(ops, *op), 0
		}
	}
	return ops, nil
}

// series reads an order's operations of one kind, oldest first, for as long as
// more says that another may follow.
func (o *Orders) series(ctx context.Context, id string, kind payonce.Kind, more func(payonce.Operation) bool) (ops []payonce.Operation, _ error) {
	for len(ops) == 0 || more(last(ops)) {
		op, err := o.client.Operations.Lookup(ctx, kind, key(id, kind, len(ops)+1))
		if errors.Is(err, payonce.ErrNoRecord) {
			break
		}
		if err != nil {
			return nil, err
		}
		ops = append(ops, *op)
	}
	return ops, nil
}

func always(payonce.Operation) bool { return true }

// spent reports whether a withdrawal's key has paid nothing and never will. Only
// then may the next key be used, which is why an order is paid at most once.
func spent(withdrawal payonce.Operation) bool {
	return withdrawal.State == payonce.StateRejected || withdrawal.State == payonce.StateClosed
}

// last returns the latest operation, which is zero if there is none.
func last(ops []payonce.Operation) payonce.Operation {
	if len(ops) == 0 {
		return payonce.Operation{}
	}
	return ops[len(ops)-1]
}

func (v view) all() []payonce.Operation { return slices.Concat(v.withdrawals, v.checks) }

func (v view) paid() bool { return last(v.withdrawals).State == payonce.StateSucceeded }

// nextWithdrawal is the count of the one key that can pay the order.
func (v view) nextWithdrawal() int {
	if len(v.withdrawals) == 0 || spent(last(v.withdrawals)) {
		return len(v.withdrawals) + 1
	}
	return len(v.withdrawals)
}

// clearance lets a call be sent for as long as the nth check is the latest, and the store
// is not restored.
func (v view) clearance(n int) payonce.CallOption {
	return payonce.WithClearance(key(v.id, payonce.KindCheck, n+1), v.restoredAt)
}

// conflict returns an error if any record is of other details than the group's.
func (v view) conflict(group payonce.Group) error {
	for _, op := range v.all() {
		if op.Group != group {
			return fmt.Errorf("payout: order %q is recorded with other details: %w",
				v.id, &payonce.KeyConflictError{Provider: op.Request.Provider, Key: op.Key, Local: true})
		}
	}
	return nil
}
