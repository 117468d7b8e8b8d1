// Package sqlstore is a [payonce.KeyStore] on database/sql, for SQLite,
// PostgreSQL, MySQL and MariaDB. It imports no driver: open the database with
// your own, and share the pool with the rest of your program.
//
//	store := sqlstore.New(db, sqlstore.Postgres)
//	if err := store.Migrate(ctx); err != nil {
//		return err
//	}
//
// Records are as durable as the database's commits. On SQLite the store waits
// for locks by itself, lets concurrent writers share a commit, and changes no
// pragma. Give your own statements on that file a busy_timeout.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/payonce/payonce"
)

// Store keeps records in the table payonce_operations. It is safe for use by
// many goroutines and processes at once, and needs no closing.
type Store struct {
	db      *sql.DB
	dialect *dialect

	opening  gate
	opened   atomic.Bool
	prepared [statementCount]*sql.Stmt // set before opened, if the dialect asks for it
	maxData  atomic.Int64              // 0 where the server sets no limit that matters

	// Used only where the dialect has one writer.
	reading, writing gate
	queue            writeQueue
	courtesy         courtesy // touched only by the queue's worker
}

var _ payonce.KeyStore = (*Store)(nil)

// New returns a store on db, without touching the database. Make one for each
// database and share it. Call [Store.Migrate], or apply [Dialect.Migrations],
// before using it. If db is nil or d is unknown, every method returns an error.
func New(db *sql.DB, d Dialect) *Store {
	return &Store{db: db, dialect: dialects[d], opening: newGate(), reading: newGate(), writing: newGate()}
}

// Insert implements [payonce.KeyStore].
func (s *Store) Insert(ctx context.Context, r payonce.Record) (bool, error) {
	inserted, err := s.write(ctx, insertRecord, r)
	return inserted, describe(ctx, "insert", err)
}

// Swap implements [payonce.KeyStore].
func (s *Store) Swap(ctx context.Context, r payonce.Record) (bool, error) {
	swapped, err := s.write(ctx, swapRecord, r)
	return swapped, describe(ctx, "swap", err)
}

// Get implements [payonce.KeyStore].
func (s *Store) Get(ctx context.Context, id string) (payonce.Record, bool, error) {
	if !validID(id) {
		id = "" // matches nothing, and no database refuses its encoding
	}
	records, err := s.read(ctx, getRecord, id)
	if len(records) == 0 {
		return payonce.Record{}, false, describe(ctx, "get", err)
	}
	return records[0], true, nil
}

// List implements [payonce.KeyStore]. It leaves Data nil where that is over 32 KiB.
func (s *Store) List(ctx context.Context, q payonce.Query) ([]payonce.Record, error) {
	if q.Limit < 1 {
		return nil, fmt.Errorf("sqlstore: list: the limit is %d, and must be at least 1", q.Limit)
	}
	stmt, args := listAll, []any{asciiBound(q.After), asciiBound(q.Before), q.Limit}
	if q.Label != "" {
		stmt, args = listByLabel, append([]any{q.Label}, args...)
	}
	records, err := s.read(ctx, stmt, args...)
	return records, describe(ctx, "list", err)
}

// write runs insertRecord or swapRecord, and reports whether a row changed.
func (s *Store) write(ctx context.Context, stmt statement, r payonce.Record) (changed bool, err error) {
	if err := checkRecord(r); err != nil {
		return false, err
	}
	if err := s.open(ctx); err != nil {
		return false, err
	}
	if err := s.checkSize(ctx, len(r.Data)); err != nil {
		return false, err
	}
	if s.dialect.oneWriter {
		return s.writeShared(ctx, stmt, r)
	}
	err = s.retry(ctx, func() (err error) {
		changed, err = s.exec(ctx, stmt, writeArgs(stmt, r))
		return err
	})
	if stmt == insertRecord && s.dialect.duplicate.match(err) {
		return false, nil
	}
	return changed, err
}

func writeArgs(stmt statement, r payonce.Record) []any {
	if stmt == insertRecord {
		return []any{r.ID, r.Version, r.Label, r.Data}
	}
	return []any{r.Version, r.Label, r.Data, r.ID, r.Version - 1}
}

// exec runs a write that commits by itself.
func (s *Store) exec(ctx context.Context, stmt statement, args []any) (bool, error) {
	defer runtime.KeepAlive(s) // its cleanup closes the prepared statements
	if s.dialect.prepare {
		return rowChanged(s.prepared[stmt].ExecContext(ctx, args...))
	}
	return rowChanged(s.db.ExecContext(ctx, s.dialect.queries[stmt], args...))
}

func rowChanged(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// read runs a query for records.
func (s *Store) read(ctx context.Context, stmt statement, args ...any) (records []payonce.Record, err error) {
	if err := s.open(ctx); err != nil {
		return nil, err
	}
	query := func() (err error) {
		records, err = s.query(ctx, stmt, args)
		return err
	}
	if s.dialect.oneWriter {
		err = s.retry(ctx, func() error { return s.readInTurn(ctx, query) })
	} else {
		err = s.retry(ctx, query)
	}
	return records, err
}

// readInTurn runs one read at a time. With the writer that makes two
// connections, as many as a default pool keeps open; opening another costs far
// more than a read.
func (s *Store) readInTurn(ctx context.Context, query func() error) error {
	return s.reading.do(ctx, func() error {
		err := query()
		if s.dialect.contended.match(err) {
			// Outside WAL mode a commit shuts readers out, so go between two of ours.
			return s.writing.do(ctx, query)
		}
		return err
	})
}

func (s *Store) query(ctx context.Context, stmt statement, args []any) (records []payonce.Record, err error) {
	defer runtime.KeepAlive(s) // its cleanup closes the prepared statements
	var rows *sql.Rows
	if s.dialect.prepare {
		rows, err = s.prepared[stmt].QueryContext(ctx, args...)
	} else {
		rows, err = s.db.QueryContext(ctx, s.dialect.queries[stmt], args...)
	}
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports what matters
	for rows.Next() {
		var r payonce.Record
		if err := rows.Scan(&r.ID, &r.Version, &r.Label, &r.Data); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return records, nil
}

// describe names the method in an error, and makes it match an ended context
// whatever the driver made of that.
func describe(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		return fmt.Errorf("sqlstore: %s: %w: %w", method, ended, err)
	}
	return fmt.Errorf("sqlstore: %s: %w", method, err)
}
