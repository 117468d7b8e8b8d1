package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"maps"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// rollbackTimeout bounds the cleanup after the caller's context has ended.
const rollbackTimeout = time.Second

// pool is the merchant's *sql.DB, with the statements that the store has
// prepared on it. As a querier it runs a statement on any connection.
type pool struct {
	db       *sql.DB
	prepared atomic.Pointer[map[string]*sql.Stmt]
}

// prepare prepares a query unless it has been. The database holds it until it is
// closed or the store is garbage. Calls must not overlap.
func (p *pool) prepare(ctx context.Context, query string) error {
	if p.lookUp(query) != nil {
		return nil
	}
	stmt, err := p.db.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	runtime.AddCleanup(p, func(stmt *sql.Stmt) { _ = stmt.Close() }, stmt)
	all := map[string]*sql.Stmt{query: stmt}
	if earlier := p.prepared.Load(); earlier != nil {
		maps.Copy(all, *earlier)
	}
	p.prepared.Store(&all)
	return nil
}

func (p *pool) lookUp(query string) *sql.Stmt {
	if all := p.prepared.Load(); all != nil {
		return (*all)[query]
	}
	return nil
}

func (p *pool) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	defer runtime.KeepAlive(p) // its cleanup closes the prepared statements
	if stmt := p.lookUp(query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return p.db.ExecContext(ctx, query, args...)
}

func (p *pool) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	defer runtime.KeepAlive(p)
	if stmt := p.lookUp(query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return p.db.QueryContext(ctx, query, args...)
}

func (p *pool) withConn(ctx context.Context, f func(*sql.Conn) error) error {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // it fails only if the connection was discarded
	return f(conn)
}

// discard closes a connection instead of returning it to the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

// queryRows runs a query. It reads to the end of the rows, since that is where a
// commit reports failure.
func queryRows(ctx context.Context, q querier, s statement, scan func(*sql.Rows) error) error {
	rows, err := q.QueryContext(ctx, s.query, s.args...)
	if err != nil {
		return err
	}
	scanErr := scan(rows)
	closeErr := rows.Close()
	return cmp.Or(rows.Err(), scanErr, closeErr)
}

// connStatements is a querier that prepares each query once on one connection.
type connStatements struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

// withStatements calls f, and closes the statements that it prepared.
func withStatements(conn *sql.Conn, f func(querier) error) error {
	c := connStatements{conn, map[string]*sql.Stmt{}}
	defer func() {
		for _, stmt := range c.prepared {
			_ = stmt.Close()
		}
	}()
	return f(c)
}

func (c connStatements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt := c.prepared[query]; stmt != nil {
		return stmt, nil
	}
	stmt, err := c.conn.PrepareContext(ctx, query)
	if err == nil {
		c.prepared[query] = stmt
	}
	return stmt, err
}

func (c connStatements) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	stmt, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args...)
}

func (c connStatements) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	stmt, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args...)
}

// transact runs the begin statements and then body, which ends by calling
// commit. It leaves no transaction open. A sql.Tx would not do: it can neither
// take SQLite's write lock at the start nor try a commit again.
func transact(ctx context.Context, conn *sql.Conn, begin []string, body func(commit func() error) error) error {
	committed := false
	defer func() {
		if !committed {
			rollBack(ctx, conn)
		}
	}()
	if err := execAll(ctx, conn, begin); err != nil {
		return err
	}
	return body(func() error {
		_, err := conn.ExecContext(ctx, `COMMIT`)
		committed = err == nil
		return err
	})
}

func execAll(ctx context.Context, conn *sql.Conn, queries []string) error {
	for _, query := range queries {
		if _, err := conn.ExecContext(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// rollBack ends the connection's transaction or, failing that, the connection.
func rollBack(ctx context.Context, conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	_, err := conn.ExecContext(ctx, `ROLLBACK`)
	// SQLite complains if the transaction never began or has ended by itself.
	if err != nil && !strings.Contains(err.Error(), "no transaction is active") {
		discard(conn)
	}
}
