package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

func (a *app) rescreenCommand() *cobra.Command {
	var (
		id      string
		d       decision
		details orderFlags
		policy  payout.Policy
	)
	cmd := &cobra.Command{
		Use:   "rescreen --order ID --cleared STATUS",
		Short: "Ask Leeri for a new check of a blocked order",
		Long: `Ask Leeri for a new check of a payout order's address. It replaces the earlier
checks. This command pays nothing; if the new check clears the order, the next
"payonce pay" or call of your program does.

A blocked order has only a check on record, so give its --chain and --amount.
It needs LEERI_API_KEY, and exits 2 unless the order is then cleared.`,
		Example: `  payonce rescreen --order 2291 --chain ethereum --amount 125.50 --cleared clear \
    --by compliance --reason "Leeri corrected its list"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.rescreen(cmd.Context(), id, details, policy, d) },
	}
	cmd.Flags().StringVar(&id, "order", "", "the payout order's `ID` (required)")
	cmd.Flags().StringSliceVar(&policy.Cleared, "cleared", nil, "a check `status` that allows a payout; repeat it for several (required)")
	d.bind(cmd)
	details.bind(cmd)
	return cmd
}

func (a *app) rescreen(ctx context.Context, id string, details orderFlags, policy payout.Policy, d decision) error {
	if id == "" || len(policy.Cleared) == 0 {
		return errors.New("give --order ID, and --cleared with the check statuses that allow a payout")
	}
	client, err := a.sender(ctx)
	if err != nil {
		return err
	}
	if err := a.needKey(payonce.Leeri); err != nil {
		return err
	}
	payer, err := payout.New(client, policy)
	if err != nil {
		return err
	}
	o, err := a.findOrder(ctx, client, id)
	if err != nil {
		return err
	}
	whole, err := details.complete(o)
	if err != nil {
		return err
	}
	consequence := fmt.Sprintf("This asks Leeri for a new check of %s. If that clears it, the next run pays it.", describeOrder(whole))
	if err := a.ask(ctx, d.yes, consequence); err != nil {
		return err
	}

	stop := a.newProgress().whileWaiting(func() string { return "asking Leeri" })
	result, err := payer.Rescreen(ctx, whole, d.note)
	stop()
	if err != nil {
		return orderRefusal(err)
	}
	cleared := result.State == payout.Pending && policy.Clears(result.CheckStatus)
	done := fmt.Sprintf("The new check's status is %q, and the order is %s.", result.CheckStatus, result.State)
	if result.State == payout.Paid {
		done = "The order was paid meanwhile."
	} else if cleared {
		done = fmt.Sprintf("The new check's status is %q, so the next run pays the order.", result.CheckStatus)
	}
	_, err = a.finishOrder(ctx, client, id, done)
	return attentionIf(!cleared, err)
}
