package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
)

func (a *app) resumeCommand() *cobra.Command {
	var d decision
	timeout := age(time.Minute)
	cmd := &cobra.Command{
		Use:   "resume {KEY | RECORD-ID}",
		Short: "Send one open operation again, to learn its outcome",
		Long: `Send one open operation again, under its own key and with its stored request.
If it already ran, the provider gives the first answer; if not, it runs now.

It needs the provider's API key, and for Aeses the one that began the operation.
It exits 2 unless the operation has then succeeded.`,
		Example: `  payonce resume payout-2291 --by on-call --reason "the customer is waiting"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.resume(cmd.Context(), args[0], d, time.Duration(timeout))
		},
	}
	d.bind(cmd)
	cmd.Flags().Var(&timeout, "timeout", "how long to keep trying")
	return cmd
}

func (a *app) resume(ctx context.Context, text string, d decision, timeout time.Duration) error {
	client, err := a.sender(ctx)
	if err != nil {
		return err
	}
	op, err := a.findOne(ctx, client, text)
	if err != nil {
		return err
	}
	if op.State != payonce.StateOpen || op.Held || op.GroupHeld || op.Reason != "" {
		op, err = a.finishDecision(ctx, client, op.RecordID, "Nothing was sent.", nil)
		return attentionIf(op.State != payonce.StateSucceeded, err)
	}
	if err := a.needKey(op.Request.Provider); err != nil {
		return err
	}
	if err := a.askAbout(ctx, client, d.yes, op, "This sends it again under the same key. If it has not run yet, it runs now."); err != nil {
		return err
	}

	sending, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, sendErr := client.Operations.Resume(sending, op.RecordID, payonce.WithNote(d.note))
	done := "Resumed."
	if sendErr != nil {
		a.printError(sendErr)
		done = "It did not succeed."
	}
	// After Ctrl-C too, the person needs to know how it stands.
	op, err = a.finishDecision(context.WithoutCancel(ctx), client, op.RecordID, done, nil)
	return attentionIf(op.State != payonce.StateSucceeded, err)
}
