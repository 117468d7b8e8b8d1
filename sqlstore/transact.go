package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"time"
)

const (
	// commitPatience is how long a commit waits for SQLite's readers to leave.
	// Outside WAL mode it shuts new readers out meanwhile, so it soon gives way.
	commitPatience = 25 * time.Millisecond
	// rollbackTimeout bounds the cleanup after the caller's context has ended.
	rollbackTimeout = time.Second
)

// transact runs body in a transaction, and leaves none open on the connection.
// It spells the transaction out because a sql.Tx can neither take SQLite's
// write lock at the start nor try a commit again.
func (s *Store) transact(ctx context.Context, body func(*sql.Conn) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			rollBack(ctx, conn)
		}
		_ = conn.Close()
	}()
	for _, query := range s.dialect.begin {
		if _, err := conn.ExecContext(ctx, query); err != nil {
			return err
		}
	}
	if err := body(conn); err != nil {
		return err
	}
	commit := func() error {
		_, err := conn.ExecContext(ctx, `COMMIT`)
		return err
	}
	err = commit()
	// Only SQLite keeps the transaction open after a commit that lost to a rival.
	if s.dialect.oneWriter && s.dialect.contended.match(err) {
		patience, cancel := context.WithTimeout(ctx, commitPatience)
		defer cancel()
		err = s.retry(patience, commit)
	}
	committed = err == nil
	return err
}

// rollBack ends the connection's transaction or, failing that, the connection.
func rollBack(ctx context.Context, conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	_, err := conn.ExecContext(ctx, `ROLLBACK`)
	// SQLite complains if the transaction never began or has ended by itself.
	if err != nil && !strings.Contains(err.Error(), "no transaction is active") {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}
