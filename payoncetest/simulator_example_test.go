package payoncetest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// The answer is lost and we still pay once.
func ExampleSimulator() {
	sim := payoncetest.NewSimulator()
	sim.Script(payoncetest.AnswerLost)
	client, err := payonce.New(sim.Config())
	if err != nil {
		log.Fatal(err)
	}

	w, err := client.Withdrawals.Create(context.Background(), payonce.WithdrawalParams{
		Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc",
	}, payonce.WithKey("payout-2291"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("attempts:", w.Attempts, "withdrawals:", sim.Withdrawals())
	// Output: attempts: 2 withdrawals: 1
}

func ExampleSimulator_Listen() {
	sim := payoncetest.NewSimulator()
	srv := sim.Listen()
	defer srv.Close()
	client, err := payonce.New(srv.Config())
	if err != nil {
		log.Fatal(err)
	}

	check, err := client.Checks.Create(context.Background(), payonce.CheckParams{
		Subject: "address", Asset: "BTC", Address: payoncetest.PendingAddress,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(check.Status)
	// Output: pending
}
