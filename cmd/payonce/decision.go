package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/explain"
)

// decision holds the flags of a command whose step is kept in the history.
type decision struct {
	note payonce.Note
	yes  bool
}

func (d *decision) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&d.note.By, "by", "", "the `name` of who decided, kept in the history (required)")
	cmd.Flags().StringVar(&d.note.Reason, "reason", "", "the `text` of why, kept in the history (required)")
	bindYes(cmd, &d.yes)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if strings.TrimSpace(d.note.By) == "" || strings.TrimSpace(d.note.Reason) == "" {
			return errors.New(`say who decided and why, such as --by on-call --reason "ticket 4471"`)
		}
		return nil
	}
}

func bindYes(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask before going ahead")
}

// ask says what a step will do and waits for a yes, unless --yes was given.
func (a *app) ask(ctx context.Context, yes bool, consequence string) error {
	if yes {
		return nil
	}
	a.notef("%s\n", consequence)
	return a.confirm(ctx, "Go ahead?")
}

// askAbout is ask for a step on one operation, which it shows first.
func (a *app) askAbout(ctx context.Context, yes bool, op payonce.Operation, consequence string) error {
	if !yes {
		describe(a.errOut, op).flush()
		a.notef("\n")
	}
	return a.ask(ctx, yes, consequence)
}

// finishDecision words the refusal of a decision, or prints how its operation now
// stands. It returns that operation.
func (a *app) finishDecision(ctx context.Context, client *payonce.Client, recordID, done string, refusal error) (payonce.Operation, error) {
	op, err := client.Operations.Get(ctx, recordID)
	switch {
	case refusal != nil && err == nil && (errors.Is(refusal, payonce.ErrSenderLive) || errors.Is(refusal, payonce.ErrAlreadySettled)):
		return *op, errors.New(explain.Refusal(refusal, *op, time.Now()))
	case refusal != nil:
		return payonce.Operation{}, refusal
	case err != nil:
		return payonce.Operation{}, errReadingBack(done, err)
	case a.json:
		return *op, a.printJSON(operationJSON(*op))
	}
	a.printf("%s %s\n", done, explain.Summary(*op))
	a.printNext(*op)
	return *op, nil
}

// errReadingBack keeps a step that was taken from reading as one that failed.
func errReadingBack(done string, err error) error {
	return fmt.Errorf("%s But it could not be read back: %w", done, err)
}
