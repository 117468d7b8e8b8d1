package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// order is how a payout order stands in the store.
type order struct {
	payout.Record
	standing explain.Standing
	summary  string
}

func (o order) operations() []payonce.Operation { return slices.Concat(o.Checks, o.Withdrawals) }

func (o order) unknown() bool { return len(o.operations())+len(o.Decisions) == 0 }

// readOrder returns an order, which is unknown if it has no record.
func readOrder(ctx context.Context, client *payonce.Client, id string) (order, error) {
	record, err := payout.NewOrders(client).Lookup(ctx, id)
	if errors.Is(err, payonce.ErrNoRecord) {
		record, err = &payout.Record{ID: id}, nil
	}
	if err != nil {
		return order{}, err
	}
	standing, verdict, grounds := explain.OrderVerdict(record)
	return order{*record, standing, verdict + " " + grounds}, nil
}

// findOrder is readOrder for an order that must have a record.
func (a *app) findOrder(ctx context.Context, client *payonce.Client, id string) (order, error) {
	o, err := readOrder(ctx, client, id)
	if err == nil && o.unknown() {
		err = a.noRecord(ctx, client, fmt.Sprintf("no order %q", id))
	}
	return o, err
}

func (a *app) latestWithdrawal(ctx context.Context, client *payonce.Client, id string) (payonce.Operation, error) {
	o, err := a.findOrder(ctx, client, id)
	switch {
	case err != nil:
		return payonce.Operation{}, err
	case len(o.Withdrawals) == 0:
		return payonce.Operation{}, fmt.Errorf("the order has no withdrawal to settle; to stop it, use: payonce hold --order %s", shellWord(o.ID))
	}
	withdrawal, _ := o.Deciding()
	return withdrawal, nil
}

func (a *app) showOrder(ctx context.Context, client *payonce.Client, id string) error {
	o, err := a.findOrder(ctx, client, id)
	if err != nil {
		return err
	}
	attention := o.Held || o.standing == explain.Review || slices.ContainsFunc(o.operations(), unsettled)
	if a.json {
		return attentionIf(attention, a.printJSON(orderJSON(o)))
	}
	a.printf("Order %s. %s\n", o.ID, o.summary)
	a.printOrderHolds(o)
	a.printHistory(explain.Decisions(o.Decisions))
	for _, op := range o.operations() {
		a.printf("\n----\n\n")
		a.printOperation(op)
	}
	return attentionIf(attention, nil)
}

func (a *app) printOrderHolds(o order) {
	if o.Held {
		a.printf("The order is held. Nothing is sent for it until: payonce release --order %s\n", shellWord(o.ID))
	}
	for _, op := range o.operations() {
		if op.Held {
			a.printf("Its %s has a hold of its own, until it is resolved or: payonce release %s\n", op.Kind, shellWord(op.Key))
		}
	}
}

// finishOrder prints how an order stands after a decision, and returns it.
func (a *app) finishOrder(ctx context.Context, client *payonce.Client, id, done string) (order, error) {
	o, err := readOrder(ctx, client, id)
	switch {
	case err != nil:
		return o, errReadingBack(done, err)
	case a.json:
		return o, a.printJSON(orderJSON(o))
	}
	a.printf("%s %s\n", done, o.summary)
	a.printOrderHolds(o)
	for _, op := range o.Withdrawals {
		if op.State == payonce.StateOpen || op.State == payonce.StateParked {
			a.printNext(op)
		}
	}
	return o, nil
}

func (a *app) holdOrder(ctx context.Context, client *payonce.Client, id string, d decision) error {
	if err := payout.NewOrders(client).Hold(ctx, id, d.note); err != nil {
		return err
	}
	o, err := a.finishOrder(ctx, client, id, "Held.")
	if err != nil || len(o.operations()) > 0 {
		return attentionIf(o.standing == explain.Ran, err) // the hold came too late
	}
	// A program that calls the SDK itself may use the same text as a key.
	ops, err := client.Operations.Find(ctx, id)
	if len(ops) > 0 {
		a.notef("An operation has this as its KEY, and is not held by this. To stop it: payonce hold %s\n", shellWord(id))
	}
	return attentionIf(len(ops) > 0, err)
}

func (o order) ownDecisions() []payonce.Decision { return o.Decisions }

// allDecisions puts the order's own last, after those on its withdrawals.
func (o order) allDecisions() (all []payonce.Decision) {
	for _, op := range o.Withdrawals {
		all = append(all, op.History.Decisions...)
	}
	return append(all, o.Decisions...)
}

// askAboutOrder is askOver for a step that overrides some of an order's decisions.
func (a *app) askAboutOrder(ctx context.Context, client *payonce.Client, yes bool, o order, decisions func(order) []payonce.Decision, consequence string) error {
	return a.askOver(ctx, yes, consequence, decisions(o), func() ([]payonce.Decision, error) {
		now, err := readOrder(ctx, client, o.ID)
		return decisions(now), err
	})
}

func (a *app) releaseOrder(ctx context.Context, client *payonce.Client, id string, d decision) error {
	o, err := a.findOrder(ctx, client, id)
	if err != nil {
		return err
	}
	done := "The order has no hold of its own, so nothing changed."
	if o.Held {
		consequence := fmt.Sprintf("This ends every hold above on order %s, and any process may then pay it.", o.ID)
		if err := a.askAboutOrder(ctx, client, d.yes, o, order.ownDecisions, consequence); err != nil {
			return err
		}
		if err := payout.NewOrders(client).Release(ctx, id, d.note); err != nil {
			return err
		}
		done = "Released."
	}
	_, err = a.finishOrder(ctx, client, id, done)
	return err
}

func (a *app) markPaid(ctx context.Context, client *payonce.Client, id string, details orderFlags, withdrawalID string, d decision) error {
	o, err := readOrder(ctx, client, id)
	if err != nil {
		return err
	}
	whole, err := details.complete(o)
	if err != nil {
		return err
	}
	consequence := fmt.Sprintf("This records for good that %s WAS PAID, as %q. It is never sent again.", describeOrder(whole), withdrawalID)
	if err := a.askAboutOrder(ctx, client, d.yes, o, order.allDecisions, consequence); err != nil {
		return err
	}
	if err := payout.NewOrders(client).MarkPaid(ctx, whole, withdrawalID, d.note); err != nil {
		if withdrawal, ok := o.Deciding(); ok {
			_, err = a.finishDecision(ctx, client, withdrawal.RecordID, "", err)
		}
		return orderRefusal(err)
	}
	_, err = a.finishOrder(ctx, client, id, "Marked paid.")
	return err
}

func orderRefusal(err error) error {
	if errors.Is(err, payonce.ErrKeyConflict) {
		return errors.New("nothing was changed: the order is recorded with another asset, chain, amount, address or --extra field")
	}
	return err
}
