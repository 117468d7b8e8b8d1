package sqlstore

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	// A batch is bounded so that it holds its locks only briefly.
	maxBatchRequests = 256
	maxBatchBytes    = 512 << 10

	// worthSharing is the smallest batch that a busy queue starts beside others.
	worthSharing = 12
	// crowdMemory is for how many batches after one of that size the queue counts as busy.
	crowdMemory = 32

	// stallAfter is how long a batch may keep others from starting, as it would
	// on a connection that has silently died.
	stallAfter = 250 * time.Millisecond
)

// line is one of a queue's waiting lines. They are served in turn, so that no
// sort of request starves another.
type line int

const (
	lineInserts line = iota
	lineSwaps
	lineGets
	// Requests in the remaining lines run one to a statement.
	lineAlone
	lineLocked
	lineCount
)

// queue makes batches of the requests that arrive while earlier ones run. A
// request never joins a batch that has started, so a read sees every write that
// ended before it was queued. An idle queue has no goroutine.
type queue struct {
	run       func(context.Context, []*request) // finishes each request
	readWidth func() int
	pacing

	mu       sync.Mutex
	lines    [lineCount]list.List
	lastLine line
	waiting  int // requests in the lines
	width    int // the most active batches
	running  int // batches, active or stalled
	active   int // batches that have not stalled
	inFlight int // requests in active batches
	crowded  int // for how many more batches to expect a crowd
}

// pacing is how a queue must treat a database's statements.
type pacing struct {
	// maxStalled is how many batches may start in the place of stalled ones.
	maxStalled int
	// endsWithContext is set if a statement stops when its context ends. A lone
	// caller can then run its own, which saves waking a goroutine.
	endsWithContext bool
}

// batch is a set of requests that run together.
type batch struct {
	requests []*request
	size     int
	callers  int                // how many still wait for it
	cancel   context.CancelFunc // called when none does
	active   bool
}

func (q *queue) init(run func(context.Context, []*request), width func() int, p pacing) {
	q.run, q.readWidth, q.pacing, q.width = run, width, p, 1
}

// do returns the result of one run of j, or an error as soon as ctx ends.
func (q *queue) do(ctx context.Context, j job, at line) result {
	r := &request{job: j, ctx: ctx}
	q.mu.Lock()
	if q.endsWithContext && q.waiting == 0 && q.mayStart(1) {
		b := q.start([]*request{r})
		q.mu.Unlock()
		q.execute(ctx, b)
		return r.result
	}
	r.done = make(chan struct{})
	r.place = q.lines[at].PushBack(r)
	q.waiting++
	q.dispatch()
	q.mu.Unlock()

	select {
	case <-r.done:
		return r.result
	case <-ctx.Done():
		q.leave(r, at)
		return result{outcome: failed, err: ctx.Err()}
	}
}

// leave withdraws a request whose caller has given up.
func (q *queue) leave(r *request, at line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.batch == nil {
		q.lines[at].Remove(r.place)
		q.waiting--
	} else if r.batch.callers--; r.batch.callers == 0 {
		r.batch.cancel()
	}
}

// mayStart reports whether to start a batch of n requests. A few callers each
// get a statement at once. Among many, a small batch waits for a running one to
// end, or the queue would break up into single rows.
func (q *queue) mayStart(n int) bool {
	return q.active < q.width && q.running < q.width+q.maxStalled &&
		(q.active == 0 || q.crowded == 0 && q.inFlight < q.width || n >= worthSharing)
}

// dispatch starts as many batches as may run.
func (q *queue) dispatch() {
	for q.waiting > 0 && q.mayStart(q.waiting) {
		b := q.start(q.take())
		ctx, cancel := context.WithCancel(context.Background())
		b.cancel = cancel
		go func() {
			defer cancel()
			q.execute(ctx, b)
		}()
	}
}

// take removes the next batch's requests from the line whose turn it is.
func (q *queue) take() []*request {
	at := (q.lastLine + 1) % lineCount
	for q.lines[at].Len() == 0 {
		at = (at + 1) % lineCount
	}
	q.lastLine = at
	waiting := &q.lines[at]
	most := min(waiting.Len(), maxBatchRequests)
	if at >= lineAlone {
		most = 1
	}
	requests := make([]*request, 0, most)
	for size := 0; len(requests) < most; {
		r := waiting.Front().Value.(*request)
		if size += len(r.record.Data); size > maxBatchBytes && len(requests) > 0 {
			break
		}
		waiting.Remove(r.place)
		requests = append(requests, r)
	}
	q.waiting -= len(requests)
	return requests
}

func (q *queue) start(requests []*request) *batch {
	b := &batch{requests: requests, size: len(requests), callers: len(requests), active: true}
	for _, r := range requests {
		r.batch = b
	}
	if q.crowded = max(q.crowded-1, 0); b.size >= worthSharing {
		q.crowded = crowdMemory
	}
	q.running++
	q.active++
	q.inFlight += b.size
	return b
}

func (q *queue) execute(ctx context.Context, b *batch) {
	if q.maxStalled > 0 {
		stall := time.AfterFunc(stallAfter, func() { q.release(b, false) })
		defer stall.Stop()
	}
	defer q.release(b, true)
	q.run(ctx, b.requests)
}

// release lets others start in the place of a batch that has stalled or ended.
func (q *queue) release(b *batch, ended bool) {
	width := q.readWidth()
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.active {
		b.active = false
		q.active--
		q.inFlight -= b.size
	}
	if ended {
		q.running--
	}
	q.width = width
	q.dispatch()
}
