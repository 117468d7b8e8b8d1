package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

type recoverFlags struct {
	yes, markReported bool
	timeout           age
}

func (a *app) recoverCommand() *cobra.Command {
	flags := recoverFlags{timeout: age(15 * time.Minute)}
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Finish every operation that a crash or a failed call left open",
		Long: `Make one pass over the open operations, and send each again under its own key.
It never sends one that is held or parked. It needs the providers' API keys.

It prints each outcome that is unreported, and leaves it so: your program's own
Recover handler still hears of it. If no program runs Recover, as when you only use
"payonce pay", add --mark-reported.

With --json it prints one object a line. It exits 2 if an outcome is still unknown
or needs a person.`,
		Example: `  payonce recover
  payonce recover --yes --mark-reported --timeout 5m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.recover(cmd.Context(), flags) },
	}
	bindYes(cmd, &flags.yes)
	cmd.Flags().BoolVar(&flags.markReported, "mark-reported", false, "keep these outcomes from any other Recover handler")
	cmd.Flags().Var(&flags.timeout, "timeout", "how long the pass may take")
	return cmd
}

// How an operation stands after a pass.
const (
	outcomeSucceeded   = "succeeded"
	outcomeNotExecuted = "not_executed"
	outcomeHeld        = "held"
	outcomeReview      = "needs_review"
	outcomeUnknown     = "unknown"
)

func recoveryOutcome(err error) string {
	switch {
	case err == nil:
		return outcomeSucceeded
	case errors.Is(err, payonce.ErrNotExecuted):
		return outcomeNotExecuted
	case errors.Is(err, payonce.ErrHeld):
		return outcomeHeld
	case errors.Is(err, payonce.ErrNeedsReview), errors.Is(err, payonce.ErrKeyConflict):
		return outcomeReview
	}
	return outcomeUnknown
}

func (a *app) recover(ctx context.Context, flags recoverFlags) error {
	client, err := a.sender(ctx)
	if err != nil {
		return err
	}
	if a.needKey(payonce.Aeses) != nil && a.needKey(payonce.Leeri) != nil {
		return errNoAPIKey
	}
	before, err := client.Operations.Stats(ctx)
	if err != nil {
		return err
	}
	consequence := fmt.Sprintf("This sends what is open (%s now) again. Any that has not run yet runs now.", explain.Count(before.Open.Count, "operation"))
	if flags.markReported {
		consequence += " No other Recover handler will hear of the outcomes."
	}
	if err := a.ask(ctx, flags.yes, consequence); err != nil {
		return err
	}

	pass, cancel := context.WithTimeout(ctx, time.Duration(flags.timeout))
	defer cancel()
	totals, err := a.recoverPass(pass, client, flags.markReported)
	if !a.json {
		a.printf("Succeeded: %d. Not executed: %d. Held: %d. Need review: %d. Still unknown: %d.\n",
			totals[outcomeSucceeded], totals[outcomeNotExecuted], totals[outcomeHeld], totals[outcomeReview], totals[outcomeUnknown])
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case pass.Err() != nil:
		a.notef("The pass ran out of time. Run it again to carry on.\n")
		return errAttention
	case err != nil:
		a.printError(err) // about some records; the rest were done
		return errAttention
	}
	return attentionIf(totals[outcomeHeld]+totals[outcomeReview]+totals[outcomeUnknown] > 0, nil)
}

// recoverPass prints each outcome as it comes, and counts them.
func (a *app) recoverPass(ctx context.Context, client *payonce.Client, markReported bool) (map[string]int, error) {
	var mu sync.Mutex
	totals, seen := map[string]int{}, 0
	progress := a.newProgress()
	defer progress.whileWaiting(func() string {
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprintf("%d so far; sending, or waiting for calls that are still at work", seen)
	})()

	err := client.Operations.Recover(ctx, func(_ context.Context, r payonce.Recovered) error {
		mu.Lock()
		defer mu.Unlock()
		seen++
		totals[recoveryOutcome(r.Err)]++
		progress.clear()
		a.printRecovered(r)
		if !markReported || a.out.err != nil {
			return payonce.ErrLeaveUnreported
		}
		return nil
	})
	return totals, err
}

func (a *app) printRecovered(r payonce.Recovered) {
	line := struct {
		RecordID string       `json:"record_id"`
		Key      string       `json:"key"`
		Kind     payonce.Kind `json:"kind"`
		Outcome  string       `json:"outcome"`
		Error    string       `json:"error,omitempty"`
	}{RecordID: r.RecordID, Key: r.Key, Kind: r.Kind, Outcome: recoveryOutcome(r.Err)}
	if r.Err != nil {
		line.Error = r.Err.Error()
	}
	switch {
	case a.json:
		_ = a.printJSON(line) // checkedWriter keeps the error
	case r.Err != nil:
		a.printf("%-12s  %s  %s\n", line.Outcome, line.Key, sdkPrefix.ReplaceAllString(line.Error, ""))
	default:
		a.printf("%-12s  %s\n", line.Outcome, line.Key)
	}
}
