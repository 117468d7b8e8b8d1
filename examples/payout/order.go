package main

import (
	"context"
	"database/sql"

	"github.com/payonce/payonce/payout"
)

// policy lists the check statuses that allow a payout. This is the simulator's:
// Leeri publishes only "pending", so ask it for yours.
var policy = payout.Policy{Cleared: []string{"clear"}}

const schema = `CREATE TABLE orders (
	id TEXT PRIMARY KEY,
	asset TEXT NOT NULL, chain TEXT NOT NULL, amount TEXT NOT NULL, address TEXT NOT NULL,
	withdrawal_id TEXT
)`

// saveOrder stores an order before any call. That saves its keys too, since they
// are made from its ID.
func saveOrder(ctx context.Context, db *sql.DB, o payout.Order) error {
	_, err := db.ExecContext(ctx, `INSERT INTO orders (id, asset, chain, amount, address) VALUES (?, ?, ?, ?, ?)`,
		o.ID, o.Asset, o.Chain, o.Amount, o.Address)
	return err
}

func loadOrder(ctx context.Context, db *sql.DB, id string) (payout.Order, error) {
	o := payout.Order{ID: id}
	err := db.QueryRowContext(ctx, `SELECT asset, chain, amount, address FROM orders WHERE id = ?`, id).
		Scan(&o.Asset, &o.Chain, &o.Amount, &o.Address)
	return o, err
}

// pay screens an order's address, pays it and books the payout. It is safe to
// repeat after any error or crash, and from many processes at once.
func pay(ctx context.Context, payer *payout.Payer, db *sql.DB, o payout.Order) (payout.Result, error) {
	res, err := payer.Pay(ctx, o)
	if res.State == payout.Paid {
		_, err = db.ExecContext(ctx, `UPDATE orders SET withdrawal_id = ? WHERE id = ?`, res.Withdrawal.ID, o.ID)
	}
	return res, err
}
