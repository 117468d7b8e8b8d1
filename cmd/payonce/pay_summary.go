package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/payonce/payonce/cmd/payonce/internal/payfile"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// payStates has every state in the order shown, with what to do about it.
var payStates = []struct {
	state  payout.State
	advice string
}{
	{payout.Paid, ""},
	{stateNew, "not started; run this again"},
	{payout.Pending, "under way, and may have been paid; run this again within 23 hours"},
	{payout.Rejected, "not paid; mend the cause, such as the balance, and run this again with --retry-rejected"},
	{payout.Blocked, "not paid, since the address was not cleared"},
	{payout.Review, `may have been paid; a person must look, with "payonce show --order ID"`},
}

// paySummary is what --json prints.
type paySummary struct {
	Orders         int             `json:"orders"`
	Totals         []payfile.Total `json:"totals"`
	IgnoredColumns []string        `json:"ignored_columns,omitempty"`
	RepeatedLines  []int           `json:"repeated_lines,omitempty"`
	Before         []stateTotal    `json:"before"`
	After          []stateTotal    `json:"after,omitempty"`
	Unpaid         []unpaidOrder   `json:"unpaid,omitempty"`
	DryRun         bool            `json:"dry_run"`
	Stopped        bool            `json:"stopped"`
}

type stateTotal struct {
	State payout.State `json:"state"`
	payfile.Total
}

type unpaidOrder struct {
	ID   string `json:"id"`
	Line int    `json:"line"`
	payfile.Outcome
}

// announce shows the file and how its orders stand before anything is sent.
func (r *payRun) announce() paySummary {
	var all, due payfile.Totals
	for _, row := range r.file.Rows {
		all.Add(row.Order)
	}
	for _, i := range r.due() {
		due.Add(r.file.Rows[i].Order)
	}
	s := paySummary{
		Orders: len(r.file.Rows), Totals: all.List(), Before: r.byState(),
		IgnoredColumns: r.file.Ignored, RepeatedLines: r.file.Repeats, DryRun: r.flags.dryRun,
	}

	var w io.Writer = r.app.out
	if r.app.json {
		w = r.app.errOut // whoever is asked must still see it
	}
	fresh, paid := countOf(s.Before, stateNew), countOf(s.Before, payout.Paid)
	fprintf(w, "%s: %d new, %d already paid", explain.Count(s.Orders, "order"), fresh, paid)
	if others := s.Orders - fresh - paid; others > 0 {
		fprintf(w, ", %d unfinished", others)
	}
	fprintf(w, ".\n")
	if len(s.IgnoredColumns) > 0 {
		fprintf(w, "Ignored columns: %s.\n", strings.Join(s.IgnoredColumns, ", "))
	}
	if n := len(s.RepeatedLines); n > 0 {
		fprintf(w, "Rows that repeat an earlier order and are counted once: %d, from line %d.\n", n, s.RepeatedLines[0])
	}
	fprintf(w, "\n")
	printStates(w, s.Before)
	fprintf(w, "\nIn the file: %s\nTo pay now:  %s\n", listTotals(s.Totals), listTotals(due.List()))
	return s
}

// conclude saves the report, shows how the orders stand, and gives the exit status.
func (r *payRun) conclude(ctx context.Context, s paySummary, report payfile.ReportPath) error {
	var failure error
	if report != "" {
		if err := report.Save(r.file, r.outcomes); err != nil {
			failure = fmt.Errorf("the report was not saved; run this again to write it: %w", err)
		}
	}
	if s.Stopped = ctx.Err() != nil; s.Stopped {
		r.app.printError(fmt.Errorf("stopped before the end: %w", context.Cause(ctx)))
	}
	if !s.DryRun {
		s.After = r.byState()
	}
	for i, o := range r.outcomes {
		if o.State != payout.Paid && o.State != stateNew {
			s.Unpaid = append(s.Unpaid, unpaidOrder{r.file.Rows[i].ID, r.file.Rows[i].Line, o})
		}
	}

	if r.app.json {
		_ = r.app.printJSON(s) // checkedWriter keeps the error
	} else {
		r.printEnding(s)
	}
	if failure != nil {
		r.app.printError(failure) // not exit status 1, which would read as nothing sent
	}
	if failure != nil || !s.DryRun && countOf(s.After, payout.Paid) < s.Orders {
		return errAttention
	}
	return nil
}

func (r *payRun) printEnding(s paySummary) {
	const shownPerState = 3
	a := r.app
	if s.DryRun {
		a.printf("\nThis was a dry run, and nothing was sent.\n")
		return
	}
	a.printf("\n%d of %s paid.\n\n", countOf(s.After, payout.Paid), explain.Count(s.Orders, "order"))
	printStates(a.out, s.After)
	for _, each := range payStates[1:] {
		orders, shown := countOf(s.After, each.state), 0
		if orders > 0 {
			a.printf("\n%d %s: %s.\n", orders, each.state, each.advice)
		}
		for _, o := range s.Unpaid {
			if o.State == each.state && shown < shownPerState {
				a.printf("  %s (line %d): %s\n", o.ID, o.Line, o.Detail)
				shown++
			}
		}
		if 0 < shown && shown < orders {
			a.printf("  and %d more, which --report lists\n", orders-shown)
		}
	}
}

func (r *payRun) byState() (list []stateTotal) {
	for _, each := range payStates {
		var totals payfile.Totals
		for i, o := range r.outcomes {
			if o.State == each.state {
				totals.Add(r.file.Rows[i].Order)
			}
		}
		for _, total := range totals.List() {
			list = append(list, stateTotal{each.state, total})
		}
	}
	return list
}

func countOf(totals []stateTotal, state payout.State) (orders int) {
	for _, total := range totals {
		if total.State == state {
			orders += total.Orders
		}
	}
	return orders
}

func printStates(w io.Writer, totals []stateTotal) {
	t := newTable(w, "STATE", "ASSET", "ORDERS", "AMOUNT")
	for _, total := range totals {
		t.row(total.State, total.Asset, total.Orders, total.Amount)
	}
	t.flush()
}

func listTotals(totals []payfile.Total) string {
	if len(totals) == 0 {
		return "nothing"
	}
	var parts []string
	for _, total := range totals {
		parts = append(parts, string(total.Amount)+" "+total.Asset)
	}
	return strings.Join(parts, ", ")
}
