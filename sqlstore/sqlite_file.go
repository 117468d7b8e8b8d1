package sqlstore

import (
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
	yielding yielding              // touched only by write, whose calls do not overlap
	locked   atomic.Pointer[error] // set while a write waits for the lock
}

func newSQLiteFile(p *pool, d *dialect) engine {
	return &sqliteFile{pool: p, dialect: d, writing: newGate()}
}

// width makes two connections, as many as a default pool keeps open. Opening
// another costs far more than a read.
func (f *sqliteFile) width() int { return 1 }

func (f *sqliteFile) obstacle() error {
	if err := f.locked.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *sqliteFile) read(ctx context.Context, query statement, scan func(*sql.Rows) error) error {
	attempt := func() error { return queryRows(ctx, f.pool, query, scan) }
	return f.dialect.retry(ctx, func() error {
		err := attempt()
		if f.dialect.contended.match(err) {
			// Outside WAL mode a commit shuts readers out, so go between two of ours.
			return f.writing.do(ctx, attempt)
		}
		return err
	})
}

func (f *sqliteFile) write(ctx context.Context, batch []*request) error {
	defer f.locked.Store(nil)
	if pause := f.yielding.due(time.Now()); pause > 0 {
		sleep(ctx, pause)
	}
	return f.dialect.retry(ctx, func() error {
		waited := f.locked.Load() != nil
		if waited {
			batch = withoutCancelled(batch)
		}
		start := time.Now()
		err := f.writing.do(ctx, func() error {
			return f.pool.withConn(ctx, func(conn *sql.Conn) error { return f.commit(ctx, conn, batch, waited) })
		})
		if f.dialect.contended.match(err) {
			f.locked.Store(&err)
		} else {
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
	// The pool may have opened this connection just now, and a pragma belongs to one.
	if err := execAll(context.WithoutCancel(ctx), conn, f.dialect.beforeWrite); err != nil {
		return err
	}
	// A lone write is quickest with no transaction around it, but only a
	// transaction can wait for readers to leave.
	if len(batch) == 1 && !waited {
		return f.dialect.writeOne(ctx, conn, batch[0])
	}
	return transact(ctx, conn, f.dialect.begin, func(commit func() error) error {
		// With the lock held these do not wait, and a context that can end
		// would cost the driver a goroutine for each.
		err := withStatements(conn, func(q querier) error { return f.dialect.writeMany(context.WithoutCancel(ctx), q, batch) })
		if err != nil {
			return err
		}
		// SQLite keeps the transaction open after a commit that readers held up.
		patience, cancel := context.WithTimeout(ctx, commitPatience)
		defer cancel()
		return f.dialect.retry(patience, commit)
	})
}
