// Command fleet pays orders from a River queue on PostgreSQL, in any number of
// processes, against the simulator. It works until no order is pending.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func main() {
	flags := flag.NewFlagSet("fleet", flag.ExitOnError)
	dbURL := flags.String("db", "", "`URL` of a PostgreSQL database to make tables in (required)")
	simURL := flags.String("simulator", "", "`URL` of another process's simulator (default: start one)")
	orders := flags.Uint("orders", 0, "how many new orders to place")
	_ = flags.Parse(os.Args[1:]) // exits on an error

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *dbURL, *simURL, *orders); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dbURL, simURL string, orders uint) error {
	if dbURL == "" {
		return errors.New("-db is required: the URL of a PostgreSQL database")
	}
	db, err := pgxpool.New(ctx, dbURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := refuseOldOrders(ctx, db); err != nil {
		return err
	}
	store := newKeyStore(db)
	if err := migrate(ctx, db, store); err != nil {
		return err
	}

	if simURL == "" {
		sim := faultySimulator()
		server := sim.Listen()
		defer server.Close()
		simURL = server.URL
		fmt.Println("simulator:", simURL)
		defer func() { fmt.Println("withdrawals at this simulator:", sim.Withdrawals()) }()
	}
	cfg := payoncetest.Config(simURL)
	cfg.KeyStore = store
	client, err := payonce.New(cfg)
	if err != nil {
		return err
	}
	jobs, err := newJobs(db, client)
	if err != nil {
		return err
	}

	for range orders {
		err := placeOrder(ctx, db, jobs, payout.Order{
			ID:    "order-" + rand.Text(),
			Asset: "USDT", Chain: "ethereum", Amount: "12.50", Address: "0x52908400098527886E0F7030069857D2E4169EE7",
		})
		if err != nil {
			return err
		}
	}
	if err := jobs.Start(ctx); err != nil {
		return err
	}
	err = awaitOrders(ctx, db)
	return errors.Join(err, jobs.Stop(context.WithoutCancel(ctx)))
}

// faultySimulator fails one request in five, in ways that a retry can mend.
func faultySimulator() *payoncetest.Simulator {
	sim := payoncetest.NewSimulator()
	sim.RandomFaults(1, 0.2,
		payoncetest.RequestLost, payoncetest.AnswerLost, payoncetest.CutOff,
		payoncetest.ErrorBefore, payoncetest.ErrorAfter, payoncetest.RateLimited(0),
		payoncetest.Slow(50*time.Millisecond), payoncetest.Delayed(50*time.Millisecond))
	return sim
}

// awaitOrders prints the tally once no order is pending. A real worker would
// wait for its signal instead.
func awaitOrders(ctx context.Context, db *pgxpool.Pool) error {
	for {
		t, err := countOrders(ctx, db)
		if err != nil {
			return err
		}
		if t.pending == 0 {
			fmt.Println("orders:", t)
			return nil
		}
		time.Sleep(200 * time.Millisecond)
	}
}
