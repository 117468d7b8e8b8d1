// Worker is built against release 0.1.0. For each key on standard input it makes a
// payout, and prints the class of the outcome.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

func main() {
	db, err := sql.Open("pgx", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	cfg := payoncetest.Config(os.Args[2])
	cfg.KeyStore, cfg.Retry.MaxElapsed = sqlstore.New(db, sqlstore.Postgres), time.Minute
	client, err := payonce.New(cfg)
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(payonce.Version)
	params := payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
	for keys := bufio.NewScanner(os.Stdin); keys.Scan(); {
		switch _, err := client.Withdrawals.Create(context.Background(), params, payonce.WithKey(keys.Text())); {
		case err == nil:
			fmt.Println("paid")
		case errors.Is(err, payonce.ErrNotExecuted):
			fmt.Println("not executed")
		default:
			fmt.Println("unknown")
		}
	}
}
