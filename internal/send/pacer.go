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
	// briefPause is the longest Retry-After that is taken for a rate limit's next window.
	// Asking for it again within a pause does not prolong that, or the window would go unused.
	briefPause   = 2 * time.Second
	answersTimed = 32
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

	paused               bool // until pauseEnds, unless a success has lifted it
	pauseEnds, nextProbe time.Time
	worked               int // answers since a pause last ran out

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
	if !t.paced && !p.pausedAt(time.Now()) {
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
			p.paused, p.worked = false, p.worked+1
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
	switch {
	case !now.Before(p.pauseEnds):
		p.pauseEnds, p.nextProbe = now.Add(asked), now.Add(probeEvery)
	case asked > briefPause:
		// Counted from its sending, an answer that was already on its way adds nothing.
		if until := sent.Add(asked); until.After(p.pauseEnds) || !p.paused {
			p.pauseEnds = until
		}
	case !p.paused:
		p.pauseEnds = op.Earlier(p.pauseEnds, now.Add(asked))
	}
	p.paused = true
}

func (p *pacer) pausedAt(now time.Time) bool { return p.paused && now.Before(p.pauseEnds) }

func (p *pacer) pausedFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.paused {
		return 0
	}
	return max(time.Until(p.pauseEnds), 0)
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
	if p.pausedAt(now) {
		if p.probers > 0 && !now.Before(p.nextProbe) {
			p.admit(true)
			p.nextProbe = now.Add(probeEvery)
		}
		if next = p.pauseEnds; p.probers > 0 {
			next = op.Earlier(next, p.nextProbe)
		}
	} else {
		if p.paused {
			// The pause has run out, and the provider will likely take as many as before it.
			p.paused, p.spent, p.worked = false, max(p.spent-p.worked, 0), 0
		}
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
