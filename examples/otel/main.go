// Command otel serves a payonce client's metrics to Prometheus. The client makes
// a payout every second to the simulator, which fails often, so that there are
// retries and a backlog to see.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payonceotel"
	"github.com/payonce/payonce/payoncetest"
)

func main() {
	address := flag.String("listen", "127.0.0.1:9464", "the `address` to serve /metrics on")
	flag.Parse()
	log.Fatal(run(*address))
}

func run(address string) error {
	sim := payoncetest.NewSimulator()
	sim.Script(payoncetest.StoredErrorAfter) // the first payout needs review
	sim.RandomFaults(1, 0.3, payoncetest.AnswerLost, payoncetest.ErrorBefore)
	cfg := sim.Config()
	cfg.KeyStore = payoncetest.NewMemoryStore()
	client, metrics, err := newObservedClient(cfg)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/metrics\n", listener.Addr())

	go payEverySecond(client)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	return (&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}

// newObservedClient returns a client and the handler that serves its metrics.
func newObservedClient(cfg payonce.Config) (*payonce.Client, http.Handler, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	telemetry := payonceotel.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))}

	if cfg.Hook, err = payonceotel.NewHook(telemetry); err != nil {
		return nil, nil, err
	}
	client, err := payonce.New(cfg)
	if err != nil {
		return nil, nil, err
	}
	_, err = payonceotel.ObserveBacklog(client, telemetry)

	return client, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), err
}

func payEverySecond(client *payonce.Client) {
	params := payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
	for n := 1; ; n++ {
		_, err := client.Withdrawals.Create(context.Background(), params, payonce.WithKey(fmt.Sprint("payout-", n)))
		if errors.Is(err, payonce.ErrNeedsReview) {
			log.Print(err)
		}
		time.Sleep(time.Second)
	}
}
