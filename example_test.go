package payonce_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// simulated returns a client with a KeyStore, and the simulator that it calls.
func simulated() (*payonce.Client, *payoncetest.Simulator) {
	sim := payoncetest.NewSimulator()
	cfg := sim.Config()
	cfg.KeyStore = payoncetest.NewMemoryStore()
	client, err := payonce.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	return client, sim
}

// A payout whose first answer is lost still happens once.
func Example() {
	ctx := context.Background()
	client, sim := simulated()
	sim.Script(payoncetest.AnswerLost)
	order := struct{ Key, Address string }{"payout-2291", "0xabc"} // read from your database

	w, err := client.Withdrawals.Create(ctx, payonce.WithdrawalParams{
		Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: order.Address,
	}, payonce.WithKey(order.Key)) // saved with the order before the call

	switch {
	case err == nil:
		fmt.Println("paid:", w.ID)
	case payonce.Retryable(err):
		fmt.Println("call again later with the same key:", err)
	case errors.Is(err, payonce.ErrNotExecuted):
		fmt.Println("provably not paid:", err)
	default:
		fmt.Println("a person must look:", err)
	}
	fmt.Println("withdrawals:", sim.Withdrawals())
	// Output:
	// paid: wd_1
	// withdrawals: 1
}

func ExampleNew() {
	var store payonce.KeyStore // see package sqlstore

	client, err := payonce.New(payonce.Config{
		Aeses:    payonce.Account{APIKey: os.Getenv("AESES_API_KEY"), Namespace: "shop-live"},
		Leeri:    payonce.Account{APIKey: os.Getenv("LEERI_API_KEY"), Namespace: "shop-live"},
		KeyStore: store,
		Logger:   slog.Default(),
	})
	if err != nil {
		log.Fatal(err)
	}
	_ = client // share it across the program
}

