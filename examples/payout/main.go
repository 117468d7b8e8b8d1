// Command payout screens an address and pays it once, although the first answer
// is lost and the call is repeated. It runs on the simulator and a temporary
// SQLite file. The part to copy is order.go.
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
	sim := payoncetest.NewSimulator()
	sim.ScriptPath("/v1/withdrawals", payoncetest.AnswerLost)
	server := sim.Listen()
	defer server.Close()

	dir, err := os.MkdirTemp("", "payonce-payout-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.Join(dir, "shop.db"))+"?_pragma=busy_timeout(10000)")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}

	payer, err := newPayer(ctx, server.Config(), db)
	if err != nil {
		return err
	}
	o := payout.Order{
		ID: "order-2291", Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0x52908400098527886E0F7030069857D2E4169EE7",
	}
	if err := saveOrder(ctx, db, o); err != nil {
		return err
	}
	fmt.Printf("saved     %s, with its keys\n", o.ID)

	res, err := pay(ctx, payer, db, o)
	if err != nil {
		return err
	}
	w := res.Withdrawal
	fmt.Printf("screened  %s: %s\n", res.CheckID, res.CheckStatus)
	fmt.Printf("paid      %s: %s %s in %d attempts, as the first answer was lost\n", w.ID, w.Amount, w.Asset, w.Attempts)

	// As after a restart: only the database is left.
	if payer, err = newPayer(ctx, server.Config(), db); err != nil {
		return err
	}
	if o, err = loadOrder(ctx, db, o.ID); err != nil {
		return err
	}
	if res, err = pay(ctx, payer, db, o); err != nil {
		return err
	}
	fmt.Printf("repeated  %s: a new client got it from the KeyStore in %d attempts\n", res.Withdrawal.ID, res.Withdrawal.Attempts)

	// A bug changes the amount and keeps the ID.
	o.Amount = "999.00"
	_, err = pay(ctx, payer, db, o)
	conflict, ok := errors.AsType[*payonce.KeyConflictError](err)
	if !ok {
		return errors.Join(errors.New("expected a key conflict"), err)
	}
	fmt.Printf("conflict  %s %s refused: %v\n", o.Amount, o.Asset, conflict)

	fmt.Println("withdrawals at the simulator:", sim.Withdrawals())
	return nil
}

// newPayer returns a payer that records its operations in db.
func newPayer(ctx context.Context, cfg payonce.Config, db *sql.DB) (*payout.Payer, error) {
	store := sqlstore.New(db, sqlstore.SQLite)
	if err := store.Migrate(ctx); err != nil {
		return nil, err
	}
	cfg.KeyStore = store
	client, err := payonce.New(cfg)
	if err != nil {
		return nil, err
	}
	return payout.New(client, policy)
}
