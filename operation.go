package payonce

import (
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// Operation is a stored operation, as it stood when it was read.
type Operation struct {
	// RecordID names it to the methods of [Operations].
	RecordID string
	Key      string
	Kind     Kind
	Group    Group
	// Request is what is sent. Its Body is nil once pruned.
	Request Request

	// State is empty for a listed record that cannot be read; Err then says why.
	State State
	// Reason says why a person must look: it is parked, open but never sent by
	// Recover, or not executed only on the word of a restored store.
	Reason Reason
	// Held is true from Hold until Release or Resolve, even if a request that was
	// already on its way has settled it. GroupHeld is true while its group's hold
	// covers it.
	Held, GroupHeld bool
	// Unreported is true if it is no longer open, and Recover has yet to say so.
	Unreported bool

	// ResourceID is the provider's ID for what a success made, if it has one.
	ResourceID string
	// Response is set for a success, and otherwise Err is, with the class that
	// the record proves and the provider's last answer.
	Response *Response
	Err      error
	// LastError is the provider's last answer, unless that was a success. Resolve keeps it.
	LastError *APIError

	// FirstSend is the earliest that it can have been sent, and Updated is when a
	// call or a decision last changed it.
	FirstSend, Updated time.Time
	// SendBy is the time given to [WithSendBy], if any.
	SendBy time.Time
	// AfterRestore is the time of the restore that a check was begun after: see [WithClearance].
	AfterRestore time.Time

	// SenderLive is true while a call may still be sending it. Resolve waits for that.
	SenderLive bool
	// QuietAt is when every request so far will have landed, if any can. Ask the
	// provider after it: [NotRun] is refused for an earlier time.
	QuietAt time.Time
	// OldSenderUntil, unless zero, is how long a 0.1.0 process may go on sending it.
	// Such a process does not see a hold.
	OldSenderUntil time.Time

	History History
}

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

// Kind says what an operation does.
type Kind string

// The kinds of operation: one for each typed method, and KindOther for a route that
// only Do reaches.
const (
	KindDeposit        Kind = "deposit"
	KindWithdrawal     Kind = "withdrawal"
	KindCharge         Kind = "charge"
	KindDeliveryReplay Kind = "delivery_replay"
	KindCheck          Kind = "check"
	KindCheckBatch     Kind = "check_batch"
	KindWebhookCreate  Kind = "webhook_create"
	KindWebhookRotate  Kind = "webhook_rotate"
	KindWebhookDelete  Kind = "webhook_delete"
	KindLinkCode       Kind = "link_code"
	KindLinkDelete     Kind = "link_delete"
	KindOther          Kind = "other"
)

// Kinds lists every kind.
func Kinds() (kinds []Kind) {
	for _, e := range op.Endpoints {
		kinds = append(kinds, Kind(e.Kind))
	}
	return append(kinds, KindOther)
}

// Reason says why an operation needs a person.
type Reason string

// The reasons. [Reason.Explain] describes each.
const (
	ReasonConflict      Reason = "conflict"
	ReasonErrorReplayed Reason = "stuck"
	ReasonExpired       Reason = "expired"
	ReasonClock         Reason = "clock"
	ReasonSendBy        Reason = "send_by"
	ReasonUnproven      Reason = "unproven"
	ReasonGeneratedKey  Reason = "generated_key"
	ReasonSecret        Reason = "secret"
	ReasonUnlistedRoute Reason = "unlisted_route"
	ReasonLapsed        Reason = "lapsed"
	ReasonRestored      Reason = "restored"
)

// Explain gives the reason as a clause in plain words.
func (r Reason) Explain() string { return op.Reason(r).Explain() }

// History is what has been tried and decided under a key, oldest first.
type History struct {
	// Attempts has the first three and the latest five requests of the calls that
	// have ended. Omitted counts those between.
	Attempts []Attempt
	Omitted  int
	// Decisions has every one. Neither pruning nor reuse of the key drops any.
	Decisions []Decision
}

// Attempt is one request.
type Attempt struct {
	Time time.Time
	// StatusCode is 0 if no answer came.
	StatusCode int
	RequestID  string
	ErrorCode  string
}

// Details is what a request says about money. Fields that it lacks are empty.
type Details struct {
	Asset   string
	Chain   string
	Amount  Amount
	Address string
}

// Details reads the request's body. It gives nothing once that is pruned.
func (r Request) Details() (d Details) {
	body.Unmarshal(r.Body, &d)
	return d
}

func storedRequest(r op.Record) Request {
	return Request{Provider: Provider(r.Provider.Name), Method: r.Method, Path: r.Path, Body: r.Body, HonoursKeys: r.Vouched}
}

// storedOutcome is what a record proves, as a call would return it.
func storedOutcome(r op.Record, out op.Outcome) (*Response, error) {
	if out.Claim == op.Succeeded {
		response := storedResponse(r)
		return &response, nil
	}
	class, why := classOf(out, Provider(r.Provider.Name), r.Key)
	return nil, newError(r.Request(), r.Key, r.ID, class, why, storedAPIError(r).orNil())
}

func newOperation(r op.Record, m op.Marks) Operation {
	now := time.Now()
	o := Operation{
		RecordID:       r.ID,
		Key:            r.Key,
		Kind:           Kind(r.Endpoint().Kind),
		Group:          Group(r.Group),
		Request:        storedRequest(r),
		State:          State(r.State),
		Reason:         Reason(r.ParkedFor(now)),
		Held:           r.Held,
		GroupHeld:      m.GroupHeld,
		Unreported:     r.Unreported && r.State != op.StateOpen,
		ResourceID:     r.ResourceID,
		LastError:      storedAPIError(r),
		FirstSend:      r.FirstSend,
		Updated:        r.Updated,
		SendBy:         r.SendBy,
		AfterRestore:   r.AfterRestore,
		SenderLive:     r.SenderLive(now),
		QuietAt:        r.QuietAt(),
		OldSenderUntil: r.OldWorkEnds(),
		History:        History{Omitted: r.Attempts.Omitted, Decisions: newDecisions(r.Decisions)},
	}
	switch {
	case r.Doubted(m):
		o.Reason = ReasonRestored
	case o.Reason == "" && r.Clearance.Lapsed(m):
		o.Reason = ReasonLapsed
	case o.Reason == "":
		o.Reason = Reason(r.Withheld(op.ByRecover))
	}
	o.Response, o.Err = storedOutcome(r, r.Outcome(m, now))
	for _, a := range r.Attempts.Kept {
		o.History.Attempts = append(o.History.Attempts, Attempt{Time: a.Time, StatusCode: a.Status, RequestID: a.RequestID, ErrorCode: a.Code})
	}
	return o
}
