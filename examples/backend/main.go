// Command backend is a merchant's payout service on SQLite. It runs on the
// simulator, or on the providers if AESES_API_KEY and LEERI_API_KEY are set.
// Start reading at payouts.go.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

func main() {
	c, err := parseConfig(os.Args[1:], os.Getenv)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, c, slog.Default()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, c config, logger *slog.Logger) error {
	if c.environment == simulator && c.simulatorURL == "" {
		c.sdk = payoncetest.NewSimulator().Config()
		if c.db != "" {
			logger.Warn("-db outlasts this simulator, which starts empty: unfinished payouts run anew and IDs repeat")
		}
	}
	if c.db == "" {
		dir, err := os.MkdirTemp("", "payonce-backend-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		c.db = filepath.Join(dir, "orders.db")
	}

	orders, err := openOrderBook(ctx, c.db, c.environment)
	if err != nil {
		return err
	}
	defer func() { _ = orders.db.Close() }()
	s, err := newService(ctx, c, orders, logger)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", c.port))
	if err != nil {
		return err
	}
	logger.Info("listening", "url", "http://"+listener.Addr().String(), "environment", c.environment)
	return s.serve(ctx, listener)
}

func newService(ctx context.Context, c config, orders orderBook, logger *slog.Logger) (*service, error) {
	store := sqlstore.New(orders.db, sqlstore.SQLite)
	if err := store.Migrate(ctx); err != nil {
		return nil, err
	}
	c.sdk.KeyStore, c.sdk.Logger = store, logger
	client, err := payonce.New(c.sdk)
	if err != nil {
		return nil, err
	}
	payer, err := payout.New(client, payout.Policy{Cleared: c.cleared})
	if err != nil {
		return nil, err
	}
	s := &service{orders: orders, client: client, payer: payer, interval: c.interval, log: logger}
	return s, s.upgrade(ctx)
}

// serve runs until ctx ends. It then lets requests finish, which their timeouts
// bound, and leaves other unfinished orders to the next start.
func (s *service) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.routes(), ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		s.finishOrders(ctx)
		s.log.Info("shutting down")
		return server.Shutdown(context.WithoutCancel(ctx))
	})
	return group.Wait()
}
