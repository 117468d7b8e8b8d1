package payonce

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	allowance       = 50                     // retries that may go without waiting
	refillPerAnswer = 2                      // retries earned by each final answer
	trickle         = 200 * time.Millisecond // time that earns one retry
)

// pacer is one provider's allowance of retries. In an outage it lets only a
// trickle through; once answers come again, each releases more than it took, so
// the backlog clears quickly. The zero value is a full allowance.
type pacer struct {
	mu       sync.Mutex
	spent    int
	refilled time.Time   // the trickle is counted up to here
	queue    list.List   // of chan struct{}, closed to give a turn
	timer    *time.Timer // runs only while the queue is not empty
}

// take waits for a turn, and reports whether it came in time.
func (p *pacer) take(ctx context.Context, deadline time.Time) bool {
	turn := make(chan struct{})
	var place *list.Element
	p.update(func() { place = p.queue.PushBack(turn) })

	select {
	case <-turn:
		return true
	case <-ctx.Done():
	case <-time.After(time.Until(deadline)):
	}
	p.update(func() { p.queue.Remove(place) })
	return false
}

// credit notes a final answer.
func (p *pacer) credit() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spent > 0 {
		p.spent = max(p.spent-refillPerAnswer, 0)
		p.release()
	}
}

func (p *pacer) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.release()
}

// release gives out the turns that the allowance covers, oldest first.
func (p *pacer) release() {
	now := time.Now()
	if earned := now.Sub(p.refilled) / trickle; earned >= time.Duration(p.spent) {
		p.spent, p.refilled = 0, now
	} else {
		p.spent, p.refilled = p.spent-int(earned), p.refilled.Add(earned*trickle)
	}
	for p.spent < allowance && p.queue.Len() > 0 {
		p.spent++
		close(p.queue.Remove(p.queue.Front()).(chan struct{}))
	}

	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	if p.queue.Len() > 0 {
		p.timer = time.AfterFunc(p.refilled.Add(trickle).Sub(now), func() { p.update(func() {}) })
	}
}
