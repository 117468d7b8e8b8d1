package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

func (a *app) holdCommand() *cobra.Command {
	var t target
	var d decision
	cmd := &cobra.Command{
		Use:   "hold {KEY | RECORD-ID | --order ID}",
		Short: "Stop an operation or an order from being sent",
		Long: `Stop an operation or a payout order from being sent, by any process.

No request for it starts more than a second after this command ends. One that is
already on its way may still succeed, and is then recorded. An order can be held
before its first call, and its hold covers all its keys.

It does not ask first, since "payonce release" undoes it.`,
		Example: `  payonce hold payout-2291 --by compliance --reason "sanctions hit"
  payonce hold --order 2291 --by compliance --reason "sanctions hit"`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.hold(cmd.Context(), t, d) },
	}
	t.bind(cmd, "hold the payout order with this `ID`")
	d.bind(cmd)
	_ = cmd.Flags().MarkHidden("yes") // accepted so that scripts can pass it to every decision
	return cmd
}

func (a *app) hold(ctx context.Context, t target, d decision) error {
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	a.acted = true
	if t.order != "" {
		return a.holdOrder(ctx, client, t.order, d)
	}
	op, err := a.findOne(ctx, client, t.text)
	if err != nil {
		return err
	}
	_, err = a.finishDecision(ctx, client, op.RecordID, "Held.", client.Operations.Hold(ctx, op.RecordID, d.note))
	if id, ok := payout.OrderID(op.Group.Name); ok && !op.GroupHeld && !explain.IsCheck(op) {
		a.notef("This is one step of an order. To stop all of it, use: payonce hold --order %s\n", shellWord(id))
	}
	return err
}

func (a *app) releaseCommand() *cobra.Command {
	var t target
	var d decision
	cmd := &cobra.Command{
		Use:   "release {KEY | RECORD-ID | --order ID}",
		Short: "End a hold",
		Long: `End the hold on an operation or a payout order, so that the next repeat or
Recover may send it. This command itself sends nothing.`,
		Example: `  payonce release payout-2291 --by compliance --reason "false match"
  payonce release --order 2291 --by compliance --reason "false match"`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.release(cmd.Context(), t, d) },
	}
	t.bind(cmd, "release the payout order with this `ID`")
	d.bind(cmd)
	return cmd
}

func (a *app) release(ctx context.Context, t target, d decision) error {
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	if t.order != "" {
		return a.releaseOrder(ctx, client, t.order, d)
	}
	op, err := a.findOne(ctx, client, t.text)
	id, inOrder := payout.OrderID(op.Group.Name)
	switch {
	case err != nil:
		return err
	case !op.Held && op.GroupHeld && inOrder:
		return fmt.Errorf("the hold is on its whole order: use payonce release --order %s", shellWord(id))
	case !op.Held:
		_, err = a.finishDecision(ctx, client, op.RecordID, "It has no hold of its own, so nothing changed.", nil)
		return err
	}
	if err := a.askAbout(ctx, client, d.yes, op, "This ends its own hold. "+explain.AfterRelease(op)); err != nil {
		return err
	}
	_, err = a.finishDecision(ctx, client, op.RecordID, "Released.", client.Operations.Release(ctx, op.RecordID, d.note))
	return err
}
