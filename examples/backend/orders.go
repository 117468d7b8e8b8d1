package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// details is what a customer asks for. It never changes once saved.
type details struct {
	ID      string         `json:"id"`
	Asset   string         `json:"asset"`
	Chain   string         `json:"chain"`
	Amount  payonce.Amount `json:"amount"`
	Address string         `json:"address"`
}

func (d details) payout() payout.Order {
	return payout.Order{ID: d.ID, Asset: d.Asset, Chain: d.Chain, Amount: d.Amount, Address: d.Address}
}

// order is a customer's details, and the latest result of paying them.
type order struct {
	details
	State        payout.State `json:"state"`
	WithdrawalID string       `json:"withdrawal_id,omitempty"`
	Note         string       `json:"note,omitempty"` // why it is not paid

	retriedTry int // the rejected try after which the customer asked for another
}

func (o order) with(res payout.Result) order {
	o.State, o.WithdrawalID, o.Note = res.State, "", ""
	if res.State == payout.Paid {
		o.WithdrawalID = res.Withdrawal.ID
	} else {
		o.Note = res.Err.Error()
	}
	return o
}

var (
	errNoOrder          = errors.New("no such order")
	errDifferentDetails = errors.New("an order with this id has different details")
)

const schema = `
CREATE TABLE IF NOT EXISTS payouts (
	id TEXT PRIMARY KEY,
	asset TEXT NOT NULL, chain TEXT NOT NULL, amount TEXT NOT NULL, address TEXT NOT NULL,
	state TEXT NOT NULL DEFAULT 'pending',
	withdrawal_id TEXT NOT NULL DEFAULT '',
	note TEXT NOT NULL DEFAULT '',
	try INTEGER NOT NULL DEFAULT 0,
	retried_try INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS payouts_state ON payouts (state);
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

// add saves an order, or returns the one already saved.
func (b orderBook) add(ctx context.Context, o payout.Order) (order, error) {
	o, err := o.Clean()
	if err != nil {
		return order{}, err
	}
	_, err = b.db.ExecContext(ctx,
		`INSERT INTO payouts (id, asset, chain, amount, address) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		o.ID, o.Asset, o.Chain, o.Amount, o.Address)
	if err != nil {
		return order{}, err
	}
	saved, err := b.get(ctx, o.ID)
	if err == nil && !saved.payout().Same(o) {
		return order{}, errDifferentDetails
	}
	return saved, err
}

// book saves a result, and returns the order as it is stored. Results can come out
// of order, so none overwrites a payout, and only a payout overwrites a newer retry.
func (b orderBook) book(ctx context.Context, o order, res payout.Result) (order, error) {
	o = o.with(res)
	_, err := b.db.ExecContext(ctx, `
		UPDATE payouts SET state = ?, withdrawal_id = ?, note = ?, try = ?
		WHERE id = ? AND (? OR state <> 'paid' AND retried_try = ?)`,
		o.State, o.WithdrawalID, o.Note, res.Try, o.ID, res.State == payout.Paid, o.retriedTry)
	if err != nil {
		return order{}, err
	}
	return b.get(ctx, o.ID)
}

// retry asks for one more try at a rejected order, and leaves any other as it is.
func (b orderBook) retry(ctx context.Context, id string) (order, error) {
	_, err := b.db.ExecContext(ctx,
		`UPDATE payouts SET state = 'pending', retried_try = try WHERE id = ? AND state = 'rejected'`, storedID(id))
	if err != nil {
		return order{}, err
	}
	return b.get(ctx, id)
}

func (b orderBook) get(ctx context.Context, id string) (order, error) {
	found, err := b.where(ctx, `id = ?`, storedID(id))
	switch {
	case err != nil:
		return order{}, err
	case len(found) == 0:
		return order{}, errNoOrder
	}
	return found[0], nil
}

// storedID is an ID as add saves it, or empty if no order can have it.
func storedID(id string) string {
	clean, _ := payout.CleanID(id)
	return clean
}

// unfinished is every order that is not paid, since a person may have released, resolved
// or rescreened any of them. A service with many would visit the old ones less often.
func (b orderBook) unfinished(ctx context.Context) ([]order, error) {
	return b.where(ctx, `state <> 'paid'`)
}

func (b orderBook) where(ctx context.Context, condition string, args ...any) (found []order, _ error) {
	rows, err := b.db.QueryContext(ctx, `
		SELECT id, asset, chain, amount, address, state, withdrawal_id, note, retried_try
		FROM payouts WHERE `+condition+` ORDER BY rowid`, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var o order
		err := rows.Scan(&o.ID, &o.Asset, &o.Chain, &o.Amount, &o.Address, &o.State, &o.WithdrawalID, &o.Note, &o.retriedTry)
		if err != nil {
			return nil, err
		}
		found = append(found, o)
	}
	return found, rows.Err()
}
