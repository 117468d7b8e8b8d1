package send

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/payonce/payonce/internal/op"
)

const (
	allowance       = 50                     // turns that may be taken without waiting
	refillPerAnswer = 2                      // turns earned by each final answer
	trickle         = 200 * time.Millisecond // time that earns one turn
	probeEvery      = time.Second
	answersTimed    = 32
)

// pacer decides when one endpoint's attempts may start.
//
// Retries share an allowance. In an outage it lets only a trickle through; once
// answers come again, each releases more than it took, so the backlog clears quickly.
//
// A Retry-After pauses all attempts but a probe a second, until it runs out or the
// provider does some work. What the pause held then leaves on the allowance too, so
// that over a rate limit each success clocks out the next requests.
type pacer struct {
	mu       sync.Mutex
	spent    int
	refilled time.Time // the trickle is counted up to here

	pausedUntil, nextProbe time.Time

	urgent, others list.List   // of *waiter, oldest first
	probers        int         // how many waiters may probe
	timer          *time.Timer // runs only while anyone waits

	took    [answersTimed]time.Duration // by the latest final answers
	answers int
}

// turn describes an attempt that wants to start.
type turn struct {
	paced    bool // it draws on the allowance even when there is no pause
	urgent   bool // its outcome is unknown until it gets through
	mayProbe bool
}

type waiter struct {
	turn
	ready chan struct{}
	place *list.Element // nil once it has left the queue
}

// await reports whether the attempt may start, before a time and the context's end.
func (p *pacer) await(ctx context.Context, t turn, until time.Time) bool {
	p.mu.Lock()
	if !t.paced && !time.Now().Before(p.pausedUntil) {
		p.mu.Unlock()
		return true
	}
	w := &waiter{turn: t, ready: make(chan struct{})}
	w.place = p.queueOf(w).PushBack(w)
	if t.mayProbe {
		p.probers++
	}
	p.release()
	p.mu.Unlock()

	select {
	case <-w.ready:
		return true
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(w)
	p.release()
	return false
}

// note learns from an attempt. Asked is its Retry-After, with jitter.
func (p *pacer) note(ev op.Evidence, took, asked time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch status := ev.Last.Status; {
	case asked > 0 && (status == 429 || status == 503) && !ev.Last.Replayed:
		p.pause(ev.LastSent, asked)
	case ev.Last.Lost || ev.Verdict == op.Transient || ev.Verdict == op.KeyInUse:
		return
	default:
		p.spent = max(p.spent-refillPerAnswer, 0)
		if ev.Verdict == op.Accepted || ev.Verdict == op.Refused {
			p.pausedUntil = time.Time{}
			p.took[p.answers%answersTimed] = took
			p.answers++
		}
	}
	if p.waiting() {
		p.release()
	}
}

func (p *pacer) pause(sent time.Time, asked time.Duration) {
	now := time.Now()
	if !now.Before(p.pausedUntil) {
		p.pausedUntil = now.Add(asked)
		// Pauses that follow each other closely keep the probes' beat.
		if !now.Before(p.nextProbe) {
			p.nextProbe = now.Add(probeEvery)
		}
	} else if until := sent.Add(asked); until.After(p.pausedUntil) {
		// Counted from its sending, an answer that was already on its way adds nothing.
		p.pausedUntil = until
	}
}

func (p *pacer) pausedFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pausedUntil.IsZero() {
		return 0
	}
	return max(time.Until(p.pausedUntil), 0)
}

// answerTimes gives the median and the longest time that answers have lately taken.
func (p *pacer) answerTimes() (usual, slowest time.Duration) {
	p.mu.Lock()
	took, n := p.took, min(p.answers, answersTimed)
	p.mu.Unlock()
	if n == 0 {
		return 0, 0
	}
	slices.Sort(took[:n])
	return took[(n-1)/2], took[n-1]
}

func (p *pacer) waiting() bool { return p.urgent.Len()+p.others.Len() > 0 }

func (p *pacer) queueOf(w *waiter) *list.List {
	if w.urgent {
		return &p.urgent
	}
	return &p.others
}

func (p *pacer) remove(w *waiter) {
	if w.place == nil {
		return
	}
	p.queueOf(w).Remove(w.place)
	if w.place = nil; w.mayProbe {
		p.probers--
	}
}

// admit gives a turn to the first waiter that fits.
func (p *pacer) admit(probe bool) {
	for _, queue := range []*list.List{&p.urgent, &p.others} {
		for e := queue.Front(); e != nil; e = e.Next() {
			if w := e.Value.(*waiter); !probe || w.mayProbe {
				p.remove(w)
				close(w.ready)
				return
			}
		}
	}
}

// release gives out the turns that are due, and sets the timer for the next.
func (p *pacer) release() {
	now := time.Now()
	if earned := now.Sub(p.refilled) / trickle; earned >= time.Duration(p.spent) {
		p.spent, p.refilled = 0, now
	} else {
		p.spent, p.refilled = p.spent-int(earned), p.refilled.Add(earned*trickle)
	}

	next := p.refilled.Add(trickle)
	if now.Before(p.pausedUntil) {
		if p.probers > 0 && !now.Before(p.nextProbe) {
			p.admit(true)
			p.nextProbe = now.Add(probeEvery)
		}
		if next = p.pausedUntil; p.probers > 0 {
			next = op.Earlier(next, p.nextProbe)
		}
	} else {
		for ; p.spent < allowance && p.waiting(); p.spent++ {
			p.admit(false)
		}
	}

	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	if p.waiting() {
		p.timer = time.AfterFunc(next.Sub(now), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.release()
		})
	}
}
