// Command otel traces two calls to the simulator with OpenTelemetry, and prints
// the spans and counters as JSON. The part to copy is hook.go.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	spanExporter, err := stdouttrace.New(stdouttrace.WithWriter(out))
	if err != nil {
		return err
	}
	metricExporter, err := stdoutmetric.New(stdoutmetric.WithWriter(out))
	if err != nil {
		return err
	}
	traces := sdktrace.NewTracerProvider(sdktrace.WithBatcher(spanExporter))
	metrics := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metricExporter)))
	defer func() { err = errors.Join(err, traces.Shutdown(ctx), metrics.Shutdown(ctx)) }()

	sim := payoncetest.NewSimulator()
	cfg := sim.Config()
	if cfg.Hook, err = newHook(traces, metrics); err != nil {
		return err
	}
	client, err := payonce.New(cfg)
	if err != nil {
		return err
	}
	params := payonce.DepositParams{Asset: "USDT", Chain: "ethereum"}

	// Two retries and a replay.
	sim.Script(payoncetest.ErrorBefore, payoncetest.AnswerLost)
	if _, err := client.Deposits.Create(ctx, params, payonce.WithKey("deposit-1")); err != nil {
		return err
	}

	// An unknown outcome.
	sim.Script(payoncetest.AnswerLost)
	_, err = client.Deposits.Create(ctx, params, payonce.WithKey("deposit-2"), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1}))
	if !errors.Is(err, payonce.ErrOutcomeUnknown) {
		return errors.Join(errors.New("expected an unknown outcome"), err)
	}
	return nil
}
