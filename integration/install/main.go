// Command install is a first program with payonce: a screened payout whose answer
// is lost is repeated after a restart, and still happens once.
// scripts/try-install.sh builds it outside this repository.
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
	"github.com/payonce/payonce/payout"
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
	sim.ScriptPath("/v1/withdrawals", payoncetest.AnswerLost)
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
		if effects := sim.AllEffects(); len(effects) != 2 || effects[1].ID != w.ID {
			return fmt.Errorf("the effects should be a check and withdrawal %s, and there are %d", w.ID, len(effects))
		}
	}
	if sim.Requests() != 3 {
		return fmt.Errorf("the providers got %d requests, not 3", sim.Requests())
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
	payer, err := payout.New(client, payout.Policy{Cleared: []string{"clear"}})
	if err != nil {
		return nil, err
	}
	res, err := payer.Pay(ctx, payout.Order{ID: "2291", Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"})
	return res.Withdrawal, err
}

func openStore(ctx context.Context, path string) (*sql.DB, *sqlstore.Store, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)")
	if err != nil {
		return nil, nil, err
	}
	store := sqlstore.New(db, sqlstore.SQLite)
	return db, store, store.Migrate(ctx)
}
