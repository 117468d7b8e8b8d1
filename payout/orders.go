package payout

import (
	"context"
	"fmt"
	"slices"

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
	// Restored is true if a restore is in force, so that a payout may be missing.
	Restored bool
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
// error matches [payonce.ErrNoRecord], unless a restore may have lost it.
func (o *Orders) Lookup(ctx context.Context, id string) (*Record, error) {
	id, err := CleanID(id)
	if err != nil {
		return nil, err
	}
	restored, err := o.client.Operations.RestoredStatus(ctx)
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
	overtaken, err := o.restoredSince(ctx, restored.RestoredAt)
	if err != nil {
		return nil, err
	}
	r.Held, r.Decisions, r.Restored = hold.InForce, hold.Decisions, restored.InForce || overtaken
	if len(r.Checks)+len(r.Withdrawals)+len(r.Decisions) == 0 && !r.Restored {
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
