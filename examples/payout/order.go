package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/payonce/payonce"
)

// cleared lists the check statuses that allow a payout. This is the simulator's:
// Leeri publishes only "pending", so ask it for yours.
var cleared = []string{"clear"}

const schema = `CREATE TABLE orders (
	id TEXT PRIMARY KEY,
	asset TEXT NOT NULL, chain TEXT NOT NULL, amount TEXT NOT NULL, address TEXT NOT NULL,
	check_key TEXT NOT NULL, payout_key TEXT NOT NULL,
	withdrawal_id TEXT
)`

type order struct {
	id                  string
	params              payonce.WithdrawalParams
	checkKey, payoutKey string
}

// saveOrder stores an order with its keys, before any call. The primary key
// keeps an order from being saved twice, and so from getting a second payout key.
func saveOrder(ctx context.Context, db *sql.DB, id string, p payonce.WithdrawalParams) (order, error) {
	o := order{id: id, params: p, checkKey: payonce.NewKey(), payoutKey: payonce.NewKey()}
	_, err := db.ExecContext(ctx,
		`INSERT INTO orders (id, asset, chain, amount, address, check_key, payout_key) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		id, p.Asset, p.Chain, p.Amount, p.Address, o.checkKey, o.payoutKey)
	if err != nil {
		return order{}, err
	}
	return o, nil
}

func loadOrder(ctx context.Context, db *sql.DB, id string) (order, error) {
	o := order{id: id}
	err := db.QueryRowContext(ctx,
		`SELECT asset, chain, amount, address, check_key, payout_key FROM orders WHERE id = ?`, id,
	).Scan(&o.params.Asset, &o.params.Chain, &o.params.Amount, &o.params.Address, &o.checkKey, &o.payoutKey)
	return o, err
}

// pay screens a saved order's address and pays it. It is safe to repeat after
// any error or crash, and from many processes at once.
func pay(ctx context.Context, client *payonce.Client, db *sql.DB, o order) (*payonce.Check, *payonce.Withdrawal, error) {
	check, err := client.Checks.Create(ctx, payonce.CheckParams{
		Subject: "address", Asset: o.params.Asset, Address: o.params.Address,
	}, payonce.WithKey(o.checkKey))
	if err != nil {
		return nil, nil, err
	}
	if !slices.Contains(cleared, check.Status) {
		return nil, nil, fmt.Errorf("%s is not cleared: check %s is %q", o.id, check.ID, check.Status)
	}

	w, err := client.Withdrawals.Create(ctx, o.params, payonce.WithKey(o.payoutKey))
	if err != nil {
		return nil, nil, err
	}
	// Even if w.Replayed: a replay may be the first answer to get here.
	_, err = db.ExecContext(ctx, `UPDATE orders SET withdrawal_id = ? WHERE id = ?`, w.ID, o.id)
	return check, w, err
}
