// Command first is the program of docs/getting-started.md: one screened, durable payout.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

func main() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", "shop.db")
	if err != nil {
		log.Fatal(err)
	}
	store := sqlstore.New(db, sqlstore.SQLite)
	if err := store.Migrate(ctx); err != nil {
		log.Fatal(err)
	}

	res, err := payOrder(ctx, payonce.Config{
		Aeses:    payonce.Account{APIKey: os.Getenv("AESES_API_KEY"), BaseURL: os.Getenv("AESES_BASE_URL"), Namespace: "shop-test"},
		Leeri:    payonce.Account{APIKey: os.Getenv("LEERI_API_KEY"), BaseURL: os.Getenv("LEERI_BASE_URL"), Namespace: "shop-test"},
		KeyStore: store,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.State, res.Withdrawal.ID)
}

func payOrder(ctx context.Context, cfg payonce.Config) (payout.Result, error) {
	client, err := payonce.New(cfg) // a real program makes one, and shares it
	if err != nil {
		return payout.Result{}, err
	}
	payer, err := payout.New(client, payout.Policy{Cleared: []string{"clear"}})
	if err != nil {
		return payout.Result{}, err
	}
	return payer.Pay(ctx, payout.Order{ID: "2291", Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"})
}
