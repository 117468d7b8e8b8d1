package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

// finding is what the provider said of an operation.
type finding struct {
	ranAs   string
	notRun  bool
	askedAt string
}

func (a *app) resolveCommand() *cobra.Command {
	var (
		t       target
		d       decision
		f       finding
		details orderFlags
	)
	cmd := &cobra.Command{
		Use:   "resolve {KEY | RECORD-ID | --order ID} {--ran ID | --not-run --asked-at TIME}",
		Short: "Settle an operation for good, or mark an order paid",
		Long: `Record what the provider told you about an operation. This is final: its key is
never sent again, and its hold ends.

It is refused while a request may still reach the provider. "payonce show" says
from when to ask. For --not-run, give the time at which you asked the provider,
since a retry may have paid after it.

With --order and --ran it marks a payout order paid, even one with no record: one
that was lost in a restore, or paid under another key. If no withdrawal of the
order is stored, give its details too.`,
		Example: `  payonce resolve payout-2291 --ran wd_81f3 --by on-call --reason "ticket 4471"
  payonce resolve payout-2291 --not-run --asked-at "5m ago" --by on-call --reason "ticket 4471"
  payonce resolve --order 2291 --ran wd_81f3 --by on-call --reason "lost in the restore" \
    --asset USDT --chain ethereum --amount 125.50 --address 0xabc`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("ran") == f.notRun {
				return errors.New("give either --ran ID, or --not-run with --asked-at TIME")
			}
			return a.resolve(cmd.Context(), t, d, f, details)
		},
	}
	t.bind(cmd, "settle the payout order with this `ID`")
	d.bind(cmd)
	details.bind(cmd)
	cmd.Flags().StringVar(&f.ranAs, "ran", "", "it ran, and the provider's `ID` for it is this; \"\" for a deletion")
	cmd.Flags().BoolVar(&f.notRun, "not-run", false, "it had not run when you asked the provider")
	cmd.Flags().StringVar(&f.askedAt, "asked-at", "", "the `time` at which you asked, such as \"2027-01-04 14:05 UTC\" or \"5m ago\"")
	return cmd
}

// resolution returns the finding as the SDK takes it, and what it will do.
func (f finding) resolution(now time.Time) (_ payonce.Resolution, consequence string, _ error) {
	switch {
	case strings.HasPrefix(f.ranAs, "--"):
		return payonce.Resolution{}, "", fmt.Errorf("--ran needs the provider's ID, and got the flag %s", f.ranAs)
	case !f.notRun && f.askedAt != "":
		return payonce.Resolution{}, "", errors.New("--asked-at goes only with --not-run")
	case !f.notRun:
		return payonce.Ran(f.ranAs), fmt.Sprintf("This records for good that it RAN, as %q. Its key is never sent again.", f.ranAs), nil
	}
	askedAt, err := parseAskedAt("--not-run", f.askedAt, now)
	if err != nil {
		return payonce.Resolution{}, "", err
	}
	return payonce.NotRun(askedAt), fmt.Sprintf("This records for good that it had NOT RUN by %s. Its key is never sent again, "+
		"and your program may then make the call under a new one.", explain.Time(askedAt)), nil
}

// parseAskedAt reads the --asked-at that a flag needs.
func parseAskedAt(flag, text string, now time.Time) (time.Time, error) {
	askedAt, err := parseMoment(text, now)
	switch {
	case err != nil:
		return askedAt, fmt.Errorf("%s needs --asked-at, the time at which you asked the provider: %w", flag, err)
	case askedAt.After(now):
		return askedAt, fmt.Errorf("--asked-at is in the future: it is now %s", explain.Time(now))
	}
	return askedAt, nil
}

func (a *app) resolve(ctx context.Context, t target, d decision, f finding, details orderFlags) error {
	resolution, consequence, err := f.resolution(time.Now())
	if err != nil {
		return err
	}
	markingPaid := t.order != "" && !f.notRun
	if details.given() && !markingPaid {
		return errors.New("an order's details go only with --order and --ran")
	}
	client, err := a.reader(ctx)
	if err != nil {
		return err
	}

	var op payonce.Operation
	switch {
	case markingPaid:
		return a.markPaid(ctx, client, t.order, details, f.ranAs, d)
	case t.order != "":
		op, err = a.latestWithdrawal(ctx, client, t.order)
	default:
		op, err = a.findOne(ctx, client, t.text)
	}
	if err != nil {
		return err
	}
	if err := a.askAbout(ctx, client, d.yes, op, consequence); err != nil {
		return err
	}
	_, err = a.finishDecision(ctx, client, op.RecordID, "Resolved.", client.Operations.Resolve(ctx, op.RecordID, resolution.With(d.note)))
	return err
}
