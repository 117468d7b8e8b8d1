package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

func (a *app) statsCommand() *cobra.Command {
	maxOpenAge := age(time.Hour)
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count what is open, held, parked or unreported",
		Long: `Count what is open, held, parked or unreported, and give the oldest age of each.

It exits 2 if anything is parked, held or unreadable, if an operation has been open
for too long, or if a restore is in force. So it can drive an alert.`,
		Example: `  payonce stats
  payonce stats --json --max-open-age 15m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.stats(cmd.Context(), time.Duration(maxOpenAge)) },
	}
	cmd.Flags().Var(&maxOpenAge, "max-open-age", "how long an operation may be open without needing attention")
	return cmd
}

func (a *app) stats(ctx context.Context, maxOpenAge time.Duration) error {
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	stats, err := client.Operations.Stats(ctx)
	if err != nil {
		return err
	}
	attention := stats.Parked.Count+stats.Held.Count+stats.HeldGroups.Count+stats.Unreadable > 0 ||
		stats.Restored || stats.Open.Oldest > maxOpenAge

	backlogs := []struct {
		payonce.Backlog
		field, label, meaning string
	}{
		{stats.Open, "open", "open", "outcome not known yet; Recover or a repeat finishes it"},
		{stats.Parked, "parked", "parked", "never sent again; ask the provider, then resolve"},
		{stats.Held, "held", "held", "stopped by a person until released or resolved"},
		{stats.HeldGroups, "held_orders", "held orders", "stopped by a person until released"},
		{stats.Unreported, "unreported", "unreported", "your program's Recover handler has yet to hear of it"},
	}
	if a.json {
		report := map[string]any{
			"namespace": a.namespace(), "unreadable": stats.Unreadable, "restored": stats.Restored, "needs_attention": attention,
		}
		for _, b := range backlogs {
			report[b.field] = map[string]int{"count": b.Count, "oldest_seconds": int(b.Oldest.Seconds())}
		}
		return attentionIf(attention, a.printJSON(report))
	}

	rows := newTable(a.out, "BACKLOG", "COUNT", "OLDEST", "MEANING")
	for _, b := range backlogs {
		oldest := "-"
		if b.Count > 0 {
			oldest = explain.Age(b.Oldest)
		}
		rows.row(b.label, b.Count, oldest, b.meaning)
	}
	if stats.Unreadable > 0 {
		rows.row("unreadable", stats.Unreadable, "-", "corrupt, or written by a newer release")
	}
	rows.flush()
	if stats.Restored {
		a.printf("\nA restore is in force: a key with no record may still have been sent. See \"payonce restored --help\".\n")
	}
	if attention {
		a.printf("\nTo see them: payonce list --unsettled, and payonce list --held-orders\n")
	}
	return attentionIf(attention, nil)
}

// attentionIf gives the error that a command ends with, once it has printed.
func attentionIf(needed bool, err error) error {
	if needed && err == nil {
		return errAttention
	}
	return err
}
