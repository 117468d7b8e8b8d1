package op_test

import (
	"slices"

	"github.com/payonce/payonce/internal/op"
)

// call is a call that is under way. It may stall for any time between two steps, and
// may retry after any failure or give up, so the check holds for every retry policy.
type call struct {
	deadline minute
	sendBy   minute // its own, until it is admitted
	sent     minute // when the attempt that is under way began
	ticket   ticketID
	evidence evidenceID

	phase  phase
	sender uint8
	origin uint8 // an op.Origin
	body   bodyID
	keys   uint8 // an index into keyrings
	apiKey uint8
	cutoff uint8 // an index into cutoffs: what may end it short
}

type phase uint8

const (
	absent    phase = iota
	admitting       // its write is in doubt
	waiting         // before, between or after its attempts
	sending
	signingOff // its write is in doubt
)

var (
	apiKeys  = []string{"old", "new"}
	keyrings = [][]string{{"old"}, {"new"}, {"new", "old"}}
	cutoffs  = []op.Reason{"", op.ReasonExpired, op.ReasonSendBy}
)

func (c call) name() string { return [...]string{"", "A", "B", "C", "D", "E", "F"}[c.sender] }

// newCalls starts each kind of call that the bounds allow.
func (m *model) newCalls(w *world) {
	slot := slices.IndexFunc(w.calls[:m.atOnce], func(c call) bool { return c.phase == absent })
	if slot < 0 {
		return
	}
	stored := m.record(w.stored)
	plain := call{phase: admitting, sender: m.unusedSender(w), deadline: w.now + callFor, sendBy: never}
	begin := func(c call, how string) {
		for keys := range keyrings {
			if keys == 0 || m.rotation {
				c.keys = uint8(keys)
				m.admit(*w, slot, c, how)
			}
		}
	}

	begin(plain, "calls")
	if c := plain; m.otherBody && w.stored != 0 {
		c.body = 1
		begin(c, "calls with another request")
	}
	if c := plain; m.sendBy != 0 {
		c.sendBy = m.sendBy
		begin(c, "calls with a send-by time")
	}
	if c := plain; m.recovery && w.stored != 0 {
		c.origin, c.body = uint8(op.ByResume), bodyOf(stored)
		begin(c, "calls Resume")
		if c.origin = uint8(op.ByRecover); stored.State == op.StateOpen {
			begin(c, "is Recover")
		}
	}
}

// unusedSender picks the lowest ID that nothing refers to, so that states which differ
// only in who came first are mostly one.
func (m *model) unusedSender(w *world) uint8 {
	var used [8]bool
	for _, c := range w.calls {
		used[c.sender] = true
	}
	for _, id := range []recordID{w.stored, w.inDoubt.record} {
		for _, s := range m.record(id).Senders {
			used[s.ID] = true
		}
	}
	return uint8(slices.Index(used[1:], false) + 1)
}

// admit follows ledger.Ledger.Admit and the root's job.
func (m *model) admit(w world, slot int, c call, how string) {
	res := m.apply(&w, change{kind: admission, call: c, marks: w.marks()})
	isNew := w.calls[slot].phase == absent
	if isNew && res.admitted && w.callsLeft == 0 {
		return
	}
	if isNew && res.admitted {
		w.callsLeft--
	}
	if res.admitted {
		w.calls[slot] = c
	}
	m.doubt(w, res, step{c.name(), how, "but its write is in doubt"})

	m.commit(&w, res.write)
	if !res.admitted {
		w.calls[slot] = call{}
		w.believe(res.claim, c.body)
		m.offer(&w, step{c.name(), how, told[res.claim]})
		return
	}

	r := m.record(w.stored)
	admitted := call{phase: waiting, sender: c.sender, body: c.body, ticket: res.ticket, deadline: min(c.deadline, minuteOf(r.Expiry()))}
	key := keyrings[c.keys][0]
	if slices.Contains(keyrings[c.keys], r.Credential) {
		key = r.Credential
	}
	admitted.apiKey = uint8(slices.Index(apiKeys, key))
	switch {
	case admitted.deadline == minuteOf(r.Expiry()):
		admitted.cutoff = uint8(slices.Index(cutoffs, op.ReasonExpired))
	case !r.SendBy.IsZero() && minuteOf(r.SendBy) <= admitted.deadline:
		admitted.cutoff = uint8(slices.Index(cutoffs, op.ReasonSendBy))
	}
	w.calls[slot] = admitted
	m.offer(&w, step{c.name(), how, [...]string{"and is admitted", "and is admitted under the new API key"}[admitted.apiKey]})
}

