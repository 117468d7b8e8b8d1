package payonce

import (
	"bytes"
	"errors"
	"slices"
	"time"
)

// State is where a stored operation stands.
type State string

// The states of a stored operation.
const (
	// StateOpen may have run, or may yet. A repeat or Recover finishes it.
	StateOpen State = "open"
	// StateParked may have run, is never sent again, and waits for Resolve.
	StateParked State = "parked"
	// StateSucceeded ran. It is final.
	StateSucceeded State = "succeeded"
	// StateRejected was refused by Aeses. It is final.
	StateRejected State = "rejected"
	// StateNotExecuted provably did not run, and its key is free for a new call.
	StateNotExecuted State = "not_executed"
	// StateClosed was resolved as not run. It is final.
	StateClosed State = "closed"
)

var (
	settledStates = []State{StateSucceeded, StateRejected, StateNotExecuted, StateClosed}
	allStates     = append([]State{StateOpen, StateParked}, settledStates...)
)

// reason says how a record came to its state, where there is more than one way.
type reason string

const (
	reasonConflict reason = "conflict" // parked
	reasonStuck    reason = "stuck"    // parked
	reasonExpired  reason = "expired"  // parked
	reasonRefused  reason = "refused"  // not executed
	reasonResolved reason = "resolved" // succeeded or closed
)

// liveGrace is how long a sender counts as live past its deadline, and a request
// as on its way past its sender's signing off. It covers clocks that differ.
const liveGrace = 10 * time.Minute

// record is an operation as the SDK sees it. Its times are wall-clock, in UTC.
// The tagged fields are a stored format: see encode.
type record struct {
	id      string
	version int64 // 0 until it is stored
	body    []byte
	answer  []byte

	Key      string `json:"key"`
	Method   string `json:"method"`
	Path     string `json:"path"`
	BodySize int    `json:"body_size"`
	BodyHash string `json:"body_hash,omitempty"` // set once the body is pruned

	Credential string `json:"credential,omitempty"` // until it is settled
	Live       bool   `json:"live,omitempty"`
	Generated  bool   `json:"generated,omitempty"`

	State   State     `json:"state"`
	Reason  reason    `json:"reason,omitempty"`
	Updated time.Time `json:"updated"`
	// Unreported: Recover has yet to tell a handler how the record stands.
	Unreported bool `json:"unreported,omitempty"`

	FirstSend time.Time `json:"first_send"`
	// FirstEverSend is the earliest FirstSend of a key that was freed and reused.
	FirstEverSend time.Time `json:"first_ever_send,omitzero"`
	Senders       []sender  `json:"senders,omitempty"`
	// Shared: more than one sender has registered since the record was opened.
	Shared bool `json:"shared,omitempty"`
	// UnansweredUntil: a request of a sender that has signed off may still arrive.
	UnansweredUntil time.Time `json:"unanswered_until,omitzero"`

	Status     int          `json:"status,omitempty"`
	RequestID  string       `json:"request_id,omitempty"`
	ResourceID string       `json:"resource_id,omitempty"`
	Error      *storedError `json:"error,omitempty"`
}

// sender is a call that may be sending the record.
type sender struct {
	ID       uint64    `json:"id,string"`
	Deadline time.Time `json:"deadline"`
}

func (s sender) live(now time.Time) bool { return now.Before(s.Deadline.Add(liveGrace)) }

// storedError is an APIError in the stored format.
type storedError struct {
	StatusCode int    `json:"status"`
	Type       string `json:"type,omitempty"`
	Code       string `json:"code,omitempty"`
	Message    string `json:"message,omitempty"`
	Parameter  string `json:"parameter,omitempty"`
	RequestID  string `json:"request_id,omitempty"`
	Replayed   bool   `json:"replayed,omitempty"`
}

func (r *record) request(provider Provider) Request {
	return Request{Provider: provider, Method: r.Method, Path: r.Path, Body: r.body}
}

// holds reports whether req is the record's request, however it is spelled.
func (r *record) holds(req Request) bool {
	switch {
	case r.Method != req.Method || r.Path != req.Path:
		return false
	case r.pruned():
		return r.BodyHash == bodyHash(req.Body)
	}
	return bytes.Equal(r.body, req.Body) || bodyHash(r.body) == bodyHash(req.Body)
}

func (r *record) expiry() time.Time { return r.FirstSend.Add(keyLifetime) }

