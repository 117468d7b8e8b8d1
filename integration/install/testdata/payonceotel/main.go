// Command payonceotel makes a payout under the adapter's hook and gauges.
// scripts/try-install.sh builds it outside this repository.
package main

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payonceotel"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func main() {
	spans := tracetest.NewSpanRecorder()
	telemetry := payonceotel.Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))}
	sim := payoncetest.NewSimulator()
	cfg := sim.Config()
	cfg.KeyStore, cfg.Hook = payoncetest.NewMemoryStore(), must(payonceotel.NewHook(telemetry))
	client := must(payonce.New(cfg))
	must(payonceotel.ObserveBacklog(client, telemetry))

	payer := must(payout.New(client, payout.Policy{Cleared: []string{"clear"}}))
	must(payer.Pay(context.Background(), payout.Order{ID: "2291", Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}))

	fmt.Println("spans:", len(spans.Ended()), "withdrawals:", sim.Withdrawals())
	if len(spans.Ended()) != 4 || sim.Withdrawals() != 1 {
		log.Fatal("there should be a check and a withdrawal, with two spans each")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
