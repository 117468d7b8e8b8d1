package sqlstore

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/payonce/payonce"
)

// queueRig is a queue whose batches each take the same virtual time.
type queueRig struct {
	queue
	callers sync.WaitGroup

	sizesMu sync.Mutex
	sizes   []int // of the batches, as they start
}

func newQueueRig(width, maxStalled int, takes time.Duration) *queueRig {
	rig := new(queueRig)
	rig.init(func(ctx context.Context, batch []*request) {
		rig.sizesMu.Lock()
		rig.sizes = append(rig.sizes, len(batch))
		rig.sizesMu.Unlock()
		sleep(ctx, takes)
		for _, r := range batch {
			r.finish(result{outcome: won})
		}
	}, func() int { return width }, pacing{maxStalled: maxStalled, endsWithContext: true})
	rig.width = width
	return rig
}

// add queues n requests one after another, with no time passing.
func (rig *queueRig) add(ctx context.Context, n int, at line, size int) {
	for range n {
		rig.callers.Go(func() { rig.do(ctx, job{record: payonce.Record{Data: make([]byte, size)}}, at) })
		synctest.Wait()
	}
}

func (rig *queueRig) batchSizes() []int {
	rig.callers.Wait()
	return rig.sizes
}

func TestQueueBatchesWithNoTimer(t *testing.T) {
	for name, tc := range map[string]struct {
		width, requests, size int
		want                  []int
		rounds                time.Duration
	}{
		"a lone request":          {1, 1, 1, []int{1}, 1},
		"bounded by count":        {1, 301, 1, []int{1, 256, 44}, 3},
		"bounded by bytes":        {1, 4, 200 << 10, []int{1, 2, 1}, 3},
		"larger than a batch":     {1, 3, 1 << 20, []int{1, 1, 1}, 3},
		"a few callers at a time": {4, 3, 1, []int{1, 1, 1}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rig, start := newQueueRig(tc.width, 0, time.Millisecond), time.Now()
				rig.add(t.Context(), tc.requests, lineInserts, tc.size)
				assert.Equal(t, tc.want, rig.batchSizes())
				assert.Equal(t, tc.rounds*time.Millisecond, time.Since(start))
			})
		})
	}
}

func TestQueueServesItsLinesInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newQueueRig(1, 0, time.Millisecond)
		rig.add(t.Context(), 100, lineLocked, 1)
		rig.add(t.Context(), 5, lineSwaps, 1)
		assert.Contains(t, rig.batchSizes()[:3], 5)
	})
}

func TestQueueReplacesOnlySoManyStalledBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newQueueRig(1, 2, time.Hour)
		ctx, cancel := context.WithCancel(t.Context())
		for range 10 {
			rig.add(ctx, 1, lineInserts, 1)
			time.Sleep(2 * stallAfter)
		}
		rig.mu.Lock()
		assert.Equal(t, 3, rig.running)
		rig.mu.Unlock()

		// The bubble fails the test if a batch outlives its callers.
		cancel()
		rig.callers.Wait()
		synctest.Wait()
		assert.Zero(t, rig.running+rig.waiting)
	})
}
