package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

const (
	defaultRows = 100
	// rowsAtOnce bounds the rows that a table holds in order to line them up.
	rowsAtOnce = 1000
)

var states = []payonce.State{
	payonce.StateOpen, payonce.StateParked, payonce.StateSucceeded, payonce.StateRejected, payonce.StateNotExecuted, payonce.StateClosed,
}

func (a *app) listCommand() *cobra.Command {
	var (
		filter     payonce.Filter
		limit      int
		heldOrders bool
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List operations",
		Long: `List operations in order of record ID. Each flag narrows the list.

A table stops at 100 rows and says how to go on; --json gives an array of them all.
It exits 2 if it meets a record that cannot be read.`,
		Example: `  payonce list --unsettled
  payonce list --state parked --kind withdrawal --older-than 1d
  payonce list --state succeeded --json > paid.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case limit < 0:
				return errors.New("--limit cannot be negative")
			case heldOrders:
				return a.listHeldOrders(cmd.Context())
			case a.json && !cmd.Flags().Changed("limit"):
				limit = 0
			}
			return a.list(cmd.Context(), filter, limit)
		},
	}
	flags := cmd.Flags()
	flags.Var(choice[payonce.State]{&filter.State, states}, "state", "only this `state`: "+join(states))
	flags.Var(choice[payonce.Kind]{&filter.Kind, payonce.Kinds()}, "kind", "only this `kind`, such as withdrawal or check")
	flags.Var((*age)(&filter.OlderThan), "older-than", "only those first sent this long ago, such as 15m or 2d")
	flags.BoolVar(&filter.Held, "held", false, "only those held")
	flags.BoolVar(&filter.Unsettled, "unsettled", false, "only those open, parked, held or unreported")
	flags.StringVar(&filter.After, "after", "", "start after this record `ID`")
	flags.IntVar(&limit, "limit", defaultRows, "the most to list; 0 lists all")
	flags.BoolVar(&heldOrders, "held-orders", false, "list the payout orders that are held instead")
	for _, name := range []string{"state", "kind", "older-than", "held", "unsettled", "after", "limit"} {
		cmd.MarkFlagsMutuallyExclusive("held-orders", name)
	}
	return cmd
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func (c choice[T]) Set(text string) error {
	*c.value = T(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(text))))
	if !slices.Contains(c.allowed, *c.value) {
		return fmt.Errorf("it must be one of %s", join(c.allowed))
	}
	return nil
}

func (c choice[T]) String() string { return string(*c.value) }
func (choice[T]) Type() string     { return "word" }

func join[T ~string](words []T) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

func (a *app) list(ctx context.Context, filter payonce.Filter, limit int) error {
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	progress := a.newProgress()
	defer progress.clear()
	filter.Progress = progress.scanned

	out := a.newListing()
	var last string
	var more, unreadable bool
	for op, err := range client.Operations.All(ctx, filter) {
		progress.clear()
		if err != nil {
			return err // an array is left open, so that no script takes it for whole
		}
		if more = limit > 0 && out.rows == limit; more {
			break
		}
		if err := out.add(op); err != nil {
			return err
		}
		last, unreadable = op.RecordID, unreadable || op.State == ""
	}
	progress.clear()
	out.end()
	switch {
	case more:
		a.notef("There are more. Add --limit 0 for all, or --after %s for the next.\n", shellWord(last))
	case out.rows == 0 && !a.json:
		a.printf("No operation in the namespace %q matches.\n", a.namespace())
	}
	return attentionIf(unreadable, nil)
}

// listing prints operations as a table or a JSON array, in bounded memory.
type listing struct {
	app   *app
	table table
	rows  int
}

func (a *app) newListing() *listing { return &listing{app: a, table: newTable(a.out)} }

func (l *listing) add(op payonce.Operation) error {
	l.rows++
	if l.app.json {
		opening := ","
		if l.rows == 1 {
			opening = "["
		}
		l.app.printf("%s", opening)
		return l.app.printJSON(operationJSON(op))
	}
	if l.rows == 1 {
		l.table.row("KEY", "KIND", "STATE", "AGE", "AMOUNT", "RESOURCE")
	}
	if op.State == "" {
		l.table.row(op.RecordID, "-", stateWord(op), "-", "-", "-")
	} else {
		details := op.Request.Details()
		amount := "-"
		if details.Amount != "" {
			amount = string(details.Amount) + " " + details.Asset
		}
		l.table.row(op.Key, op.Kind, stateWord(op), explain.Age(time.Since(op.FirstSend)), amount, cmp.Or(op.ResourceID, "-"))
	}
	if l.rows%rowsAtOnce == 0 {
		l.table.flush()
	}
	return l.app.out.err
}

func (l *listing) end() {
	switch {
	case !l.app.json:
		l.table.flush()
	case l.rows == 0:
		l.app.printf("[]\n")
	default:
		l.app.printf("]\n")
	}
}

// stateWord is the state as --state takes it, and whether it is held.
func stateWord(op payonce.Operation) string {
	word := cmp.Or(string(op.State), "unreadable")
	if op.Held || op.GroupHeld {
		word += ", held"
	}
	return word
}

func (a *app) listHeldOrders(ctx context.Context) error {
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	type heldOrder struct {
		ID        string         `json:"order_id,omitempty"`
		Group     string         `json:"group"`
		Decisions []decisionView `json:"decisions"`
	}
	held := []heldOrder{}
	for status, err := range client.Operations.HeldGroups(ctx) {
		if err != nil {
			return err
		}
		id, _ := payout.OrderID(status.Name)
		held = append(held, heldOrder{id, status.Name, decisionsJSON(status.Decisions)})
	}
	switch {
	case a.json:
		return a.printJSON(held)
	case len(held) == 0:
		a.printf("No order in the namespace %q is held.\n", a.namespace())
		return nil
	}
	rows := newTable(a.out, "ORDER", "HELD FOR", "BY", "REASON")
	for _, order := range held {
		latest := order.Decisions[len(order.Decisions)-1]
		rows.row(cmp.Or(order.ID, "group "+order.Group), explain.Age(time.Since(latest.Time)), latest.By, latest.Reason)
	}
	rows.flush()
	return nil
}
