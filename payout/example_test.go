package payout_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func Example() {
	ctx := context.Background()
	cfg := payoncetest.NewSimulator().Config()  // in production, your API keys
	cfg.KeyStore = payoncetest.NewMemoryStore() // and a sqlstore.Store
	client, err := payonce.New(cfg)
	if err != nil {
		log.Fatal(err)
	}

	payer, err := payout.New(client, payout.Policy{Cleared: []string{"clear"}})
	if err != nil {
		log.Fatal(err)
	}
	res, err := payer.Pay(ctx, payout.Order{
		ID: "order-2291", Asset: "USDT", Chain: "ethereum", Amount: "125.50",
		Address: "0x52908400098527886E0F7030069857D2E4169EE7",
	})
	switch res.State {
	case payout.Paid:
		fmt.Println("paid:", res.Withdrawal.ID)
	case payout.Pending:
		fmt.Println("call Pay again in", res.RetryAfter)
	case payout.Rejected:
		fmt.Println("not paid; call Retry once this is mended:", err)
	case payout.Blocked:
		fmt.Println("not paid; the check says", res.CheckStatus)
	case payout.Review:
		fmt.Println("a person must look:", err)
	}
	// Output: paid: wd_1
}

// onSimulator returns a client and its payer, with the given funds.
func onSimulator(balance string) (*payonce.Client, *payout.Payer) {
	sim := payoncetest.NewSimulator()
	sim.SetBalance(balance)
	cfg := sim.Config()
	cfg.KeyStore = payoncetest.NewMemoryStore()
	client, err := payonce.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	payer, err := payout.New(client, policy)
	if err != nil {
		log.Fatal(err)
	}
	return client, payer
}

func ExamplePayer_PayAll() {
	ctx := context.Background()
	_, payer := onSimulator("100")
	orders := []payout.Order{
		{ID: "1", Asset: "BTC", Chain: "bitcoin", Amount: "1", Address: "bc1qfirst"},
		{ID: "2", Asset: "BTC", Chain: "bitcoin", Amount: "500", Address: "bc1qsecond"},
		{ID: "3", Asset: "BTC", Chain: "bitcoin", Amount: "1", Address: payoncetest.PendingAddress},
	}

	var later []payout.Order
	for order, res := range payer.PayAll(ctx, slices.Values(orders), payout.BatchOptions{}) {
		fmt.Println(order.ID, res.State)
		if res.State == payout.Pending {
			later = append(later, order)
		}
	}
	fmt.Println("to pass again:", len(later))
	// Unordered output:
	// 1 paid
	// 2 rejected
	// 3 pending
	// to pass again: 1
}

// moveOver takes in an order that older code may have paid under oldKey.
func moveOver(ctx context.Context, client *payonce.Client, order payout.Order, oldKey string) error {
	orders := payout.NewOrders(client)
	note := payonce.Note{By: "migration", Reason: "its old key is " + oldKey}
	old, err := client.Operations.Lookup(ctx, payonce.KindWithdrawal, oldKey)
	switch {
	case errors.Is(err, payonce.ErrNoRecord):
		return nil // never sent through this KeyStore
	case err != nil:
		return err
	case old.State == payonce.StateSucceeded:
		return orders.MarkPaid(ctx, order, old.ResourceID, note)
	case old.State == payonce.StateRejected, old.State == payonce.StateClosed:
		return nil // not paid, and the key can never pay
	}
	return errors.Join(
		fmt.Errorf("order %s: resolve its old key %s first", order.ID, oldKey),
		client.Operations.Hold(ctx, old.RecordID, note), // or Recover would send it
		orders.Hold(ctx, order.ID, note))
}

func ExampleOrders_MarkPaid() {
	ctx := context.Background()
	client, payer := onSimulator("100")
	order := payout.Order{ID: "order-7", Asset: "BTC", Chain: "bitcoin", Amount: "1", Address: "bc1qfirst"}
	// Older code paid the order under a key of its own.
	params := payonce.WithdrawalParams{Asset: order.Asset, Chain: order.Chain, Amount: order.Amount, Address: order.Address}
	if _, err := client.Withdrawals.Create(ctx, params, payonce.WithKey("old-key")); err != nil {
		log.Fatal(err)
	}

	if err := moveOver(ctx, client, order, "old-key"); err != nil {
		log.Fatal(err)
	}
	res, err := payer.Pay(ctx, order)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.State, "by", res.Withdrawal.ID, "in", res.Withdrawal.Attempts, "more attempts")
	// Output: paid by wd_1 in 0 more attempts
}
