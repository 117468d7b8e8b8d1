package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
)

const (
	// maxServerWidth is the most reads, and the most writes, that run side by
	// side. More would only make the batches smaller.
	maxServerWidth = 8
	// defaultIdleConns is how many idle connections database/sql keeps by default.
	defaultIdleConns = 2
)

var serverPacing = pacing{maxStalled: 4, endsWithContext: true}

var errReplica = errors.New("the server is a read-only replica, whose records may be out of date")

// server is the engine for PostgreSQL and MySQL.
type server struct {
	pool    *pool
	dialect *dialect
	// behindPooler is set once a prepared statement has gone astray.
	behindPooler atomic.Bool
}

func newServer(p *pool, d *dialect) engine { return &server{pool: p, dialect: d} }

func (s *server) obstacle() error { return nil }

// width is half of the pool's limit. It is 1 if the pool has no limit, or closes
// connections as they come back: one reader and one writer fit in a default
// pool, which then never has to reconnect.
func (s *server) width() int {
	stats := s.pool.db.Stats()
	if stats.MaxIdleClosed > 0 && stats.Idle <= defaultIdleConns {
		return 1
	}
	return min(max(stats.MaxOpenConnections/2, 1), maxServerWidth)
}

func (s *server) read(ctx context.Context, query statement, scan func(*sql.Rows) error) error {
	return s.run(ctx, func(q querier) error { return queryRows(ctx, q, query, scan) })
}

func (s *server) write(ctx context.Context, batch []*request) error {
	return s.run(ctx, func(q querier) error {
		if len(batch) == 1 {
			return s.dialect.writeOne(ctx, q, batch[0])
		}
		return s.dialect.writeMany(ctx, q, batch)
	})
}

// run calls f, which sends one statement. If the connection was at fault and the
// statement had no effect, it mends that and calls f again.
func (s *server) run(ctx context.Context, f func(querier) error) (err error) {
	if !s.behindPooler.Load() {
		if err = f(s.pool); s.dialect.lostStatement.match(err) {
			s.behindPooler.Store(true)
		} else if !s.isReadOnly(err) {
			return err
		}
	}
	// After a failover every connection in the pool may be read-only.
	for range s.pool.db.Stats().Idle + 2 {
		if err = s.runOnOneConn(ctx, f); !s.isReadOnly(err) {
			break
		}
	}
	return err
}

// runOnOneConn is run for a connection that it can tell from the others, and so
// can drop if it is read-only.
func (s *server) runOnOneConn(ctx context.Context, f func(querier) error) error {
	return s.pool.withConn(ctx, func(conn *sql.Conn) (err error) {
		if s.behindPooler.Load() {
			// A pooler keeps one session for the length of a transaction.
			err = transact(ctx, conn, []string{`BEGIN`}, func(commit func() error) error {
				if err := withStatements(conn, f); err != nil {
					return err
				}
				return commit()
			})
		} else {
			err = f(conn)
		}
		if s.isReadOnly(err) {
			// A pool underneath, such as pgxpool or PgBouncer, would keep the
			// session unless it came back within a transaction.
			_, _ = conn.ExecContext(ctx, `BEGIN`)
			discard(conn)
		}
		return err
	})
}

func (s *server) isReadOnly(err error) bool {
	return errors.Is(err, errReplica) || s.dialect.readOnly.match(err)
}
