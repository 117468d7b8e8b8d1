package payout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/payonce/payonce"
)

// Orders reads, holds and marks orders. It sends nothing, so its client needs a
// KeyStore and both providers' namespaces, but no API key.
type Orders struct{ client *payonce.Client }

// NewOrders returns the orders in the client's KeyStore.
func NewOrders(client *payonce.Client) *Orders { return &Orders{client} }

// Record is what the KeyStore knows of an order.
type Record struct {
	ID string
	// Checks and Withdrawals are oldest first. The latest check decides.
	Checks, Withdrawals []payonce.Operation
	// Held is true from [Orders.Hold] to [Orders.Release], which Decisions lists.
	Held      bool
	Decisions []payonce.Decision
}

// Deciding returns the withdrawal that says whether the order was paid, if it has any: one
// that succeeded, else one that may have, else the latest.
func (r *Record) Deciding() (_ payonce.Operation, ok bool) {
	for _, state := range []payonce.State{payonce.StateSucceeded, payonce.StateParked, payonce.StateOpen, payonce.StateNotExecuted} {
		if i := slices.IndexFunc(r.Withdrawals, func(w payonce.Operation) bool { return w.State == state }); i >= 0 {
			return r.Withdrawals[i], true
		}
	}
	return last(r.Withdrawals), len(r.Withdrawals) > 0
}

// Lookup reads an order. For one that was never screened, paid or held, the
// error matches [payonce.ErrNoRecord].
func (o *Orders) Lookup(ctx context.Context, id string) (*Record, error) {
	id, err := CleanID(id)
	if err != nil {
		return nil, err
	}
	r := &Record{ID: id}
	if r.Checks, err = o.series(ctx, id, payonce.KindCheck, always); err != nil {
		return nil, err
	}
	if r.Withdrawals, err = o.series(ctx, id, payonce.KindWithdrawal, always); err != nil {
		return nil, err
	}
	strays, err := o.strays(ctx, id, len(r.Withdrawals))
	if err != nil {
		return nil, err
	}
	r.Withdrawals = append(r.Withdrawals, strays...)
	hold, err := o.client.Operations.GroupStatus(ctx, groupName(id))
	if err != nil {
		return nil, err
	}
	r.Held, r.Decisions = hold.InForce, hold.Decisions
	if len(r.Checks)+len(r.Withdrawals)+len(r.Decisions) == 0 {
		return nil, fmt.Errorf("payout: order %q: %w", id, payonce.ErrNoRecord)
	}
	return r, nil
}

// Hold stops an order in every process, at any stage, even before its first
// call. No request for it starts more than a second after Hold returns, though
// one that is on its way may still pay it. Only [Orders.Release] ends the hold.
func (o *Orders) Hold(ctx context.Context, id string, note payonce.Note) error {
	id, err := CleanID(id)
	if err != nil {
		return err
	}
	return o.client.Operations.HoldGroup(ctx, groupName(id), note)
}

// Release ends an order's hold. It does not end a hold on one of the order's
// operations, which takes [payonce.Operations.Release].
func (o *Orders) Release(ctx context.Context, id string, note payonce.Note) error {
	id, err := CleanID(id)
	if err != nil {
		return err
	}
	return o.client.Operations.ReleaseGroup(ctx, groupName(id), note)
}

// MarkPaid records that an order was paid by the given withdrawal, so that it is
// never sent. The order needs no record: it may have been paid under another key,
// or lost in a restore. MarkPaid refuses as [payonce.Operations.Resolve] does,
// such as while a call may still be sending the order.
func (o *Orders) MarkPaid(ctx context.Context, order Order, withdrawalID string, note payonce.Note) error {
	f, err := order.freeze()
	if err != nil {
		return err
	}
	if payonce.Trim(note.By) == "" {
		return invalid("Note.By is required")
	}
	v, err := o.read(ctx, f.ID)
	if err != nil {
		return err
	}
	if err := v.conflict(f.group); err != nil {
		return err
	}
	if v.paid() { // perhaps under a stray key
		return o.client.Operations.Resolve(ctx, last(v.withdrawals).RecordID, payonce.Ran(withdrawalID).With(note))
	}
	return o.client.Operations.Adopt(ctx, f.request, payonce.Ran(withdrawalID).With(note),
		payonce.WithKey(key(f.ID, payonce.KindWithdrawal, v.nextWithdrawal())), payonce.WithGroup(f.group))
}

// view is what is read of an order in order to act on it. Its parts are read one
// after another, so a rival may have moved on since.
type view struct {
	id                  string
	checks, withdrawals []payonce.Operation
	strays              []payonce.Operation // later withdrawals, after a restore
	held, restored      bool
	restoredAt          time.Time // of the latest restore, even if it has been ended
}

// read gives an order's withdrawals and, unless it is paid, its checks and what a
// restore has done to it.
func (o *Orders) read(ctx context.Context, id string) (v view, err error) {
	v.id = id
	if v.withdrawals, err = o.series(ctx, id, payonce.KindWithdrawal, spent); err != nil || v.paid() {
		return v, err
	}
	if v.checks, err = o.series(ctx, id, payonce.KindCheck, always); err != nil {
		return v, err
	}
	restored, err := o.client.Operations.RestoredStatus(ctx)
	if err != nil {
		return v, err
	}
	v.restored, v.restoredAt = restored.InForce, restored.RestoredAt
	if v.restoredAt.IsZero() {
		return v, nil
	}

	v.strays, err = o.strays(ctx, id, len(v.withdrawals))
	if i := slices.IndexFunc(v.strays, func(w payonce.Operation) bool { return w.Err == nil }); i >= 0 {
		v.withdrawals = append(v.withdrawals, v.strays[i])
	}
	return v, err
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
