package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"github.com/payonce/payonce"
)

// The states of an order.
const (
	pending  = "pending"  // its job will call again
	paid     = "paid"     // Aeses accepted the payout
	rejected = "rejected" // a provider refused it, and nothing was paid
	review   = "review"   // it may have been paid; a person must look
)

const schema = `
CREATE TABLE IF NOT EXISTS orders (
	id text PRIMARY KEY,
	asset text NOT NULL, chain text NOT NULL, amount text NOT NULL, address text NOT NULL,
	check_key text NOT NULL, payout_key text NOT NULL,
	job_id bigint NOT NULL,
	cleared_at timestamptz,
	state text NOT NULL DEFAULT 'pending',
	withdrawal_id text NOT NULL DEFAULT '',
	note text NOT NULL DEFAULT ''
);
CREATE INDEX IF NOT EXISTS orders_state ON orders (state)`

type order struct {
	params              payonce.WithdrawalParams
	checkKey, payoutKey string
	state               string
	clearedAt           *time.Time // nil until a check clears it
}

// placeOrder commits an order, its keys and its job together. An ID that is
// taken fails on the primary key and leaves no job behind.
func placeOrder(ctx context.Context, db *pgxpool.Pool, jobs *river.Client[pgx.Tx], id string, p payonce.WithdrawalParams) error {
	if err := p.Validate(); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		inserted, err := jobs.InsertTx(ctx, tx, payoutArgs{OrderID: id}, nil)
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO orders (id, asset, chain, amount, address, check_key, payout_key, job_id)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			id, p.Asset, p.Chain, p.Amount, p.Address, payonce.NewKey(), payonce.NewKey(), inserted.Job.ID)
		return err
	})
}

func loadOrder(ctx context.Context, db *pgxpool.Pool, id string) (o order, err error) {
	err = db.QueryRow(ctx,
		`SELECT asset, chain, amount, address, check_key, payout_key, state, cleared_at FROM orders WHERE id = $1`, id,
	).Scan(&o.params.Asset, &o.params.Chain, &o.params.Amount, &o.params.Address, &o.checkKey, &o.payoutKey, &o.state, &o.clearedAt)
	return o, err
}

func markCleared(ctx context.Context, db *pgxpool.Pool, id string, at time.Time) error {
	_, err := db.Exec(ctx, `UPDATE orders SET cleared_at = $2 WHERE id = $1`, id, at)
	return err
}

// markPaid overrides any other state, since a payout is a fact.
func markPaid(ctx context.Context, db *pgxpool.Pool, id, withdrawalID string) error {
	_, err := db.Exec(ctx, `UPDATE orders SET state = 'paid', withdrawal_id = $2, note = '' WHERE id = $1`, id, withdrawalID)
	return err
}

// markFailed moves an order to rejected or review, if it is still pending.
func markFailed(ctx context.Context, db *pgxpool.Pool, id, state string, cause error) error {
	_, err := db.Exec(ctx, `UPDATE orders SET state = $2, note = $3 WHERE id = $1 AND state = 'pending'`, id, state, cause.Error())
	return err
}

// tally counts the orders in each state.
type tally struct{ pending, paid, rejected, review int }

func (t tally) String() string {
	return fmt.Sprintf("%d paid, %d rejected, %d in review, %d pending", t.paid, t.rejected, t.review, t.pending)
}

func countOrders(ctx context.Context, db *pgxpool.Pool) (t tally, err error) {
	err = db.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE state = 'pending'), count(*) FILTER (WHERE state = 'paid'),
		       count(*) FILTER (WHERE state = 'rejected'), count(*) FILTER (WHERE state = 'review')
		FROM orders`).Scan(&t.pending, &t.paid, &t.rejected, &t.review)
	return t, err
}
