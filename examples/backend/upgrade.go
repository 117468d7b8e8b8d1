package main

import (
	"context"
	"fmt"

	"github.com/payonce/payonce"
)

// upgrade takes over the orders of version 0.1.0, which paid them under random
// keys. One that was paid is marked so, and any other is held until a person has
// settled its old key. It runs before any order is paid, and is safe to repeat.
func (s *service) upgrade(ctx context.Context) error {
	old, err := s.orders.oldOrders(ctx)
	if err != nil {
		return err
	}
	for _, o := range old {
		note := payonce.Note{By: "upgrade", Reason: fmt.Sprintf("it was %s under the key %s", o.state, o.key)}
		if o.state == "paid" {
			err = s.payer.MarkPaid(ctx, o.payout(), o.withdrawalID, note)
		} else {
			err = s.payer.Hold(ctx, o.ID, note)
		}
		if err == nil {
			_, err = s.orders.add(ctx, o.payout())
		}
		if err != nil {
			return fmt.Errorf("upgrading order %q: %w", o.ID, err)
		}
	}
	if len(old) > 0 {
		_, err = s.orders.db.ExecContext(ctx, `ALTER TABLE orders RENAME TO upgraded_orders`)
	}
	return err
}

type oldOrder struct {
	details
	state, key, withdrawalID string
}

func (b orderBook) oldOrders(ctx context.Context) (old []oldOrder, _ error) {
	var exists bool
	err := b.db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE name = 'orders'`).Scan(&exists)
	if err != nil || !exists {
		return nil, err
	}
	rows, err := b.db.QueryContext(ctx, `SELECT id, asset, chain, amount, address, state, payout_key, withdrawal_id FROM orders`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var o oldOrder
		if err := rows.Scan(&o.ID, &o.Asset, &o.Chain, &o.Amount, &o.Address, &o.state, &o.key, &o.withdrawalID); err != nil {
			return nil, err
		}
		old = append(old, o)
	}
	return old, rows.Err()
}
