// Package sqlstore is a [payonce.KeyStore] on database/sql, for SQLite,
// PostgreSQL, MySQL and MariaDB. It imports no driver: open the database with
// your own, and share the pool with the rest of your program.
//
//	store := sqlstore.New(db, sqlstore.Postgres)
//	if err := store.Migrate(ctx); err != nil {
//		return err
//	}
//
// A write that reports true survives a power cut. The store raises SQLite's
// synchronous and PostgreSQL's synchronous_commit to that end, and refuses a
// database with a setting that it cannot raise.
//
// Concurrent calls share statements and commits, so the store needs only a few
// of the pool's connections. No call waits for others to join it.
//
// An error that trying again cannot mend has a method Permanent that returns true.
package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"sync/atomic"

	"github.com/payonce/payonce"
)

// Store keeps records in the table payonce_operations. It is safe for use by
// many goroutines and processes at once, and needs no closing.
type Store struct {
	pool    *pool
	dialect *dialect
	engine  engine
	durable bool

	reads, writes queue

	opening   gate
	opened    atomic.Bool
	limits    atomic.Pointer[limits] // set before opened
	nextCheck atomic.Int64           // when to read the settings again, in Unix seconds
}

var _ payonce.KeyStore = (*Store)(nil)

// engine runs statements in the way that a server or a SQLite file needs.
type engine interface {
	// read runs a query, perhaps more than once, and gives scan each run's rows.
	read(ctx context.Context, s statement, scan func(*sql.Rows) error) error
	// write commits writes of one kind to distinct IDs. Unless it fails, it sets
	// the outcome of each that won or lost.
	write(ctx context.Context, batch []*request) error
	// width returns how many reads, and how many writes, may now run side by side.
	width() int
	// obstacle returns the error that is holding up every statement, or nil.
	obstacle() error
}

// An Option changes how [New] sets up a store.
type Option func(*Store)

// WithoutDurability makes the store take the database's settings as they are,
// even if a crash would lose records. It is for tests only: a lost record can
// make a payout run twice.
func WithoutDurability() Option {
	return func(s *Store) { s.durable = false }
}

// New returns a store on db, without touching the database. Make one for each
// database and share it. Call [Store.Migrate], or apply [Dialect.Migrations],
// before using it. If db is nil or d is unknown, every method returns an error.
func New(db *sql.DB, d Dialect, opts ...Option) *Store {
	s := &Store{durable: true, opening: newGate()}
	for _, opt := range opts {
		if opt != nil {
			opt(s)
		}
	}
	if db != nil {
		s.pool = &pool{db: db}
	}
	if s.dialect = d.describe(s.durable); s.dialect != nil {
		s.engine = s.dialect.newEngine(s.pool, s.dialect)
		s.reads.init(s.readBatch, s.engine.width, s.dialect.pacing)
		s.writes.init(s.commitBatch, s.engine.width, s.dialect.pacing)
	}
	return s
}

// Insert implements [payonce.KeyStore].
func (s *Store) Insert(ctx context.Context, r payonce.Record) (bool, error) {
	inserted, err := s.write(ctx, kindInsert, r)
	return inserted, s.methodError(ctx, "insert", err)
}

// Swap implements [payonce.KeyStore].
func (s *Store) Swap(ctx context.Context, r payonce.Record) (bool, error) {
	swapped, err := s.write(ctx, kindSwap, r)
	return swapped, s.methodError(ctx, "swap", err)
}

// Get implements [payonce.KeyStore].
func (s *Store) Get(ctx context.Context, id string) (payonce.Record, bool, error) {
	if err := s.open(ctx); err != nil || !validID(id) {
		return payonce.Record{}, false, s.methodError(ctx, "get", err)
	}
	res := s.submit(ctx, &s.reads, job{kind: kindGet, record: payonce.Record{ID: id}})
	if len(res.found) == 0 {
		return payonce.Record{}, false, s.methodError(ctx, "get", res.err)
	}
	return res.found[0], true, nil
}

// List implements [payonce.KeyStore]. It leaves Data nil where that is over 32 KiB.
func (s *Store) List(ctx context.Context, q payonce.Query) ([]payonce.Record, error) {
	err := checkQuery(q)
	if err == nil {
		err = s.open(ctx)
	}
	if err != nil {
		return nil, s.methodError(ctx, "list", err)
	}
	res := s.submit(ctx, &s.reads, job{kind: kindList, page: &q})
	return res.found, s.methodError(ctx, "list", res.err)
}

func (s *Store) write(ctx context.Context, k kind, r payonce.Record) (bool, error) {
	if err := checkRecord(r); err != nil {
		return false, err
	}
	if err := s.open(ctx); err != nil {
		return false, err
	}
	if err := s.checkSize(ctx, len(r.Data)); err != nil {
		return false, err
	}
	r.Data = bytes.Clone(r.Data) // a batch may still need it after a cancelled caller has returned
	res := s.submit(ctx, &s.writes, job{kind: k, record: r})
	return res.outcome == won, res.err
}

// submit queues a job, and queues it again until it has an answer or ctx ends.
func (s *Store) submit(ctx context.Context, q *queue, j job) result {
	var lock error
	for at, waits := j.firstLine(), 0; ; {
		res := q.do(ctx, j, at)
		switch res.outcome {
		case runAgain:
		case runAlone:
			at = lineAlone
		case rowLocked:
			// The pause is outside the queue, where it holds up nobody else.
			at, lock = lineLocked, res.err
			if waits++; !sleep(ctx, retryPause(waits, maxRowPause)) {
				return result{outcome: failed, err: lock}
			}
		default:
			if res.err != nil && ctx.Err() != nil {
				res.err = cmp.Or(lock, s.engine.obstacle(), res.err)
			}
			return res
		}
	}
}
