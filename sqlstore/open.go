package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// recheckEvery is how soon the store notices that a setting was lowered, or that
// a failover led to a server with other settings.
const recheckEvery = time.Minute

// checkArguments reports what was wrong with the call to New.
func (s *Store) checkArguments() error {
	switch {
	case s == nil || s.pool == nil:
		return permanentf("no database: pass an open *sql.DB to sqlstore.New")
	case s.dialect == nil:
		return permanentf("unknown dialect: pass sqlstore.SQLite, Postgres or MySQL to sqlstore.New")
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
		return s.recheck(ctx)
	}
	return s.promptly(ctx, func() error {
		return s.opening.do(ctx, func() error { return s.firstUse(ctx) })
	})
}

func (s *Store) firstUse(ctx context.Context) error {
	if s.opened.Load() {
		return nil
	}
	if err := s.checkSettings(ctx); err != nil {
		return err
	}
	version, err := s.schemaVersion(ctx)
	if err != nil {
		return err
	}
	if want := len(s.dialect.migrations()); version < want {
		return permanentf("the database has schema version %d and needs %d: call Store.Migrate first", version, want)
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.opened.Store(true)
	return nil
}

// promptly is f, except that it returns when ctx ends even if f is stuck in the
// driver, as SQLite can be for the whole of a busy_timeout.
func (s *Store) promptly(ctx context.Context, f func() error) error {
	if s.dialect.pacing.endsWithContext {
		return f()
	}
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return cmp.Or(s.engine.obstacle(), ctx.Err())
	}
}

func (s *Store) prepare(ctx context.Context) error {
	d := s.dialect
	if !d.prepare {
		return nil
	}
	queries := []string{d.insert, d.swap, d.get, d.listAll, d.listByLabel}
	if check := s.limits.Load().checkUnlocked; check != nil {
		queries = append(queries, check([]string{"any"}).query)
	}
	for _, query := range queries {
		if err := d.retry(ctx, func() error { return s.pool.prepare(ctx, query) }); err != nil {
			return err
		}
	}
	return nil
}

// recheck has one caller check the settings when that is due, while the others
// carry on.
func (s *Store) recheck(ctx context.Context) error {
	now, due := time.Now(), s.nextCheck.Load()
	if now.Unix() >= due && s.nextCheck.CompareAndSwap(due, now.Add(recheckEvery).Unix()) {
		return s.promptly(ctx, func() error { return s.checkSettings(ctx) })
	}
	return ctx.Err()
}

// checkSettings learns the database's limits. If it refuses the settings, every
// call checks them until they are mended.
func (s *Store) checkSettings(ctx context.Context) error {
	found, err := s.dialect.checkSettings(ctx, s)
	if err == nil {
		s.limits.Store(&found)
		s.nextCheck.Store(time.Now().Add(recheckEvery).Unix())
	} else if errors.As(err, new(permanentError)) {
		s.opened.Store(false)
	}
	return err
}

// checkSize refuses data that the server would answer by dropping the connection.
func (s *Store) checkSize(ctx context.Context, size int) error {
	if limit := s.limits.Load().maxData; limit == 0 || size <= limit {
		return nil
	}
	// The limit may have been raised since it was read.
	if err := s.checkSettings(ctx); err != nil {
		return err
	}
	if limit := s.limits.Load().maxData; size > limit {
		return permanentf("the record has %d bytes and the server takes at most %d: raise its max_allowed_packet to 64M", size, limit)
	}
	return nil
}
