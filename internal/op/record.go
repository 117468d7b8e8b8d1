package op

import (
	"time"

	"github.com/payonce/payonce/internal/body"
)

// State is where a stored operation stands.
type State string

// The states. The root package describes each.
const (
	StateOpen        State = "open"
	StateParked      State = "parked"
	StateSucceeded   State = "succeeded"
	StateRejected    State = "rejected"
	StateNotExecuted State = "not_executed"
	StateClosed      State = "closed"

	// stateMark is a record that is no operation: see NewMark.
	stateMark State = "mark"
)

// States lists the states of an operation.
var States = []State{StateOpen, StateParked, StateSucceeded, StateRejected, StateNotExecuted, StateClosed}

// Record is an operation as the SDK sees it. Its times are wall-clock, in UTC. The
// tagged fields are a stored format. Records share their slices and their Failure,
// so a change replaces those and never writes into them.
type Record struct {
	ID       string    `json:"-"`
	Version  int64     `json:"-"` // 0 until it is stored
	Provider *Provider `json:"-"`
	Body     []byte    `json:"-"`
	Answer   []byte    `json:"-"`

	Key      string `json:"key"`
	Method   string `json:"method"`
	Path     string `json:"path"`
	BodySize int    `json:"body_size"`
	Group    Group  `json:"group,omitzero"`

	Credential string `json:"credential,omitempty"` // the API key's fingerprint, until it is settled
	Live       bool   `json:"live,omitempty"`
	// LiveOrder: it is a check that was made for a payout of real money.
	LiveOrder bool `json:"live_order,omitempty"`
	// Adopted: a person began it, with no API key to say whether it is live.
	Adopted   bool `json:"adopted,omitempty"`
	Generated bool `json:"generated,omitempty"`
	// Vouched: the merchant said that its unlisted route honours keys.
	Vouched bool `json:"vouched,omitempty"`

	State   State     `json:"state"`
	Reason  Reason    `json:"reason,omitempty"`
	Held    bool      `json:"held,omitempty"`
	Updated time.Time `json:"updated"`
	// Unreported: Recover has yet to tell a handler how the record stands.
	Unreported bool `json:"unreported,omitempty"`
	// Visited is when Recover last gave it a turn.
	Visited time.Time `json:"visited,omitzero"`

	FirstSend time.Time `json:"first_send"`
	// FirstEverSend is the earliest FirstSend of a key that was freed and reused.
	FirstEverSend time.Time `json:"first_ever_send,omitzero"`
	SendBy        time.Time `json:"send_by,omitzero"`
	// Clearance is that of the last call to bring one, until the record is settled.
	Clearance Clearance `json:"clearance,omitzero"`
	// AfterRestore is the time of a restore that an order's check is known to follow.
	AfterRestore time.Time `json:"after_restore,omitzero"`

	Senders []Sender `json:"senders,omitempty"`
	// CrowdUntil is the last deadline of the senders that Senders had no room for.
	CrowdUntil time.Time `json:"crowd_until,omitzero"`
	// Shared: more than one sender has registered since the record was opened.
	Shared bool `json:"shared,omitempty"`
	// UnansweredUntil: a request of a sender that has signed off may still arrive.
	UnansweredUntil time.Time `json:"unanswered_until,omitzero"`

	Status     int      `json:"status,omitempty"`
	RequestID  string   `json:"request_id,omitempty"`
	ResourceID string   `json:"resource_id,omitempty"`
	Failure    *Failure `json:"error,omitempty"`

	Attempts  AttemptLog `json:"attempts,omitzero"`
	Decisions []Decision `json:"decisions,omitempty"`

	// What pruning keeps of the bodies.
	BodyHash    string `json:"body_hash,omitempty"`
	CheckStatus string `json:"check_status,omitempty"`
	BatchSize   int    `json:"batch_size,omitempty"`
}

// Group ties the operations of one order together.
type Group struct {
	Name  string `json:"name"`
	Terms string `json:"terms,omitempty"`
}

// Marks is what other records say about this one.
type Marks struct {
	GroupHeld bool
	Restored  bool
	// RestoredAt is the time of the latest restore, even if it has been ended.
	RestoredAt time.Time
	// CheckBegun is a clearance's NextCheck, if that has a record.
	CheckBegun string
}

// Request returns what the record sends.
func (r Record) Request() Request { return Request{Method: r.Method, Path: r.Path, Body: r.Body} }