func ExampleCheckService_Create() {
	client, _ := simulated()
	cleared := map[string]bool{"clear": true} // confirm these with Leeri

	check, err := client.Checks.Create(context.Background(), payonce.CheckParams{
		Subject: "address", Asset: "BTC", Address: payoncetest.PendingAddress,
	}, payonce.WithKey("screen-2291"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(check.Status, cleared[check.Status])
	// Output: pending false
}

func ExampleAPIError() {
	client, sim := simulated()
	sim.SetBalance("100")
	_, err := client.Withdrawals.Create(context.Background(), payout, payonce.WithKey("payout-2291"))

	var apiErr *payonce.APIError
	if errors.Is(err, payonce.ErrRejected) && errors.As(err, &apiErr) {
		fmt.Println("rejected:", apiErr.StatusCode, apiErr.Code)
	}
	// Output: rejected: 402 insufficient_funds
}

func ExampleWithRetry() {
	ctx := context.Background()
	client, sim := simulated()
	sim.Script(payoncetest.AnswerLost, payoncetest.ErrorBefore)

	quick := payonce.WithRetry(payonce.RetryPolicy{MaxElapsed: 5 * time.Second, MaxAttempts: 2})
	_, err := client.Withdrawals.Create(ctx, payout, payonce.WithKey("payout-2291"), quick)
	fmt.Println(err)
	// Output: payonce: POST /v1/withdrawals (key "payout-2291", attempts 2): outcome unknown: HTTP 503; call again with the same key
}

func ExampleWebhook_Secret() {
	ctx := context.Background()
	client, sim := simulated()
	sim.Script(payoncetest.AnswerLost) // and the secret with it

	hook, err := client.Webhooks.Create(ctx, payonce.WebhookParams{URL: "https://shop.example/leeri"}, payonce.WithKey("webhook-1"))
	if err != nil {
		log.Fatal(err)
	}
	secret, err := hook.Secret()
	if errors.Is(err, payonce.ErrSecretNotShown) {
		if hook, err = client.Webhooks.Rotate(ctx, hook.ID); err == nil {
			secret, err = hook.Secret()
		}
	}
	fmt.Println(secret != "", err)
	// Output: true <nil>
}

func ExampleClient_Do() {
	client, _ := simulated()

	resp, err := client.Do(context.Background(), payonce.Request{
		Provider: payonce.Aeses,
		Method:   "POST",
		Path:     "/v1/deposits",
		Body:     []byte(`{"asset":"USDT","chain":"ethereum"}`),
	}, payonce.WithKey("deposit-2291"))
	if err != nil {
		log.Fatal(err)
	}
	var deposit struct{ Chain string }
	err = resp.Decode(&deposit)
	fmt.Println(resp.StatusCode, deposit.Chain, err)
	// Output: 201 ethereum <nil>
}

func ExampleOperations_Recover() {
	ctx := context.Background()
	client, sim := simulated()
	sim.Script(payoncetest.AnswerLost)
	_, _ = client.Withdrawals.Create(ctx, payout, payonce.WithKey("payout-2291"), oneTry) // left open

	err := client.Operations.Recover(ctx, func(_ context.Context, r payonce.Recovered) error {
		if r.Kind != payonce.KindWithdrawal {
			return nil
		}
		switch {
		case r.Err == nil:
			var w payonce.Withdrawal
			if err := r.Response.Decode(&w); err != nil {
				return err
			}
			fmt.Println("mark paid:", r.Key, w.ID)
		case errors.Is(r.Err, payonce.ErrNotExecuted):
			fmt.Println("mark unpaid:", r.Key)
		case !payonce.Retryable(r.Err):
			fmt.Println("mark for review:", r.Key)
		}
		return nil // anything else is still open, for the next pass
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: mark paid: payout-2291 wd_1
}

// Did payout-2291 go out? Here the SDK cannot tell, so a person asks Aeses and
// records the answer.
func ExampleOperations_Resolve() {
	ctx := context.Background()
	client, sim := simulated()
	sim.Script(payoncetest.StoredErrorAfter)
	_, _ = client.Withdrawals.Create(ctx, payout, payonce.WithKey("payout-2291"))

	op, err := client.Operations.Lookup(ctx, payonce.KindWithdrawal, "payout-2291")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s\n", op.State, op.Reason.Explain())
	recordID, note := op.RecordID, payonce.Note{By: "on-call", Reason: "ticket 4471"}

	// Aeses says that it went out as wd_1. Otherwise: payonce.NotRun(askedAt).
	err = client.Operations.Resolve(ctx, recordID, payonce.Ran("wd_1").With(note))
	fmt.Println(err)
	// Output:
	// parked: the provider replays an answer that does not say whether it ran
	// <nil>
}

func ExampleOperations_Hold() {
	ctx := context.Background()
	client, sim := simulated()
	sim.Script(payoncetest.RequestLost)
	_, err := client.Withdrawals.Create(ctx, payout, payonce.WithKey("payout-2291"), oneTry) // left open
	var unknown *payonce.Error
	if !errors.As(err, &unknown) {
		log.Fatal(err)
	}
	recordID := unknown.RecordID

	note := payonce.Note{By: "compliance", Reason: "sanctions hit"}
	err = client.Operations.Hold(ctx, recordID, note)
	if err != nil {
		log.Fatal(err)
	}

	_, err = client.Withdrawals.Create(ctx, payout, payonce.WithKey("payout-2291"))
	fmt.Println(errors.Is(err, payonce.ErrHeld), sim.Withdrawals())
	// Output: true 0
}

func ExampleOperations_All() {
	ctx := context.Background()
	client, sim := simulated()
	sim.Script(payoncetest.StoredErrorAfter)
	_, _ = client.Withdrawals.Create(ctx, payout, payonce.WithKey("payout-2291"))

	for op, err := range client.Operations.All(ctx, payonce.Filter{Unsettled: true}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(op.Key, op.State, op.Request.Details().Amount)
	}
	// Output: payout-2291 parked 125.50
}

func ExampleHook() {
	sim := payoncetest.NewSimulator()
	sim.Script(payoncetest.ErrorBefore)
	cfg := sim.Config()

	cfg.Hook = func(ctx context.Context, e payonce.Event) context.Context {
		if e.Retry {
			fmt.Println("retrying", e.Endpoint, "after", e.StatusCode)
		}
		return ctx
	}

	client, err := payonce.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	_, _ = client.Checks.Create(context.Background(), screening)
	// Output: retrying /v1/checks after 503
}
