package payoncetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fault is one way for a request to go wrong. The zero Fault is [None].
//
// Faults inside a provider (StoredErrorBefore, StoredErrorAfter and SlowWork)
// strike the work, so a request that is replayed or turned away is unharmed.
type Fault struct {
	kind   faultKind
	wait   time.Duration
	status int
}

type faultKind string

const (
	kindSlow        faultKind = "Slow"
	kindSlowWork    faultKind = "SlowWork"
	kindDelayed     faultKind = "Delayed"
	kindRateLimited faultKind = "RateLimited"
	kindReplaced    faultKind = "Replaced"
)

func (k faultKind) waits() bool {
	return k == kindSlow || k == kindSlowWork || k == kindDelayed || k == kindRateLimited
}

var (
	// None lets a request pass.
	None = Fault{}

	// Refused never connects: httptrace sees GetConn without GotConn. On a
	// socket, where the connection already exists, it acts as RequestLost.
	Refused = Fault{kind: "Refused"}

	// RequestLost breaks the connection before the request arrives.
	RequestLost = Fault{kind: "RequestLost"}

	// AnswerLost breaks the connection after the provider has done the work.
	AnswerLost = Fault{kind: "AnswerLost"}

	// CutOff breaks the connection halfway through the answer's body. An answer
	// with no body is lost whole.
	CutOff = Fault{kind: "CutOff"}

	// ErrorBefore is a gateway's 503 page. The provider does and stores nothing.
	ErrorBefore = Fault{kind: "ErrorBefore"}

	// ErrorAfter is a gateway's 502 page, after the provider has done the work
	// and recorded its own answer.
	ErrorAfter = Fault{kind: "ErrorAfter"}

	// StoredErrorBefore is the provider's own 500, with no effect. Aeses stores
	// and replays it. Leeri records nothing, so a retry runs.
	StoredErrorBefore = Fault{kind: "StoredErrorBefore"}

	// StoredErrorAfter is the provider's own 500, late in the work. Aeses has
	// had the effect, yet stores and replays the 500. Leeri commits and records
	// nothing, except for the first half of a batch's items, rounded up.
	StoredErrorAfter = Fault{kind: "StoredErrorAfter"}

	// DeadRequest dies inside the provider with no effect, and the connection
	// breaks. At Leeri it holds its key for 30 seconds.
	DeadRequest = Fault{kind: "DeadRequest"}
)

// Slow does the work at once and holds back the answer for d.
func Slow(d time.Duration) Fault { return Fault{kind: kindSlow, wait: d} }

// SlowWork makes the work itself take d. The request holds its key meanwhile,
// and finishes even if the client hangs up. At Leeri a retry can take the key
// over after 30 seconds; the slow request then has no effect and is answered
// IDEMPOTENCY_LEASE_LOST.
func SlowWork(d time.Duration) Fault { return Fault{kind: kindSlowWork, wait: d} }

// Delayed breaks the connection now, and the request still arrives d later.
func Delayed(d time.Duration) Fault { return Fault{kind: kindDelayed, wait: d} }

// RateLimited answers 429 without looking at the idempotency key. Its
// Retry-After header is retryAfter, rounded up to whole seconds.
func RateLimited(retryAfter time.Duration) Fault {
	return Fault{kind: kindRateLimited, wait: retryAfter}
}

// Replaced is a gateway that forwards the request, then answers with status and
// a page of its own, as when it cancels with 499 or blocks a response with 403.
// The provider has done the work and recorded its answer. The page is HTML or,
// for a 400, JSON that is not in either provider's envelope.
//
// Replaced panics unless status is from 400 to 499.
func Replaced(status int) Fault {
	if !is4xx(status) {
		panic(fmt.Sprintf("payoncetest: Replaced needs a status from 400 to 499, not %d", status))
	}
	return Fault{kind: kindReplaced, status: status}
}

func is4xx(status int) bool { return status/100 == 4 }

// String returns the fault's name, such as "AnswerLost" or "Slow(2s)".
func (f Fault) String() string {
	switch {
	case f == None:
		return "None"
	case f.kind == kindReplaced:
		return fmt.Sprintf("%s(%d)", f.kind, f.status)
	case !f.kind.waits():
		return string(f.kind)
	}
	return string(f.kind) + "(" + f.wait.String() + ")"
}

// UnmarshalText reads a fault as [Fault.String] writes it.
func (f *Fault) UnmarshalText(text []byte) error {
	name, argument, _ := strings.Cut(strings.TrimSuffix(string(text), ")"), "(")
	if wait, err := time.ParseDuration(argument); err == nil && wait >= 0 && faultKind(name).waits() {
		*f = Fault{kind: faultKind(name), wait: wait}
		return nil
	}
	if status, _ := strconv.Atoi(argument); is4xx(status) && faultKind(name) == kindReplaced {
		*f = Replaced(status)
		return nil
	}
	for _, known := range append([]Fault{None}, everyFault...) {
		if known.String() == string(text) {
			*f = known
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a fault, such as AnswerLost, Slow(2s) or Replaced(499)", text)
}

// everyFault has each wait on both sides of Leeri's lease.
var everyFault = []Fault{
	Refused, RequestLost, AnswerLost, CutOff, ErrorBefore, ErrorAfter,
	StoredErrorBefore, StoredErrorAfter, DeadRequest, RateLimited(time.Second),
	Slow(2 * time.Second), Slow(40 * time.Second),
	SlowWork(2 * time.Second), SlowWork(40 * time.Second),
	Delayed(2 * time.Second), Delayed(40 * time.Second),
	Replaced(499), Replaced(403), Replaced(400),
}

type faultPlan struct {
	broken map[string]Fault
	byPath map[string][]Fault
	script []Fault

	random *rand.Rand
	rate   float64
	pool   []Fault
}

// Script queues faults for the coming requests, one a request, after any that
// are already queued.
func (s *Simulator) Script(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.script = append(s.faults.script, faults...)
}

// ScriptPath is like [Simulator.Script] for the requests to one path, such as
// "/v1/withdrawals". While it has faults left, they skip the general script.
func (s *Simulator) ScriptPath(path string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.byPath[path] = append(s.faults.byPath[path], faults...)
}

// Break gives f to every request to path, ahead of any script, until it is
// called with [None]. Those requests use up no scripted fault.
func (s *Simulator) Break(path string, f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.broken[path] = f
}

// RandomFaults gives each unscripted request one of faults with probability
// rate. A seed always yields the same sequence, and rate 0 switches it off.
//
// With no faults listed it draws from every kind. Some of those wait 40
// seconds, so list your own unless the test runs under testing/synctest.
func (s *Simulator) RandomFaults(seed uint64, rate float64, faults ...Fault) {
	if len(faults) == 0 {
		faults = everyFault
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.random = rand.New(rand.NewPCG(seed, 0))
	s.faults.rate = rate
	s.faults.pool = slices.Clone(faults)
}

func (s *Simulator) nextFault(path string) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.faults
	if f := p.broken[path]; f != None {
		return f
	}
	if script := p.byPath[path]; len(script) > 0 {
		p.byPath[path] = script[1:]
		return script[0]
	}
	if script := p.script; len(script) > 0 {
		p.script = script[1:]
		return script[0]
	}
	if p.rate > 0 && p.random.Float64() < p.rate {
		return p.pool[p.random.IntN(len(p.pool))]
	}
	return None
}