func (m *model) callSteps(w *world, slot int) {
	c := w.calls[slot]
	switch c.phase {
	case absent:
		return
	case admitting:
		if w.now < c.deadline {
			m.admit(*w, slot, c, "asks again to be admitted")
		}
	case waiting:
		m.startAttempt(*w, slot)
		m.signOff(*w, slot, 0, "signs off")
		if c.cutoff != 0 {
			m.signOff(*w, slot, c.cutoff, "runs out of time and signs off")
		}
	case signingOff:
		m.signOff(*w, slot, c.cutoff, "signs off again")
	case sending:
		m.answers(w, slot)
		return // to crash now is to get no answer, and then to crash
	}
	next := *w
	next.calls[slot] = call{}
	m.offer(&next, step{c.name(), "crashes, or gives up on the store", ""})
}

// startAttempt follows send's clear. To act on a read that is a moment old is the same
// as to start at the time of the read and land later.
func (m *model) startAttempt(w world, slot int) {
	c := &w.calls[slot]
	ev := &m.evidence.values[c.evidence]
	if c.deadline <= w.now || ev.Verdict == op.Accepted ||
		!m.record(w.stored).Permits(m.tickets.values[c.ticket], w.marks(), w.now.time()) {
		return
	}
	w.require(!w.held && !w.groupHeld, sentWhileHeld)
	w.require(w.now < w.sendBy, sentTooLate)
	c.phase, c.sent, c.evidence = sending, w.now, m.carriedOver(c.evidence)
	m.offer(&w, step{c.name(), "reads the record and starts a request", ""})
}

// signOff follows ledger.Session.SignOff. If the write fails for good, the call claims
// no more than one that crashes.
func (m *model) signOff(w world, slot int, cutoff uint8, how string) {
	c := w.calls[slot]
	// A group's hold would only weaken the claim, and the call may not have seen it.
	marks := op.Marks{Restored: w.marks().Restored && m.evidence.values[c.evidence].MayDeny()}
	res := m.apply(&w, change{kind: signOff, marks: marks, call: call{ticket: c.ticket, evidence: c.evidence, cutoff: cutoff}})
	w.calls[slot] = call{phase: signingOff, sender: c.sender, body: c.body, ticket: c.ticket, evidence: c.evidence, cutoff: cutoff, deadline: passed}
	m.doubt(w, res, step{c.name(), how, "but its write is in doubt"})

	m.commit(&w, res.write)
	w.calls[slot] = call{}
	w.believe(res.claim, c.body)
	w.require(res.claim != op.Succeeded || m.record(w.stored).State == op.StateSucceeded, lostSuccess)
	m.offer(&w, step{c.name(), how, told[res.claim]})
}

var told = [...]string{
	op.Unknown:     "and is told: unknown",
	op.Succeeded:   "and is told: succeeded",
	op.Conflict:    "and is told: conflict",
	op.NotExecuted: "and is told: not executed",
	op.Rejected:    "and is told: rejected",
	op.Closed:      "and is told: closed",
	op.InFlight:    "and is told: in flight",
	op.LeaseLost:   "and is told: lease lost",
	op.NeedsReview: "and is told: needs review",
	op.Expired:     "and is told: expired",
	op.Held:        "and is told: held",
}
