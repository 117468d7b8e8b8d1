package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/payonce/payonce"
)

// upgrade takes over the orders of version 0.1.0, which paid them under random
// keys. One that was paid is marked so. One that was rejected or cancelled is held,
// since nobody has asked for it again. It runs before any order is paid, and is
// safe to repeat.
func (s *service) upgrade(ctx context.Context) error {
	old, err := s.takeOldOrders(ctx)
	if err != nil {
		return fmt.Errorf("cannot upgrade the database of version 0.1.0: %w", err)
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
		_, err = s.orders.db.ExecContext(ctx, `ALTER TABLE old_orders RENAME TO upgraded_orders`)
	}
	return err
}

type oldOrder struct {
	details
	state, key, withdrawalID string
}

// takeOldOrders takes the file from version 0.1.0, and returns the orders that are
// yet to be upgraded. If it refuses any, 0.1.0 can still use the file.
func (s *service) takeOldOrders(ctx context.Context) ([]oldOrder, error) {
	tx, err := s.orders.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	found, err := hasTable(ctx, tx, "orders")
	if found {
		_, err = tx.ExecContext(ctx, `ALTER TABLE orders RENAME TO old_orders`)
	}
	if err != nil {
		return nil, err
	}
	// With a view in its table's place, 0.1.0 cannot start and pay every order again.
	if _, err := tx.ExecContext(ctx, `CREATE VIEW IF NOT EXISTS orders AS SELECT 'not for version 0.1.0' AS note`); err != nil {
		return nil, err
	}
	old, err := readOldOrders(ctx, tx)
	if err != nil {
		return nil, err
	}

	var faults []error
	taken := map[string]string{}
	for i, o := range old {
		id := storedID(o.ID)
		if other, clash := taken[id]; clash {
			faults = append(faults, fmt.Errorf("the orders %q and %q would be one: change one's id in the table orders", other, o.ID))
		}
		taken[id] = o.ID
		if old[i], err = s.finished(ctx, o); err != nil {
			faults = append(faults, fmt.Errorf("order %q: %w", o.ID, err))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return old, tx.Commit()
}

// finished returns an order as its old key ended, or an error if that key may have
// paid it or still could.
func (s *service) finished(ctx context.Context, o oldOrder) (oldOrder, error) {
	if _, err := o.payout().Clean(); err != nil || o.state == "paid" {
		return o, err
	}
	ended := o.state == "rejected" || o.state == "cancelled"
	op, err := s.client.Operations.Lookup(ctx, payonce.KindWithdrawal, o.key)
	switch {
	case errors.Is(err, payonce.ErrNoRecord):
	case err != nil:
		return o, err
	case op.State == payonce.StateSucceeded:
		o.state, o.withdrawalID = "paid", op.ResourceID
		return o, nil
	case op.State != payonce.StateRejected && op.State != payonce.StateClosed:
		ended = false
	}
	if !ended {
		return o, fmt.Errorf("it is unfinished (%s, with the key %s): finish it with version 0.1.0 first", o.state, o.key)
	}
	return o, nil
}

func hasTable(ctx context.Context, tx *sql.Tx, name string) (found bool, err error) {
	err = tx.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = ?`, name).Scan(&found)
	return found, err
}

func readOldOrders(ctx context.Context, tx *sql.Tx) (old []oldOrder, _ error) {
	if found, err := hasTable(ctx, tx, "old_orders"); !found {
		return nil, err
	}
	rows, err := tx.QueryContext(ctx, `SELECT id, asset, chain, amount, address, state, payout_key, withdrawal_id FROM old_orders`)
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
