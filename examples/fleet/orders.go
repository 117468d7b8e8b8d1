package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"github.com/payonce/payonce/payonceriver"
	"github.com/payonce/payonce/payout"
)

const schema = `
CREATE TABLE IF NOT EXISTS payouts (
	id text PRIMARY KEY,
	state text NOT NULL DEFAULT 'pending',
	withdrawal_id text NOT NULL DEFAULT '',
	note text NOT NULL DEFAULT ''
)`

// placeOrder commits an order and its job together. An ID that is taken fails on
// the primary key and leaves no job behind.
func placeOrder(ctx context.Context, db *pgxpool.Pool, jobs *river.Client[pgx.Tx], order payout.Order) error {
	order, err := order.Clean() // results carry the clean ID
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO payouts (id) VALUES ($1)`, order.ID); err != nil {
			return err
		}
		_, err := payonceriver.InsertTx(ctx, jobs, tx, order, nil)
		return err
	})
}

// book saves a result. One may come twice or late, so none overwrites a payout.
func book(ctx context.Context, db *pgxpool.Pool, res payout.Result) (err error) {
	if res.State == payout.Paid {
		_, err = db.Exec(ctx, `UPDATE payouts SET state = 'paid', withdrawal_id = $2, note = '' WHERE id = $1`,
			res.OrderID, res.Withdrawal.ID)
	} else {
		_, err = db.Exec(ctx, `UPDATE payouts SET state = $2, note = $3 WHERE id = $1 AND state <> 'paid'`,
			res.OrderID, res.State, res.Err.Error())
	}
	return err
}

// tally counts the orders in each state.
type tally struct{ pending, paid, rejected, blocked, review int }

func (t tally) String() string {
	return fmt.Sprintf("%d paid, %d rejected, %d blocked, %d in review, %d pending", t.paid, t.rejected, t.blocked, t.review, t.pending)
}

func countOrders(ctx context.Context, db *pgxpool.Pool) (t tally, err error) {
	err = db.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE state = 'pending'), count(*) FILTER (WHERE state = 'paid'),
		       count(*) FILTER (WHERE state = 'rejected'), count(*) FILTER (WHERE state = 'blocked'),
		       count(*) FILTER (WHERE state = 'review')
		FROM payouts`).Scan(&t.pending, &t.paid, &t.rejected, &t.blocked, &t.review)
	return t, err
}

// refuseOldOrders fails if version 0.1.0 left orders unfinished. This version would
// drop their jobs, and never say whether they were paid.
func refuseOldOrders(ctx context.Context, db *pgxpool.Pool) error {
	var old bool
	if err := db.QueryRow(ctx, `SELECT to_regclass('orders') IS NOT NULL`).Scan(&old); err != nil || !old {
		return err
	}
	var left int
	if err := db.QueryRow(ctx, `SELECT count(*) FROM orders WHERE state IN ('pending', 'review')`).Scan(&left); err != nil || left == 0 {
		return err
	}
	return fmt.Errorf("version 0.1.0 left %d unfinished in the table orders: run it until none is pending, and settle those in review", left)
}
