package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
)

// packetOverhead is room in a MySQL packet for everything but a record's data.
const packetOverhead = 1024

// checkArguments reports what was wrong with the call to New.
func (s *Store) checkArguments() error {
	switch {
	case s == nil || s.db == nil:
		return errors.New("no database: pass an open *sql.DB to sqlstore.New")
	case s.dialect == nil:
		return errors.New("unknown dialect: pass sqlstore.SQLite, Postgres or MySQL to sqlstore.New")
	}
	return nil
}

// open checks the database and prepares the statements on first use. A failure
// is not remembered, so the store works as soon as its cause is gone.
func (s *Store) open(ctx context.Context) error {
	if err := s.checkArguments(); err != nil {
		return err
	}
	if s.opened.Load() {
		return ctx.Err()
	}
	return s.opening.do(ctx, func() error {
		if s.opened.Load() {
			return nil
		}
		if err := s.readSettings(ctx); err != nil {
			return err
		}
		version, err := s.schemaVersion(ctx)
		if err != nil {
			return err
		}
		if want := len(s.dialect.migrations()); version < want {
			return fmt.Errorf("the database has schema version %d and needs %d: call Store.Migrate first", version, want)
		}
		if err := s.prepare(ctx); err != nil {
			return err
		}
		s.opened.Store(true)
		return nil
	})
}

// prepare prepares the statements that are not prepared yet. The database
// holds them until it is closed or the store is garbage.
func (s *Store) prepare(ctx context.Context) error {
	for i, query := range s.dialect.queries {
		if !s.dialect.prepare || s.prepared[i] != nil {
			continue
		}
		err := s.retry(ctx, func() (err error) {
			s.prepared[i], err = s.db.PrepareContext(ctx, query)
			return err
		})
		if err != nil {
			return err
		}
		runtime.AddCleanup(s, func(stmt *sql.Stmt) { _ = stmt.Close() }, s.prepared[i])
	}
	return nil
}

// readSettings learns the server's size limit, and refuses connections on
// which a write would be reported but never committed.
func (s *Store) readSettings(ctx context.Context) error {
	if s.dialect.pathless != "" {
		return s.refusePathless(ctx)
	}
	if s.dialect.settings == "" {
		return nil
	}
	var autocommit bool
	var maxPacket int64
	if err := s.db.QueryRowContext(ctx, s.dialect.settings).Scan(&autocommit, &maxPacket); err != nil {
		return err
	}
	if !autocommit {
		return errors.New("autocommit is off, so records would not be saved: add autocommit=1 to the DSN")
	}
	s.maxData.Store(max(maxPacket-packetOverhead, 1))
	return nil
}

func (s *Store) refusePathless(ctx context.Context) error {
	var pathless bool
	err := s.retry(ctx, func() error { return s.db.QueryRowContext(ctx, s.dialect.pathless).Scan(&pathless) })
	if err == nil && pathless {
		return errors.New("the database's path is empty, so records would be lost: give sql.Open a file")
	}
	return err
}

// checkSize refuses data that the server would answer by dropping the connection.
func (s *Store) checkSize(ctx context.Context, size int) error {
	if limit := s.maxData.Load(); limit == 0 || int64(size) <= limit {
		return nil
	}
	// The limit may have been raised since it was read.
	if err := s.readSettings(ctx); err != nil {
		return err
	}
	if limit := s.maxData.Load(); int64(size) > limit {
		return fmt.Errorf("the record has %d bytes and the server takes at most %d: raise its max_allowed_packet to 64M", size, limit)
	}
	return nil
}
