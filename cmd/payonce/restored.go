package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

func (a *app) restoredCommand() *cobra.Command {
	var d decision
	var end bool
	var askedAt string
	cmd := &cobra.Command{
		Use:   "restored [--end --asked-at TIME]",
		Short: "Say that the database may have lost records, or that they are accounted for",
		Long: `Say that the database may have lost records: after a restore from a backup, or a
failover that lost commits. Run it before your programs start again.

It holds every open operation. Until you end it with --end, no process takes a
missing record for proof that a key was never sent, and no payout order is paid.

A lost request may land for fifteen more minutes. Only then ask Aeses what it has
paid since the backup, and mark those orders paid. To end the restore, give the
time at which you asked. That releases nothing: release or resolve what is held.

"payonce stats" shows whether a restore is in force.`,
		Example: `  payonce restored --by on-call --reason "restored the backup of 02:00"
  payonce restored --end --asked-at "5m ago" --by on-call --reason "reconciled with Aeses's statement"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.restored(cmd.Context(), d, end, askedAt) },
	}
	d.bind(cmd)
	cmd.Flags().BoolVar(&end, "end", false, "end it, once everything that was lost is accounted for")
	cmd.Flags().StringVar(&askedAt, "asked-at", "", "the `time` at which you asked Aeses what it has paid, such as \"5m ago\"")
	return cmd
}

func (a *app) restored(ctx context.Context, d decision, end bool, askedAt string) error {
	asOf, err := parseAskedAt("--end", askedAt, time.Now())
	switch {
	case !end && askedAt != "":
		return errors.New("--asked-at goes only with --end")
	case end && err != nil:
		return err
	}
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}
	step := client.Operations.Restored
	if end {
		step = func(ctx context.Context, note payonce.Note) error {
			return client.Operations.EndRestored(ctx, asOf, note)
		}
		err = a.askToEndRestore(ctx, client, d.yes)
	} else {
		err = a.ask(ctx, d.yes, "This holds every open operation, and stops payout orders in every process until you run it with --end.")
	}
	if err != nil {
		return err
	}
	stop := a.newProgress().whileWaiting(func() string { return "working" })
	err = step(ctx, d.note)
	stop()
	if errors.Is(err, payonce.ErrSenderLive) {
		return errors.New("a lost request may land for fifteen minutes after the restore was declared: ask Aeses again after that")
	} else if err != nil {
		return err
	}

	stats, err := client.Operations.Stats(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(map[string]any{"restored": stats.Restored, "held": stats.Held.Count})
	case stats.Restored:
		a.printf("A restore is in force, with %s held.\n", explain.Count(stats.Held.Count, "operation"))
	default:
		a.printf("The restore has ended, with %s still held.\n", explain.Count(stats.Held.Count, "operation"))
	}
	if stats.Held.Count > 0 {
		a.printf("To see them: payonce list --held\n")
	}
	return nil
}

func (a *app) askToEndRestore(ctx context.Context, client *payonce.Client, yes bool) error {
	read := func() ([]payonce.Decision, error) {
		status, err := client.Operations.RestoredStatus(ctx)
		if err != nil {
			return nil, err
		}
		return status.Decisions, nil
	}
	seen, err := read()
	if err != nil {
		return err
	}
	return a.askOver(ctx, yes, "After this, an order with no record is taken for new, and is PAID. First mark paid each one that the restore lost.", seen, read)
}
