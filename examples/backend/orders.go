package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
)

type state string

const (
	screening state = "screening" // waiting for a cleared check
	paying    state = "paying"    // cleared; the payout is repeated until it is decided
	paid      state = "paid"      // Aeses accepted the payout
	rejected  state = "rejected"  // the payout key is proved to have paid nothing, for good
	review    state = "review"    // it may have been paid; a person must look
	cancelled state = "cancelled" // a person dropped it before any payout was sent
)

// details is what a customer asks for. It never changes once saved.
type details struct {
	ID      string         `json:"id"`
	Asset   string         `json:"asset"`
	Chain   string         `json:"chain"`
	Amount  payonce.Amount `json:"amount"`
	Address string         `json:"address"`
}

func (d details) withdrawal() payonce.WithdrawalParams {
	return payonce.WithdrawalParams{Asset: d.Asset, Chain: d.Chain, Amount: d.Amount, Address: d.Address}
}

type order struct {
	details
	State        state  `json:"state"`
	CheckKey     string `json:"check_key"`
	PayoutKey    string `json:"payout_key"`
	WithdrawalID string `json:"withdrawal_id,omitempty"`
	Note         string `json:"note,omitempty"` // why it is not paid

	pendingChecks int
	notBefore     int64  // Unix milliseconds
	clearedAt     int64  // Unix milliseconds
	lastDecision  string // the one that last took it out of review
}

var (
	errNoOrder          = errors.New("no such order")
	errDifferentDetails = errors.New("an order with this id has different details")
)

const schema = `
CREATE TABLE IF NOT EXISTS orders (
	id TEXT PRIMARY KEY,
	asset TEXT NOT NULL, chain TEXT NOT NULL, amount TEXT NOT NULL, address TEXT NOT NULL,
	state TEXT NOT NULL,
	check_key TEXT NOT NULL, payout_key TEXT NOT NULL,
	withdrawal_id TEXT NOT NULL DEFAULT '',
	note TEXT NOT NULL DEFAULT '',
	pending_checks INTEGER NOT NULL DEFAULT 0,
	not_before INTEGER NOT NULL DEFAULT 0,
	cleared_at INTEGER NOT NULL DEFAULT 0,
	last_decision TEXT NOT NULL DEFAULT ''
);
CREATE INDEX IF NOT EXISTS orders_state ON orders (state);
CREATE TABLE IF NOT EXISTS environment (id INTEGER PRIMARY KEY, name TEXT NOT NULL)`

// orderBook is the orders in a SQLite file.
type orderBook struct{ db *sql.DB }

func openOrderBook(ctx context.Context, path, environment string) (orderBook, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)")
	if err != nil {
		return orderBook{}, err
	}
	b := orderBook{db}
	if err := b.prepare(ctx, environment); err != nil {
		return orderBook{}, errors.Join(fmt.Errorf("opening %q: %w", path, err), db.Close())
	}
	return b, nil
}

// prepare makes the tables and ties the file to the first environment that uses
// it. Otherwise an unfinished trial order would be paid with real money.
func (b orderBook) prepare(ctx context.Context, environment string) error {
	if _, err := b.db.ExecContext(ctx, schema); err != nil {
		return err
	}
	var first string
	err := b.db.QueryRowContext(ctx,
		`INSERT INTO environment VALUES (1, ?) ON CONFLICT DO UPDATE SET name = name RETURNING name`, environment,
	).Scan(&first)
	if err == nil && first != environment {
		return fmt.Errorf("its orders belong to the %s environment; give the %s one a -db of its own", first, environment)
	}
	return err
}

// add saves an order with its keys, or returns the one already saved.
func (b orderBook) add(ctx context.Context, d details) (order, error) {
	_, err := b.db.ExecContext(ctx, `
		INSERT INTO orders (id, asset, chain, amount, address, state, check_key, payout_key)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		d.ID, d.Asset, d.Chain, d.Amount, d.Address, screening, payonce.NewKey(), payonce.NewKey())
	if err != nil {
		return order{}, err
	}
	o, err := b.get(ctx, d.ID)
	if err == nil && o.details != d {
		return order{}, errDifferentDetails
	}
	return o, err
}

// update saves next unless a rival has moved the order on from old, and returns
// the order as it is stored. Only that one's keys may be sent: two rivals can
// each make a key, but only one of them is saved.
//
// A payout is a fact, so paid overrides any state under the same payout key.
func (b orderBook) update(ctx context.Context, old, next order) (order, error) {
	_, err := b.db.ExecContext(ctx, `
		UPDATE orders
		SET state = ?, check_key = ?, payout_key = ?, withdrawal_id = ?, note = ?,
			pending_checks = ?, not_before = ?, cleared_at = ?, last_decision = ?
		WHERE id = ? AND payout_key = ? AND (? OR (state = ? AND check_key = ?))`,
		next.State, next.CheckKey, next.PayoutKey, next.WithdrawalID, next.Note,
		next.pendingChecks, next.notBefore, next.clearedAt, next.lastDecision,
		old.ID, old.PayoutKey, next.State == paid, old.State, old.CheckKey)
	if err != nil {
		return order{}, err
	}
	return b.get(ctx, old.ID)
}

func (b orderBook) get(ctx context.Context, id string) (order, error) {
	found, err := b.where(ctx, `id = ?`, id)
	switch {
	case err != nil:
		return order{}, err
	case len(found) == 0:
		return order{}, errNoOrder
	}
	return found[0], nil
}

func (b orderBook) unfinished(ctx context.Context) ([]order, error) {
	return b.where(ctx, `state IN (?, ?)`, screening, paying)
}

func (b orderBook) inReview(ctx context.Context) ([]order, error) {
	return b.where(ctx, `state = ?`, review)
}

func (b orderBook) where(ctx context.Context, condition string, args ...any) ([]order, error) {
	rows, err := b.db.QueryContext(ctx, `
		SELECT id, asset, chain, amount, address, state, check_key, payout_key, withdrawal_id, note,
			pending_checks, not_before, cleared_at, last_decision
		FROM orders WHERE `+condition+` ORDER BY rowid`, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	found := []order{}
	for rows.Next() {
		var o order
		err := rows.Scan(&o.ID, &o.Asset, &o.Chain, &o.Amount, &o.Address, &o.State,
			&o.CheckKey, &o.PayoutKey, &o.WithdrawalID, &o.Note,
			&o.pendingChecks, &o.notBefore, &o.clearedAt, &o.lastDecision)
		if err != nil {
			return nil, err
		}
		found = append(found, o)
	}
	return found, rows.Err()
}