func (r *record) hasLiveSender(now time.Time) bool {
	return slices.ContainsFunc(r.Senders, func(s sender) bool { return s.live(now) })
}

// busy reports whether a sender may still be working on the record.
func (r *record) busy(now time.Time) bool {
	return r.State == StateOpen && now.Before(r.busyUntil())
}

// busyUntil is the last of its senders' deadlines.
func (r *record) busyUntil() (until time.Time) {
	for _, s := range r.Senders {
		if s.Deadline.After(until) {
			until = s.Deadline
		}
	}
	return until
}

// removeSender reports whether the sender was registered.
func (r *record) removeSender(id uint64) bool {
	before := len(r.Senders)
	r.Senders = slices.DeleteFunc(r.Senders, func(s sender) bool { return s.ID == id })
	return len(r.Senders) < before
}

// others describes the record's senders to one that has removed itself.
func (r *record) others(now time.Time) others {
	return others{
		none:      !r.Shared,
		pending:   r.mayRunAfter(now),
		forgetful: !r.FirstEverSend.IsZero() && now.Sub(r.FirstEverSend) > keyLifetime,
	}
}

// settle moves the record out of the open or parked state.
func (r *record) settle(state State, why reason, unreported bool) {
	r.State, r.Reason, r.Unreported = state, why, unreported
	r.Senders, r.UnansweredUntil, r.Credential = nil, time.Time{}, ""
}

// park keeps the senders, since one of them may yet bring a success.
func (r *record) park(why reason) {
	r.State, r.Reason, r.Unreported = StateParked, why, true
}

// mayRunAfter reports whether a request can have taken effect after t, or yet can.
func (r *record) mayRunAfter(t time.Time) bool {
	return r.hasLiveSender(t) || t.Before(r.UnansweredUntil)
}

// noteUnanswered records that a request may land until t.
func (r *record) noteUnanswered(t time.Time) {
	if t.After(r.UnansweredUntil) {
		r.UnansweredUntil = t.UTC()
	}
}

// dropDeadSenders keeps the list short, and remembers what they may have sent.
func (r *record) dropDeadSenders(now time.Time) {
	r.Senders = slices.DeleteFunc(r.Senders, func(s sender) bool {
		if !s.live(now) {
			r.noteUnanswered(s.Deadline.Add(liveGrace))
		}
		return !s.live(now)
	})
}

// detach gives the record its own copy of what it shares with a request or a
// response.
func (r *record) detach() {
	if r != nil {
		r.body, r.answer = bytes.Clone(r.body), bytes.Clone(r.answer)
	}
}

func (r *record) pruned() bool { return r.BodyHash != "" }

// prune drops all that is not needed to answer a repeat.
func (r *record) prune() {
	if !r.pruned() {
		r.BodyHash = bodyHash(r.body)
	}
	r.body, r.answer = nil, nil
	if r.Error != nil {
		r.Error.Message = ""
	}
}

// outcome is what the record proves, with no request.
func (r *record) outcome(now time.Time) outcome {
	out := outcome{stored: r}
	switch {
	case r.State == StateSucceeded:
	case r.State == StateRejected, r.Reason == reasonRefused:
		out.kind = ErrRejected
	case r.State == StateNotExecuted:
		out.kind = ErrNotExecuted
	case r.State == StateClosed:
		out.kind = ErrKeyClosed
	case r.Reason == reasonExpired, r.State == StateOpen && !now.Before(r.expiry()):
		out.kind, out.cause = ErrKeyExpired, errors.New("it was first sent over 23 hours ago")
	case r.State == StateParked:
		out.kind, out.cause = ErrNeedsReview, errors.New("the record is parked until Operations.Resolve")
	default:
		out.kind = ErrOutcomeUnknown
	}
	return out
}

// response is the stored success.
func (r *record) response() *Response {
	return &Response{
		Key:        r.Key,
		RecordID:   r.id,
		Replayed:   true,
		IDOnly:     r.pruned() || r.Reason == reasonResolved,
		RequestID:  r.RequestID,
		StatusCode: r.Status,
		Raw:        r.answer,
		resourceID: r.ResourceID,
	}
}

// apiError is the stored error. The provider's last word is a replay to whoever
// reads it here.
func (r *record) apiError() *APIError {
	e := APIError(*r.Error)
	e.Replayed = e.Replayed || r.State == StateRejected
	return &e
}
