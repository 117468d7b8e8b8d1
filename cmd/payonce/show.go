package main

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// maxBodyShown is in characters. --json gives the whole body.
const maxBodyShown = 2000

func (a *app) showCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "show {KEY | RECORD-ID | RESOURCE-ID | --order ID}",
		Short: "Show whether an operation ran, its history, and what to do next",
		Long: `Show an operation's request, whether it ran, its history, and what to do next.

A search by resource ID reads every record, so prefer the key. With --json it
prints an array, since one key can name an operation at each provider.

It exits 2 if what it shows is open, parked, held or unreadable, and 1 if there is
no record.`,
		Example: `  payonce show payout-2291
  payonce show wd_81f3
  payonce show --order 2291`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.show(cmd.Context(), t) },
	}
	t.bind(cmd, "show the payout order with this `ID`, with its checks and withdrawals")
	return cmd
}

func (a *app) show(ctx context.Context, t target) error {
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	if t.order != "" {
		return a.showOrder(ctx, client, t.order)
	}
	ops, err := a.search(ctx, client, t.text)
	if err != nil {
		return err
	}
	if a.json {
		err = a.printJSON(operationsJSON(ops))
	} else {
		for i, op := range ops {
			if i > 0 {
				a.printf("\n----\n\n")
			}
			a.printOperation(op)
		}
	}
	return attentionIf(slices.ContainsFunc(ops, unsettled), err)
}

func unsettled(op payonce.Operation) bool {
	return op.State == "" || op.State == payonce.StateOpen || op.State == payonce.StateParked || op.Held || op.GroupHeld
}

func (a *app) printOperation(op payonce.Operation) {
	a.printf("%s\n\n", explain.Summary(op))
	rows := describe(a.out, op)
	field(rows, "Record", op.RecordID)
	if op.State != "" {
		rows.row("First sent", explain.Time(op.FirstSend)+" ("+explain.Relative(op.FirstSend, time.Now())+")")
		if !op.SendBy.IsZero() {
			rows.row("Send by", explain.Time(op.SendBy))
		}
		rows.row("Request", string(op.Request.Provider)+" "+op.Request.Method+" "+op.Request.Path)
	}
	if body := []rune(string(op.Request.Body)); len(body) > maxBodyShown {
		rows.row("Body", string(body[:maxBodyShown])+"... (--json gives all)")
	} else {
		field(rows, "Body", string(body))
	}
	if op.LastError != nil {
		rows.row("Last error", op.LastError)
	}
	rows.flush()

	a.printHistory(explain.Timeline(op))
	a.printNext(op)
}

func (a *app) printHistory(entries []explain.Entry) {
	if len(entries) > 0 {
		a.printf("\nHistory\n")
	}
	for _, entry := range entries {
		a.printf("  %25s  %s\n", explain.Time(entry.Time), entry.Text)
	}
}

func (a *app) printNext(op payonce.Operation) {
	if next := explain.Next(op, time.Now()); next != "" {
		a.printf("\nNext: %s\n", next)
	}
}

// describe starts a table with what a person needs to recognise an operation.
func describe(w io.Writer, op payonce.Operation) table {
	rows := newTable(w)
	details := op.Request.Details()
	order, _ := payout.OrderID(op.Group.Name)
	field(rows, "Key", op.Key)
	field(rows, "Order", order)
	field(rows, "Kind", string(op.Kind))
	field(rows, "State", stateWord(op))
	field(rows, "Amount", string(details.Amount))
	field(rows, "Asset", details.Asset)
	field(rows, "Chain", details.Chain)
	field(rows, "Address", details.Address)
	field(rows, "Check status", explain.CheckStatus(op))
	field(rows, "Resource", op.ResourceID)
	return rows
}

// field adds a row unless its value is empty.
func field(rows table, name, value string) {
	if value != "" {
		rows.row(name, value)
	}
}
