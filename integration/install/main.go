// Command install is a first program with payonce: a payout whose answer is lost
// is repeated after a restart, and still happens once. scripts/try-install.sh
// builds it outside this repository.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "payonce")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "shop.db")

	sim := payoncetest.NewSimulator()
	server := sim.Listen()
	defer server.Close()

	// The provider pays, its answer is lost, and this client may not retry.
	sim.Script(payoncetest.AnswerLost)
	impatient := server.Config()
	impatient.Retry.MaxAttempts = 1
	if _, err := pay(ctx, impatient, path); !errors.Is(err, payonce.ErrOutcomeUnknown) {
		return errors.Join(errors.New("the first call should end with an unknown outcome"), err)
	}

	// A new client gets the provider's stored answer, and the next needs only the file.
	for range 2 {
		w, err := pay(ctx, server.Config(), path)
		if err != nil {
			return err
		}
		if effects := sim.AllEffects(); len(effects) != 1 || effects[0].ID != w.ID {
			return fmt.Errorf("withdrawal %s is not the one effect among %d", w.ID, len(effects))
		}
	}
	if sim.Requests() != 2 {
		return fmt.Errorf("the provider got %d requests, not 2", sim.Requests())
	}
	fmt.Println("calls: 3, requests:", sim.Requests(), "withdrawals:", sim.Withdrawals())
	return nil
}

// pay starts afresh, as a restarted process would, and makes the payout.
func pay(ctx context.Context, config payonce.Config, path string) (*payonce.Withdrawal, error) {
	db, store, err := openStore(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()

	config.KeyStore = store
	client, err := payonce.New(config)
	if err != nil {
		return nil, err
	}
	return client.Withdrawals.Create(ctx, payonce.WithdrawalParams{
		Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc",
	}, payonce.WithKey("payout-2291"))
}

func openStore(ctx context.Context, path string) (*sql.DB, *sqlstore.Store, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)")
	if err != nil {
		return nil, nil, err
	}
	store := sqlstore.New(db, sqlstore.SQLite)
	return db, store, store.Migrate(ctx)
}
