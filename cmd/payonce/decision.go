package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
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
func (a *app) ask(ctx context.Context, yes bool, consequence string) (err error) {
	if !yes {
		a.notef("%s\n", consequence)
		err = a.confirm(ctx, "Go ahead?")
	}
	a.acted = err == nil
	return err
}

var errChanged = errors.New("nothing was done, because someone changed this while you were looking at it; run the command again to see how it stands")

// askOver is ask for a step that overrides earlier decisions. It shows the holds
// among those seen, and refuses if read finds others after the answer.
func (a *app) askOver(ctx context.Context, yes bool, consequence string, seen []payonce.Decision, read func() ([]payonce.Decision, error)) error {
	if !yes {
		for _, hold := range explain.Holds(seen) {
			a.notef("%s  %s\n", explain.Time(hold.Time), hold.Text)
		}
	}
	if err := a.ask(ctx, yes, consequence); err != nil {
		return err
	}
	now, err := read()
	if err == nil && !reflect.DeepEqual(now, seen) {
		return errChanged
	}
	return err
}

// askAbout is askOver for a step on one operation, which it shows first.
func (a *app) askAbout(ctx context.Context, client *payonce.Client, yes bool, op payonce.Operation, consequence string) error {
	if !yes {
		describe(a.errOut, op).flush()
		a.notef("\n")
	}
	return a.askOver(ctx, yes, consequence, op.History.Decisions, func() ([]payonce.Decision, error) {
		now, err := client.Operations.Get(ctx, op.RecordID)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(now.Request.Body, op.Request.Body) { // a freed key was used again
			return nil, errChanged
		}
		return now.History.Decisions, nil
	})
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
