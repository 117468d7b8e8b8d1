package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"time"

	"github.com/payonce/payonce"
)

// writeShared commits a write together with any others that are waiting, so
// that they share one flush to disk. Nothing waits for a batch to fill.
func (s *Store) writeShared(ctx context.Context, stmt statement, r payonce.Record) (bool, error) {
	r.Data = bytes.Clone(r.Data) // the worker may still need it after a cancelled caller has returned
	w := &queuedWrite{stmt: stmt, args: writeArgs(stmt, r), size: len(r.Data), done: make(chan struct{})}
	if s.queue.add(w) {
		go s.drain()
	}
	return s.queue.wait(ctx, w)
}

// drain commits batches until the queue is empty.
func (s *Store) drain() {
	var (
		again    []*queuedWrite
		blocked  error
		failures int
	)
	for {
		ctx, batch := s.queue.next(again, blocked)
		if len(batch) == 0 {
			return
		}
		if pause := s.courtesy.due(time.Now()); pause > 0 {
			sleep(ctx, pause)
		}
		start := time.Now()
		err := s.writing.do(ctx, func() error { return s.commit(ctx, batch, blocked != nil) })
		if s.dialect.contended.match(err) {
			sleep(ctx, retryPause(failures))
			again, blocked, failures = batch, err, failures+1
			continue
		}
		s.courtesy.held(start, time.Now())
		again, blocked, failures = settle(batch, err), nil, 0
	}
}

// commit runs a batch and notes in each write whether it changed a row.
func (s *Store) commit(ctx context.Context, batch []*queuedWrite, contended bool) (err error) {
	// A lone write is quickest with no transaction around it, but only a
	// transaction can wait for readers to leave.
	if w := batch[0]; len(batch) == 1 && !contended {
		w.changed, err = s.exec(ctx, w.stmt, w.args)
		return err
	}
	reachedCommit := false
	err = s.transact(ctx, func(conn *sql.Conn) error {
		// With the lock held these do not wait, and a context that can end
		// would cost the driver a goroutine for each.
		err := s.execBatch(context.WithoutCancel(ctx), conn, batch)
		reachedCommit = err == nil
		return err
	})
	if err != nil && reachedCommit && !s.dialect.contended.match(err) {
		for _, w := range batch {
			if w.changed {
				w.doubt = err
			}
		}
	}
	return err
}

func (s *Store) execBatch(ctx context.Context, conn *sql.Conn, batch []*queuedWrite) (err error) {
	var prepared [statementCount]*sql.Stmt
	for _, w := range batch {
		if prepared[w.stmt] == nil {
			if prepared[w.stmt], err = conn.PrepareContext(ctx, s.dialect.queries[w.stmt]); err != nil {
				return err
			}
			defer prepared[w.stmt].Close() //nolint:errcheck // it only repeats the last run's error
		}
		if w.changed, err = rowChanged(prepared[w.stmt].ExecContext(ctx, w.args...)); err != nil {
			return err
		}
	}
	return nil
}

// settle gives a batch's callers their outcomes. If a batch of several failed,
// it returns them to be run one by one, so that only the culprit fails.
func settle(batch []*queuedWrite, err error) (again []*queuedWrite) {
	if err != nil && len(batch) > 1 {
		for _, w := range batch {
			w.alone = true
		}
		return batch
	}
	for _, w := range batch {
		switch {
		case err != nil:
			w.changed, w.err = false, err
		case !w.changed:
			w.err = w.doubt // if set, the write may have lost only to itself
		}
		close(w.done)
	}
	return nil
}
