package sqlstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	// maxRetryPause is short because SQLite keeps no queue for its lock: whoever
	// asks least often waits longest.
	maxRetryPause = 8 * time.Millisecond
	// maxRowPause is the longest that a write waits before asking for a locked row again.
	maxRowPause = 500 * time.Millisecond
)

// retry runs attempt until it stops losing to a rival or ctx ends. It then
// returns the last error, which says what was in the way.
func (d *dialect) retry(ctx context.Context, attempt func() error) error {
	var rival error
	for failures := 0; ; failures++ {
		err := attempt()
		if !d.contended.match(err) {
			if err != nil && rival != nil && errors.Is(err, ctx.Err()) {
				return rival
			}
			return err
		}
		rival = err
		if !sleep(ctx, retryPause(failures, maxRetryPause)) {
			return rival
		}
	}
}

// retryPause grows with the failures so far, and is random to keep rivals apart.
func retryPause(failures int, longest time.Duration) time.Duration {
	ceiling := min(500*time.Microsecond<<min(failures, 16), longest)
	return ceiling/2 + rand.N(ceiling/2)
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// gate is a first-come, first-served lock whose wait ends with a context.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

// do runs f while holding the gate.
func (g gate) do(ctx context.Context, f func() error) error {
	select {
	case g <- struct{}{}:
		defer func() { <-g }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}
