package sqlstore

import (
	"context"
	"slices"
	"sync"
)

// A batch is bounded so that it holds the database's lock only briefly.
const (
	maxBatchWrites = 256
	maxBatchBytes  = 1 << 20
)

// queuedWrite is an Insert or a Swap that waits for a shared commit.
type queuedWrite struct {
	stmt statement
	args []any
	size int
	done chan struct{} // closed once changed and err are final

	// Only the worker touches these until done is closed.
	changed bool
	err     error
	alone   bool  // it was in a batch that failed, perhaps through its fault
	doubt   error // the failure of a commit that may have included it

	left bool // its caller has returned; guarded by the queue's mutex
}

// writeQueue passes writes from their callers to one worker goroutine, which
// runs only while there are any.
type writeQueue struct {
	mu      sync.Mutex
	pending []*queuedWrite
	callers int                // how many are waiting
	running bool               // whether there is a worker
	cancel  context.CancelFunc // ends the context of the worker's batch
	blocked error              // why the last batch had to be put back, if it was
}

// add queues w, and reports whether the caller must start the worker.
func (q *writeQueue) add(w *queuedWrite) (start bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending = append(q.pending, w)
	q.callers++
	start, q.running = !q.running, true
	return start
}

// wait returns w's outcome, or an error as soon as ctx ends.
func (q *writeQueue) wait(ctx context.Context, w *queuedWrite) (changed bool, err error) {
	finished := false
	select {
	case <-w.done:
		finished, changed, err = true, w.changed, w.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	w.left = true
	if q.callers--; q.callers == 0 && q.cancel != nil {
		q.cancel()
	}
	if !finished {
		q.pending = slices.DeleteFunc(q.pending, func(other *queuedWrite) bool { return other == w })
		if q.blocked != nil {
			err = q.blocked
		}
	}
	return changed, err
}

// next returns the next batch, with a context that ends only when no caller is
// waiting. It first takes back the writes of the last batch that must run
// again. After an empty batch the worker must return.
func (q *writeQueue) next(again []*queuedWrite, blocked error) (context.Context, []*queuedWrite) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.cancel != nil {
		q.cancel()
	}
	again = slices.DeleteFunc(again, func(w *queuedWrite) bool { return w.left })
	q.pending = slices.Insert(q.pending, 0, again...)
	if len(q.pending) == 0 {
		q.pending, q.running, q.cancel, q.blocked = nil, false, nil, nil
		return nil, nil
	}
	n, size := 1, q.pending[0].size
	for ; n < min(len(q.pending), maxBatchWrites) && !q.pending[0].alone; n++ {
		if size += q.pending[n].size; size > maxBatchBytes {
			break
		}
	}
	batch := slices.Clone(q.pending[:n])
	clear(q.pending[:n])
	ctx, cancel := context.WithCancel(context.Background())
	q.pending, q.cancel, q.blocked = q.pending[n:], cancel, blocked
	return ctx, batch
}
