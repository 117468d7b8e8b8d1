package payonce

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Prune drops the request and answer bodies of operations that were settled at
// least olderThan ago, and returns how many it pruned. Each keeps its key, a hash
// of its request, its outcome and its resource's ID, so a repeat still sends
// nothing; a success then comes back with [Response.IDOnly] set.
//
// It leaves alone what is open or parked, or has yet to be reported by Recover.
// It reads all of the client's records, so run it daily rather than often.
func (o Operations) Prune(ctx context.Context, olderThan time.Duration) (int, error) {
	ledgers, err := o.ledgers()
	if err != nil {
		return 0, fmt.Errorf("payonce: %w", err)
	}
	if olderThan < 0 {
		return 0, errors.New("payonce: Prune's olderThan is negative")
	}
	cutoff := time.Now().Add(-olderThan)

	var pruned atomic.Int64
	s := startSweep()
	for _, l := range ledgers {
		s.each(ctx, l, labelNone, func(stored Record) {
			if !prunable(stored.Label) {
				return
			}
			s.do(func() error {
				r, err := l.listed(ctx, stored)
				if err != nil || !prunable(r.label()) || r.Updated.After(cutoff) {
					return err
				}
				r.prune()
				won, err := l.save(ctx, r) // if it lost, the record is no longer old
				if won {
					pruned.Add(1)
				}
				return err
			})
		})
	}
	err = s.finish(ctx)
	return int(pruned.Load()), err
}
