package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce/console/explain"
)

func (a *app) pruneCommand() *cobra.Command {
	var olderThan age
	var yes bool
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Drop the bodies of operations that were settled long ago",
		Long: `Drop the request and answer bodies, with their amounts and addresses, of the
operations that were settled long ago. Each keeps its key, outcome, resource ID and
decisions, so a pruned payout is still never paid twice.

It leaves alone what is open, parked, held or unreported. It reads every record.`,
		Example: `  payonce prune --older-than 90d --yes`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.prune(cmd.Context(), time.Duration(olderThan), yes)
		},
	}
	cmd.Flags().Var(&olderThan, "older-than", "how long ago they were settled, such as 90d (required)")
	_ = cmd.MarkFlagRequired("older-than") // fails only for an unknown flag
	bindYes(cmd, &yes)
	return cmd
}

func (a *app) prune(ctx context.Context, olderThan time.Duration, yes bool) error {
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	consequence := fmt.Sprintf("This drops, for good, the amounts, addresses and answers of what was settled before %s.", explain.Time(time.Now().Add(-olderThan)))
	if err := a.ask(ctx, yes, consequence); err != nil {
		return err
	}
	stop := a.newProgress().whileWaiting(func() string { return "pruning" })
	pruned, err := client.Operations.Prune(ctx, olderThan)
	stop()
	if a.json {
		_ = a.printJSON(map[string]int{"pruned": pruned}) // checkedWriter keeps the error
	} else {
		a.printf("Pruned %s.\n", explain.Count(pruned, "operation"))
	}
	return err
}
