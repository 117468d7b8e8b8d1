package op_test

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/payonce/payonce/internal/op"
)

// minute is a time, counted from the first instant. Every machine's clock shows it.
type minute int16

const (
	never   minute = math.MaxInt16
	passed  minute = -1
	callFor minute = 2
	// lateBy bounds how long after its attempt's end a request can land. It is what
	// op.Grace assumes, restated so that a shorter Grace is caught.
	lateBy minute = 10
)

func (t minute) time() time.Time {
	if t == never {
		return time.Time{}
	}
	return epoch.Add(time.Duration(t) * time.Minute)
}

func minuteOf(t time.Time) minute { return minute(t.Sub(epoch) / time.Minute) }

func (t minute) String() string { return fmt.Sprintf("%2d:%02d", t/hour, t%hour) }

const maxCalls = 3

// world is one state of everything that concerns the key.
type world struct {
	stored  recordID
	backup  recordID
	inDoubt write // failed, but may yet commit

	now, restoredAt minute

	calls [maxCalls]call
	// strays holds, by request and API key, the last instant at which one that got no
	// true answer can land.
	strays [2][2]minute
	remote remote
	truth

	callsLeft, doubtsLeft uint8
}

// truth is what has been promised. It is kept apart from the record, to judge it by.
type truth struct {
	sendBy    minute
	held      bool
	groupHeld bool
	// denied: "not executed" was told or stored, and no call has reused the key since.
	denied bool
	broken violation
}

type violation uint8

const (
	twoEffects violation = iota + 1
	falseDenial
	falseSuccess
	lostSuccess
	sentWhileHeld
	sentTooLate
	droppedDecision
	mutatedReceiver
	unreadable
	unwritten
)

func (v violation) String() string {
	return [...]string{
		twoEffects:      "the key took effect twice",
		falseDenial:     `a "not executed" is false`,
		falseSuccess:    "a success is false",
		lostSuccess:     "a success is lost",
		sentWhileHeld:   "a request starts after a hold",
		sentTooLate:     "a request starts past the send-by time",
		droppedDecision: "a decision is dropped",
		mutatedReceiver: "a change wrote into its receiver",
		unreadable:      "a record does not decode",
		unwritten:       "a change did not raise the version",
	}[v]
}

func (w *world) marks() op.Marks {
	return op.Marks{GroupHeld: w.groupHeld, Restored: w.restoredAt != never}
}

// require notes the first promise that is broken.
func (w *world) require(kept bool, v violation) {
	if !kept && w.broken == 0 {
		w.broken = v
	}
}

// believe judges a claim, told or stored, about a request.
func (w *world) believe(claim op.Claim, body bodyID) {
	switch claim {
	case op.NotExecuted, op.Rejected, op.Closed:
		w.denied = true
		w.require(!w.remote.ran, falseDenial)
	case op.Succeeded:
		w.require(w.remote.ran && w.remote.ranBody == body, falseSuccess)
	}
}

func (w *world) takeEffect(body bodyID) {
	w.require(!w.remote.ran, twoEffects)
	w.require(!w.denied, falseDenial)
	w.remote.ran, w.remote.ranBody, w.remote.ranAt = true, body, w.now
}

func (m *model) start() world {
	return world{
		restoredAt: never,
		strays:     [2][2]minute{{passed, passed}, {passed, passed}},
		truth:      truth{sendBy: never},
		callsLeft:  uint8(m.calls), doubtsLeft: uint8(m.doubts),
	}
}

// steps offers every step that can be taken in a state.
func (m *model) steps(w *world) {
	m.newCalls(w)
	for i := range w.calls {
		m.callSteps(w, i)
	}
	m.strayLandings(w)
	m.lateCommit(w)
	m.restoreSteps(*w)
	m.peopleSteps(w)
	m.timePasses(*w)
}

func (m *model) timePasses(w world) {
	i := slices.Index(m.instants, w.now) + 1
	if i == len(m.instants) {
		return
	}
	w.now = m.instants[i]
	for i := range w.calls {
		if c := &w.calls[i]; c.phase > admitting && c.deadline != passed && c.deadline <= w.now {
			if c.phase == sending {
				m.stray(&w, c, c.deadline)
				m.hear(c, noAnswer)
			}
			c.deadline, c.apiKey = passed, 0
		}
	}
	for body := range w.strays {
		for key, last := range w.strays[body] {
			if last < w.now {
				w.strays[body][key] = passed
			}
		}
	}
	w.remote.forget(w.now)
	m.offer(&w, step{"time", "passes, and ends any attempt that is past its deadline", ""})
}

// lastBefore is the last instant before t. Times that fall between the same two
// instants are one to the model.
func (m *model) lastBefore(t minute) minute {
	i, _ := slices.BinarySearch(m.instants, t)
	return m.instants[i-1]
}
