package op_test

import (
	"bytes"
	"reflect"
	"slices"
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// A state holds numbers in place of records, tickets and evidence. The rules are pure,
// so each is called once for each input.
type (
	recordID   uint32 // 0 is the absent record
	ticketID   uint16
	evidenceID uint16 // 0 is a call with no attempt
	bodyID     uint8
)

// table numbers values, taking those with the same key for one.
type table[ID ~uint16 | ~uint32, K comparable, V any] struct {
	ids    map[K]ID
	values []V
}

func (t *table[ID, K, V]) id(key K, value V) ID {
	id, ok := t.ids[key]
	if !ok {
		if t.ids == nil {
			t.ids = map[K]ID{}
		}
		id, t.values = ID(len(t.values)), append(t.values, value)
		t.ids[key] = id
	}
	return id
}

var (
	bodies     = [][]byte{[]byte(`{"amount":"1"}`), []byte(`{"amount":"2"}`)}
	secondHash = body.Hash(bodies[1])
)

func bodyOf(r *op.Record) bodyID {
	if bytes.Equal(r.Body, bodies[1]) || r.BodyHash == secondHash {
		return 1
	}
	return 0
}

func (m *model) request(id bodyID) op.Request {
	e := m.provider.endpoint
	return op.Request{Method: e.Method, Path: e.Pattern, Body: bodies[id]}
}

func (m *model) record(id recordID) *op.Record { return &m.records.values[id] }

// change is a call of a rule that changes a record.
type change struct {
	call                  call
	record                recordID
	now, asOf, restoredAt minute
	kind                  changeKind
	marks                 op.Marks
}

type changeKind uint8

const (
	admission changeKind = iota
	signOff
	hold
	holdRestored
	release
	resolveRan
	resolveNotRun
	report
	prune
)

type result struct {
	write    write
	claim    op.Claim
	ticket   ticketID
	admitted bool
	refused  bool // of a decision
	broken   violation
}

// apply makes a change to the stored record, and returns it unsaved.
func (m *model) apply(w *world, c change) result {
	c.record, c.now = w.stored, w.now
	res, ok := m.results[c]
	if !ok {
		res = m.checkedChange(c)
		m.results[c] = res
	}
	w.require(res.broken == 0, res.broken)
	return res
}

// checkedChange checks what must hold of any change by itself.
func (m *model) checkedChange(c change) result {
	before, untouched := withRoom(*m.record(c.record)), withRoom(*m.record(c.record))
	after, res := m.change(before, c)
	written := after.Version != before.Version
	isDecision := c.kind >= hold && c.kind <= resolveNotRun
	kept := len(before.Decisions)

	switch {
	case !reflect.DeepEqual(toCapacity(before), toCapacity(untouched)):
		res.broken = mutatedReceiver
	case !written && !reflect.DeepEqual(after, before):
		res.broken = unwritten
	case len(after.Decisions) < kept || !slices.Equal(after.Decisions[:kept], before.Decisions),
		written && isDecision && len(after.Decisions) == kept:
		res.broken = droppedDecision
	case before.State == op.StateSucceeded && (after.State != op.StateSucceeded || after.ResourceID != resourceID):
		res.broken = lostSuccess
	case written:
		var err error
		if res.write.record, err = m.save(after); err != nil {
			res.broken = unreadable
		}
	}
	return res
}

func (m *model) change(r op.Record, c change) (next op.Record, res result) {
	now := c.now.time()
	var err error
	switch c.kind {
	case admission:
		return m.admission(r, c)
	case signOff:
		ev := m.evidence.values[c.call.evidence]
		ev.Cutoff = cutoffs[c.call.cutoff]
		next, out := r.SignOff(m.tickets.values[c.call.ticket], ev, c.marks, now)
		return next, result{claim: out.Claim}
	case report:
		if !r.Unreported {
			return r, result{refused: true}
		}
		return r.Reported(r.Outcome(op.Marks{}, now), now), res
	case prune:
		return r.Prune(now), res
	case hold, holdRestored:
		action := op.ActionHold
		if c.kind == holdRestored {
			action = op.ActionRestored
		}
		next, err = r.Switch(op.Decision{Action: action, Note: onCall}, now)
		return next, result{write: write{meaning: beginsHold}, refused: err != nil}
	case release:
		next, err = r.Switch(op.Decision{Action: op.ActionRelease, Note: onCall}, now)
	case resolveRan:
		next, err = r.Resolve(op.Resolution{Action: op.ActionRan, ResourceID: resourceID}, now)
	case resolveNotRun:
		next, err = r.Resolve(op.Resolution{Action: op.ActionNotRun, AsOf: c.asOf.time(), RestoredAt: c.restoredAt.time()}, now)
	}
	return next, result{write: write{meaning: endsHold}, refused: err != nil}
}

func (m *model) admission(r op.Record, c change) (op.Record, result) {
	next, a := r.Admit(op.Call{
		Origin: op.Origin(c.call.origin), Key: key, Request: m.request(c.call.body), Group: m.groupOfCalls(),
		Sender: uint64(c.call.sender), Deadline: c.call.deadline.time(), SendBy: c.call.sendBy.time(),
		Credentials: keyrings[c.call.keys],
	}, c.marks, c.now.time())

	res := result{admitted: a.Admitted, claim: a.Outcome.Claim}
	if t := a.Ticket; a.Admitted {
		res.ticket = m.tickets.id(ticketKey{t.ForOthers, t.InCrowd, t.Sender, t.FirstSend, string(t.Request.Body)}, t)
	}
	switch free := r.Version == 0 || r.State == op.StateNotExecuted; {
	case free && a.Admitted && op.Origin(c.call.origin) == op.ByMerchant:
		res.write = write{meaning: beginsUse, sendBy: c.call.sendBy}
	case r.State == op.StateOpen && bodyOf(&r) == c.call.body:
		res.write = write{meaning: joinsUse, sendBy: c.call.sendBy}
	}
	return next, res
}

type ticketKey struct {
	forOthers, inCrowd bool
	sender             uint64
	firstSend          time.Time
	body               string
}

// save takes a record through the stored format. Then it swaps the record's history,
// which no claim rests on, for a fixed one: otherwise no two orderings would ever meet.
func (m *model) save(r op.Record) (recordID, error) {
	data, err := r.Encode()
	if err != nil {
		return 0, err
	}
	if r, err = m.scope.Decode(r.ID, r.Version, data); err != nil {
		return 0, err
	}
	r.Version, r.Updated, r.Visited = 1, epoch, time.Time{}
	r.Failure = &op.Failure{Status: 500, Message: "earlier"}
	r.Attempts = op.AttemptLog{Kept: []op.Attempt{{Time: epoch.Add(time.Second)}}}
	r.Decisions = []op.Decision{{Time: epoch, Action: op.ActionRelease, Note: onCall}}
	data, err = r.Encode()
	return m.records.id(string(data), r), err
}

// withRoom copies a record deeply, with spare capacity that a careless append would use.
func withRoom(r op.Record) op.Record {
	r.Senders, r.Decisions, r.Attempts.Kept = roomy(r.Senders), roomy(r.Decisions), roomy(r.Attempts.Kept)
	r.Body, r.Answer = bytes.Clone(r.Body), bytes.Clone(r.Answer)
	if r.Failure != nil {
		failure := *r.Failure
		r.Failure = &failure
	}
	return r
}

func roomy[T any](s []T) []T { return append(make([]T, 0, len(s)+1), s...) }

func toCapacity(r op.Record) op.Record {
	r.Senders, r.Decisions = r.Senders[:cap(r.Senders)], r.Decisions[:cap(r.Decisions)]
	r.Attempts.Kept = r.Attempts.Kept[:cap(r.Attempts.Kept)]
	return r
}

// hear ends a call's attempt with an answer.
func (m *model) hear(c *call, a *answer) {
	heard := hearing{a, c.evidence, c.sent}
	id, ok := m.heard[heard]
	if !ok {
		id = m.evidenceID(m.evidence.values[c.evidence].With(m.provider.endpoint, a.Answer, c.sent.time()))
		m.heard[heard] = id
	}
	c.phase, c.evidence, c.sent = waiting, id, 0
}

type hearing struct {
	answer *answer
	after  evidenceID
	sent   minute
}

// carriedOver is the part of the evidence that outlasts another attempt.
func (m *model) carriedOver(id evidenceID) evidenceID {
	if m.evidence.values[id].MayHaveRun {
		return m.mayHaveRun
	}
	return 0
}

// evidenceKey is equal for evidence from which the rules conclude the same, whatever
// the rivals have done.
type evidenceKey struct {
	outcomes   [8]op.Outcome
	mayHaveRun bool
	lastSent   time.Time // if the rivals' timing matters
}

func (m *model) evidenceID(ev op.Evidence) evidenceID {
	key := evidenceKey{mayHaveRun: ev.MayHaveRun}
	for i := range key.outcomes {
		out := ev.Conclude(m.scope.Provider, op.Rivals{None: i&1 != 0, MayLandLater: i&2 != 0, MayOutlastRefusal: i&4 != 0})
		if out.Claim == op.InFlight || out.Claim == op.LeaseLost {
			out.Claim = op.Unknown // they differ only in their words
		}
		if key.outcomes[i] = out; out != key.outcomes[i&1] {
			key.lastSent = ev.LastSent
		}
	}
	return m.evidence.id(key, ev)
}

// groupOfCalls is none unless the search needs one, since a restore stops a group's
// withdrawals altogether.
func (m *model) groupOfCalls() op.Group {
	if m.group {
		return op.Group{Name: "order"}
	}
	return op.Group{}
}
