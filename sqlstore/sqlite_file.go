package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"sync/atomic"
	"time"
)

// commitPatience is how long a commit waits for readers to leave. Outside WAL
// mode it shuts new readers out meanwhile, so it soon gives way.
const commitPatience = 25 * time.Millisecond

// sqliteFile is the engine for SQLite, where a write locks the whole database
// and the store must wait for that lock by itself.
type sqliteFile struct {
	pool    *pool
	dialect *dialect

	writing  gate
	yielding yielding // touched only by write, whose calls do not overlap

	// Each is set if the last statement of its sort found the database locked.
	readLocked, writeLocked atomic.Pointer[error]
}

func newSQLiteFile(p *pool, d *dialect) engine {
	return &sqliteFile{pool: p, dialect: d, writing: newGate()}
}

// width makes two connections, as many as a default pool keeps open. Opening
// another costs far more than a read.
func (f *sqliteFile) width() int { return 1 }

func (f *sqliteFile) obstacle() error {
	if err := cmp.Or(f.writeLocked.Load(), f.readLocked.Load()); err != nil {
		return *err
	}
	return nil
}

// metLock reports whether an attempt found the database locked, and notes that in last.
func (f *sqliteFile) metLock(ctx context.Context, err error, last *atomic.Pointer[error]) bool {
	locked := f.dialect.contended.match(err)
	if locked {
		last.Store(&err)
	} else if ctx.Err() == nil { // an attempt that was cut short says nothing new
		last.Store(nil)
	}
	return locked
}

func (f *sqliteFile) read(ctx context.Context, query statement, scan func(*sql.Rows) error) error {
	attempt := func() error { return queryRows(ctx, f.pool, query, scan) }
	return f.dialect.retry(ctx, func() error {
		err := attempt()
		if f.metLock(ctx, err, &f.readLocked) {
			// Outside WAL mode a commit shuts readers out, so go between two of ours.
			err = f.writing.do(ctx, attempt)
			f.metLock(ctx, err, &f.readLocked)
		}
		return err
	})
}

func (f *sqliteFile) write(ctx context.Context, batch []*request) error {
	if pause := f.yielding.due(time.Now()); pause > 0 {
		sleep(ctx, pause)
	}
	waited := false
	return f.dialect.retry(ctx, func() error {
		start := time.Now()
		err := f.writing.do(ctx, func() error {
			return f.pool.withConn(ctx, func(conn *sql.Conn) error {
				if waited {
					batch = withoutCancelled(batch)
				}
				return f.commit(ctx, conn, batch, waited)
			})
		})
		if waited = f.metLock(ctx, err, &f.writeLocked); !waited {
			f.yielding.held(start, time.Now())
		}
		return err
	})
}

// withoutCancelled leaves out the writes that nobody waits for any more.
func withoutCancelled(batch []*request) []*request {
	return slices.DeleteFunc(slices.Clone(batch), func(w *request) bool {
		if w.ctx.Err() == nil {
			return false
		}
		w.outcome = runAlone // its caller has gone, and its rivals run again
		return true
	})
}

func (f *sqliteFile) commit(ctx context.Context, conn *sql.Conn, batch []*request, waited bool) error {
	// No caller is held up by these statements, and a context that can end would
	// cost the driver a goroutine for each.
	endless := context.WithoutCancel(ctx)
	// The pool may have opened this connection just now, and a pragma belongs to one.
	if err := execAll(endless, conn, f.dialect.beforeWrite); err != nil {
		return err
	}
	// A lone write is quickest with no transaction around it, but only a
	// transaction can wait for readers to leave.
	if len(batch) == 1 && !waited {
		return f.dialect.writeOne(endless, conn, batch[0])
	}
	return transact(ctx, conn, f.dialect.begin, func(commit func() error) error {
		err := withStatements(conn, func(q querier) error { return f.dialect.writeMany(endless, q, batch) })
		if err != nil {
			return err
		}
		// SQLite keeps the transaction open after a commit that readers held up.
		patience, cancel := context.WithTimeout(ctx, commitPatience)
		defer cancel()
		return f.dialect.retry(patience, commit)
	})
}
