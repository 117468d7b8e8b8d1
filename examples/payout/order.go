package main

import (
	"context"
	"database/sql"
	"errors"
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
	check_id TEXT NOT NULL DEFAULT '', check_status TEXT NOT NULL DEFAULT '', -- once cleared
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

// screen returns the check that cleared an order. It saves that with the order,
// since after Operations.Prune a repeated check has no status.
func screen(ctx context.Context, client *payonce.Client, db *sql.DB, o order) (*payonce.Check, error) {
	var saved payonce.Check
	err := db.QueryRowContext(ctx,
		`SELECT check_id, check_status FROM orders WHERE id = ? AND asset = ? AND address = ?`,
		o.id, o.params.Asset, o.params.Address,
	).Scan(&saved.ID, &saved.Status)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("no saved order %s has this asset and address", o.id)
	}
	if err != nil || saved.ID != "" {
		return &saved, err
	}

	check, err := client.Checks.Create(ctx, payonce.CheckParams{
		Subject: "address", Asset: o.params.Asset, Address: o.params.Address,
	}, payonce.WithKey(o.checkKey))
	if err != nil {
		return nil, err
	}
	if !slices.Contains(cleared, check.Status) {
		return nil, fmt.Errorf("%s is not cleared: check %s is %q", o.id, check.ID, check.Status)
	}
	_, err = db.ExecContext(ctx, `UPDATE orders SET check_id = ?, check_status = ? WHERE id = ?`, check.ID, check.Status, o.id)
	return check, err
}

// pay screens a saved order's address and pays it. It is safe to repeat after
// any error or crash, and from many processes at once. If you repeat it for days,
// limit the check's age as the backend example does.
func pay(ctx context.Context, client *payonce.Client, db *sql.DB, o order) (*payonce.Check, *payonce.Withdrawal, error) {
	check, err := screen(ctx, client, db, o)
	if err != nil {
		return nil, nil, err
	}
	w, err := client.Withdrawals.Create(ctx, o.params, payonce.WithKey(o.payoutKey))
	if err != nil {
		return nil, nil, err
	}
	// Even if w.Replayed: a replay may be the first answer to get here.
	_, err = db.ExecContext(ctx, `UPDATE orders SET withdrawal_id = ? WHERE id = ?`, w.ID, o.id)
	return check, w, err
}
