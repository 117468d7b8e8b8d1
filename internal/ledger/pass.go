package ledger

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/payonce/payonce/internal/op"
	"github.com/payonce/payonce/internal/send"
)

const (
	// maxLine bounds the records that a pass holds in memory at once.
	maxLine = 1 << 16
	// turnLength is how long a record may keep retrying while others wait.
	turnLength = 2 * time.Second
	// maxSenderWait keeps one far deadline from holding up the next pass.
	maxSenderWait = 10 * time.Minute
	// senderPoll is how often a pass looks whether a sender has finished early.
	senderPoll = 500 * time.Millisecond
)

// Turn is Recover's go at one record.
type Turn struct {
	Ledger Ledger
	Snapshot
	// Length, unless zero, is how long it may retry before it gives way to others.
	Length time.Duration
	// Since is when the record had its first turn in this pass.
	Since time.Time
}

// Sequel is what a record needs after a turn. The zero value is nothing more.
type Sequel struct {
	// AgainAt asks for another turn, behind the rest and no sooner than this.
	AgainAt time.Time
	// AfterSender asks for one when the call that is sending the record has ended.
	AfterSender bool
}

// Pass gives a turn to each record that Recover has work on. Records that have waited
// longest go first, so passes that are cut short still reach them all. Each endpoint
// has a lane of its own, so one that is broken holds up no other.
func Pass(ctx context.Context, ledgers []Ledger, work func(context.Context, Turn) (Sequel, error)) error {
	began := time.Now()
	return runSweep(ctx, func(ctx context.Context, s *sweep) {
		p := &pass{sweep: s, work: work}
		var after *place
		for more := true; more && ctx.Err() == nil; {
			var line []place
			if line, more = p.lineUp(ctx, ledgers, after, began); more {
				last := line[len(line)-1]
				after = &last
			}
			p.runLanes(ctx, line)
		}
	})
}

type pass struct {
	*sweep
	work func(context.Context, Turn) (Sequel, error)
}

// place is a record in line.
type place struct {
	ledger             *Ledger
	id                 string
	lane               *op.Endpoint // nil if it only has to be reported
	visited, firstSend int64

	since, notBefore time.Time
	awaitsSender     bool
}

func (a place) compare(b place) int {
	return cmp.Or(cmp.Compare(a.visited, b.visited), cmp.Compare(a.firstSend, b.firstSend), cmp.Compare(a.id, b.id))
}

// lineUp returns the first maxLine records, or the next that come after a place and
// have had no turn since the pass began, and whether there are more.
func (p *pass) lineUp(ctx context.Context, ledgers []Ledger, after *place, began time.Time) (line []place, more bool) {
	shorten := func() {
		slices.SortFunc(line, place.compare)
		if len(line) > maxLine {
			line, more = line[:maxLine], true
		}
	}
	for entry, err := range Scan(ctx, "", Ranges(ledgers, op.RecoverLabels...)...) {
		var r op.Record
		if err == nil {
			r, err = entry.Open(ctx)
		}
		if p.note(err); err != nil || !r.Unreported {
			continue
		}
		next := place{ledger: entry.Ledger, id: entry.ID, visited: r.Visited.UnixMicro(), firstSend: r.FirstSend.UnixMicro()}
		if r.State == op.StateOpen {
			next.lane = r.Endpoint()
		}
		if after != nil && (next.compare(*after) <= 0 || !r.Visited.Before(began)) {
			continue
		}
		if line = append(line, next); len(line) == 2*maxLine {
			shorten()
		}
	}
	shorten()
	return line, more
}

func (p *pass) runLanes(ctx context.Context, line []place) {
	lanes := map[*op.Endpoint][]place{}
	for _, next := range line {
		lanes[next.lane] = append(lanes[next.lane], next)
	}
	runners := p.newCrew()
	defer runners.running.Wait()
	for _, lane := range lanes {
		runners.do(func() error {
			for len(lane) > 0 && ctx.Err() == nil {
				lane = p.round(ctx, lane)
			}
			return nil
		})
	}
}

// round gives each record of a lane one turn, and returns those that need another.
func (p *pass) round(ctx context.Context, lane []place) (again []place) {
	var length time.Duration
	if len(lane) > Workers {
		length = turnLength
	}
	var mu sync.Mutex
	workers := p.newCrew()
	for _, next := range lane {
		if next.await(ctx); ctx.Err() != nil {
			break
		}
		workers.do(func() error {
			later, wanted, err := p.turn(ctx, next, length)
			if wanted {
				mu.Lock()
				defer mu.Unlock()
				again = append(again, later)
			}
			return err
		})
	}
	workers.running.Wait()
	slices.SortFunc(again, func(a, b place) int { return a.notBefore.Compare(b.notBefore) })
	return again
}

// turn reads the record afresh, since a stale page could make Recover report what
// is no longer true.
func (p *pass) turn(ctx context.Context, at place, length time.Duration) (later place, wanted bool, _ error) {
	if ctx.Err() != nil {
		return at, false, nil
	}
	s, err := at.ledger.Load(ctx, at.id)
	if err != nil || !s.Record.Unreported {
		return at, false, err
	}
	now, sequel := time.Now(), Sequel{AfterSender: true}
	if !s.Record.LeftToSender(now) {
		at.since = op.Earlier(at.since, now)
		sequel, err = p.work(ctx, Turn{Ledger: *at.ledger, Snapshot: s, Length: length, Since: at.since})
	}
	if sequel.AfterSender {
		wanted = !at.awaitsSender // once is enough for one pass
		at.awaitsSender, at.notBefore = true, op.Earlier(s.Record.WorkEnds(), now.Add(maxSenderWait))
		return at, wanted, err
	}
	at.awaitsSender, at.notBefore = false, sequel.AgainAt
	return at, !sequel.AgainAt.IsZero(), err
}

// await returns when the record's time has come, or its senders have signed off.
func (a place) await(ctx context.Context) {
	for time.Now().Before(a.notBefore) {
		if a.awaitsSender {
			s, err := a.ledger.Load(ctx, a.id)
			if err != nil || !s.Record.LeftToSender(time.Now()) {
				return
			}
		}
		if send.Sleep(ctx, min(senderPoll, time.Until(a.notBefore))) != nil {
			return
		}
	}
}