// Endpoint returns where the record is sent.
func (r Record) Endpoint() *Endpoint { return r.Provider.Endpoint(r.Request()) }

// Expiry is the end of the key's lifetime.
func (r Record) Expiry() time.Time { return r.FirstSend.Add(KeyLifetime) }

// Pruned reports whether the bodies are gone.
func (r Record) Pruned() bool { return r.BodyHash != "" }

// VisibleTo reports whether a client with a live, or a test, API key may use the record.
func (r Record) VisibleTo(live bool) bool { return r.Live == live || r.Adopted }

// IDOnly reports whether a success is known without its answer.
func (r Record) IDOnly() bool { return r.Pruned() || r.Reason == reasonResolved }

// Undecided reports whether the operation may or may not have run.
func (r Record) Undecided() bool { return r.State == StateOpen || r.State == StateParked }

// Sendable reports whether some call could still send under the key, holds aside.
func (r Record) Sendable() bool { return r.State == StateOpen || r.free() }

func (r Record) free() bool { return r.Version == 0 || r.State == StateNotExecuted }

func (r Record) stopped(m Marks) bool { return r.Held || m.GroupHeld && r.Sendable() }

// holds reports whether req is the record's request, however it is spelled.
func (r Record) holds(req Request) bool {
	switch {
	case r.Method != req.Method || r.Path != req.Path:
		return false
	case r.Pruned():
		return body.Matches(r.BodyHash, req.Body)
	}
	return body.Same(r.Body, req.Body)
}

// Outcome is what the record proves, with no request.
func (r Record) Outcome(m Marks, now time.Time) Outcome {
	out := Outcome{Claim: Unknown}
	switch why := r.ParkedFor(now); {
	case r.State == StateSucceeded:
		out.Claim = Succeeded
	case r.stopped(m):
		out.Claim = Held
	case r.Doubted(m):
		out.Why = ReasonRestored
	case r.State == StateRejected, r.State == StateNotExecuted && r.Reason == reasonRefused:
		out.Claim = Rejected
	case r.State == StateNotExecuted:
		out.Claim = NotExecuted
	case r.State == StateClosed:
		out.Claim = Closed
	case r.State == StateParked, why != "":
		out = review(why)
	}
	out.Stored = true
	return out
}

// Doubted reports whether a freed key may have been used again, in commits that the
// store has lost.
func (r Record) Doubted(m Marks) bool {
	return r.State == StateNotExecuted && m.Restored
}

// ParkedFor says why the record is parked or, if it is open, why it is due to be.
func (r Record) ParkedFor(now time.Time) Reason {
	switch {
	case r.State == StateParked:
		return r.Reason
	case r.State != StateOpen:
		return ""
	case r.FirstSend.Sub(now) > clockMargin:
		return ReasonClock
	case !now.Before(r.Expiry()):
		return ReasonExpired
	case r.pastSendBy(now) && !r.atWork(now):
		return ReasonSendBy
	}
	return ""
}

func (r Record) pastSendBy(now time.Time) bool { return !r.SendBy.IsZero() && !now.Before(r.SendBy) }

// Notice parks an open record whose first send lies in the future.
func (r Record) Notice(now time.Time) Record {
	if r.State != StateOpen || r.ParkedFor(now) != ReasonClock {
		return r
	}
	return r.aged(now).written(now)
}

// aged parks an open record that time has put beyond sending.
func (r Record) aged(now time.Time) Record {
	if why := r.ParkedFor(now); why != "" && r.State == StateOpen {
		return r.parked(why)
	}
	return r
}

// parked keeps the senders, since one of them may yet bring a success.
func (r Record) parked(why Reason) Record {
	r.State, r.Reason, r.Unreported = StateParked, why, true
	return r
}

// settled moves the record out of the open or parked state.
func (r Record) settled(state State, why Reason, unreported bool) Record {
	r.State, r.Reason, r.Unreported = state, why, unreported
	r.Senders, r.CrowdUntil, r.UnansweredUntil = nil, time.Time{}, time.Time{}
	r.Credential, r.Visited, r.Clearance = "", time.Time{}, Clearance{}
	return r
}

// written is the record as its next version.
func (r Record) written(now time.Time) Record {
	r.Version, r.Updated = r.Version+1, now.UTC()
	return r
}
