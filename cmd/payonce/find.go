package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// target is what a command is about: an operation named by its one argument, or
// a payout order named by --order.
type target struct{ text, order string }

func (t *target) bind(cmd *cobra.Command, orderUsage string) {
	cmd.Flags().StringVar(&t.order, "order", "", orderUsage)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			t.text = strings.TrimSpace(args[0])
		}
		if len(args) > 1 || len(args) == 1 && t.order != "" || t.text == "" && t.order == "" {
			return fmt.Errorf("give one key, record ID or resource ID, or else --order ID; see %q", cmd.CommandPath()+" --help")
		}
		return nil
	}
}

// search returns at least one operation.
func (a *app) search(ctx context.Context, client *payonce.Client, text string) ([]payonce.Operation, error) {
	progress := a.newProgress()
	defer progress.clear()
	ops, err := explain.Search(ctx, client, text, progress.scanned)
	if err == nil && len(ops) == 0 {
		err = a.noRecord(ctx, client, fmt.Sprintf("no operation with the key, record ID or resource ID %q", text))
	}
	return ops, err
}

// noRecord says that something was not found, and how little that proves.
func (a *app) noRecord(ctx context.Context, client *payonce.Client, what string) error {
	restored, err := client.Operations.RestoredStatus(ctx)
	if err != nil {
		return err
	}
	advice := "Check the spelling, the namespace and the database: a call made with others is not seen here."
	if restored.InForce {
		advice = "A restore is in force, so its record may have been lost. Ask the provider whether it ran."
	}
	return fmt.Errorf("the namespace %q has %s.\n%s", a.namespace(), what, advice)
}

// findOne returns the operation that a decision is about, and never guesses.
func (a *app) findOne(ctx context.Context, client *payonce.Client, text string) (payonce.Operation, error) {
	ops, err := a.search(ctx, client, text)
	if err != nil {
		return payonce.Operation{}, err
	}
	op := ops[0]
	id, inOrder := payout.OrderID(op.Group.Name)
	byOwnName := slices.Contains([]string{op.Key, op.RecordID, op.ResourceID}, payonce.Trim(text))
	if len(ops) == 1 && (byOwnName || !inOrder) {
		return op, nil
	}
	message := fmt.Sprintf("%q is not the name of one operation, so nothing was done. Give one of these record IDs", text)
	if inOrder {
		message += ", or --order " + shellWord(id)
	}
	message += ":"
	for _, op := range ops {
		message += fmt.Sprintf("\n%s  (%s, %s)", op.RecordID, op.Kind, stateWord(op))
	}
	return payonce.Operation{}, errors.New(message)
}

var plainWord = regexp.MustCompile(`^[\w./:%@+=,-]+$`)

// shellWord quotes text for a command that is printed to be pasted.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
