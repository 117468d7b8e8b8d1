package op

import (
	"slices"
	"time"
)

// Origin says on whose behalf a call runs.
type Origin int

// The origins. Only a merchant's call brings a request of its own.
const (
	ByMerchant Origin = iota
	ByResume
	ByRecover
)

// Call is a frozen call, as the rules see it.
type Call struct {
	Origin    Origin
	Key       string
	Generated bool // the SDK made the key, so no other call has sent it
	Request   Request
	Vouched   bool
	Group     Group
	Clearance Clearance
	Asked     Note // who asked for the call, if a person did

	Sender   uint64    // tells this call from every other
	Deadline time.Time // no request outlasts it
	SendBy   time.Time // none starts from then on

	Credentials []string // fingerprints of the API keys at hand, the current one first
	Live        bool
	LiveOrder   bool
}

// Ticket is a call's registration as a sender.
type Ticket struct {
	// ForOthers: the call is not the merchant's own, so Recover must report its outcome.
	ForOthers bool
	Request   Request // the stored bytes
	Sender    uint64
	InCrowd   bool
	// FirstSend tells this use of the key from a later one.
	FirstSend    time.Time
	Clearance    Clearance
	AfterRestore time.Time
}

// Admission is a ticket, or else the outcome to give without sending.
type Admission struct {
	Admitted bool
	Ticket   Ticket
	Outcome  Outcome
}

// Admit decides whether the call may send. If so, the record that it returns must
// be stored before anything is sent.
func (r Record) Admit(c Call, m Marks, now time.Time) (Record, Admission) {
	if r.lists(c.Sender) {
		return r, r.admission(c, false) // a write in doubt had committed
	}
	conflict := c.Origin == ByMerchant && r.conflictsWith(c)

	next := r
	if r.State == StateOpen && !conflict {
		next.SendBy = Earlier(r.SendBy, c.SendBy.UTC())
	}
	next = next.aged(now)
	changed := next.State != r.State || !next.SendBy.Equal(r.SendBy)

	refusal, refused := next.refusal(c, m, now)
	if conflict {
		refusal, refused = Outcome{Claim: Conflict, Why: ReasonOtherRequest}, true
	}
	var admission Admission
	if refused {
		admission.Outcome = refusal
	} else {
		var joined bool
		next, admission, joined = next.join(c, now)
		changed = changed || joined
	}
	if !changed {
		return r, admission
	}
	return next.written(now), admission
}

// conflictsWith reports whether the key belongs to something other than the call.
// A freed key takes any request, but stays in its group.
func (r Record) conflictsWith(c Call) bool {
	return r.Version > 0 && r.Group != c.Group || !r.free() && !r.holds(c.Request)
}

// refusal gives the outcome of a call that may not send the record.
func (r Record) refusal(c Call, m Marks, now time.Time) (_ Outcome, refused bool) {
	why := Reason("")
	switch {
	case r.stopped(m):
		return r.Outcome(m, now), true
	case r.Sendable() && r.lacksClearance(c, m):
		why = ReasonLapsed
	case r.free() && c.Origin == ByMerchant:
		return Outcome{}, false
	case r.State != StateOpen:
		return r.Outcome(m, now), true
	case r.pastSendBy(now), c.Origin == ByRecover && r.atWork(now):
		return Outcome{Claim: Unknown, Why: ReasonSenderAtWork, Stored: true}, true
	case r.Withheld(c.Origin) != "":
		why = r.Withheld(c.Origin)
	case r.Provider.KeyPerCredential && !slices.Contains(c.Credentials, r.Credential):
		why = ReasonOtherCredential
	default:
		return Outcome{}, false
	}
	return Outcome{Claim: NeedsReview, Why: why, Stored: true}, true
}

// Withheld says why an open record is never sent on someone's behalf, if so.
func (r Record) Withheld(by Origin) Reason {
	switch {
	case by == ByMerchant || r.State != StateOpen:
		return ""
	case r.Generated:
		return ReasonGeneratedKey
	case !r.Vouched && !r.Endpoint().HonoursKeys():
		return ReasonUnlistedRoute
	case by == ByRecover && r.Endpoint().Secret:
		return ReasonSecret
	}
	return ""
}

// join enters the call as a sender, and reports whether that changed the record.
func (r Record) join(c Call, now time.Time) (_ Record, _ Admission, changed bool) {
	if r.free() {
		r = r.begun(c, now)
	} else {
		r.Shared, r.Vouched = true, r.Vouched || c.Vouched
	}
	if clearance := r.clearanceFor(c); clearance != r.Clearance {
		r.Clearance, changed = clearance, true
	}
	r = r.withoutDeadSenders(now)
	r.Unreported = true
	if c.Origin == ByRecover {
		r.Visited = now.UTC()
	}
	if asked := (Decision{Action: ActionAsked, Note: c.Asked}); c.Asked != (Note{}) && !r.justDecided(asked) {
		r, changed = r.noting(asked, now), true
	}

	deadline := Earlier(c.Deadline.UTC(), r.Expiry())
	inCrowd := len(r.Senders) >= maxSenders
	switch {
	case !inCrowd:
		r.Senders, changed = append(slices.Clip(r.Senders), Sender{ID: c.Sender, Deadline: deadline}), true
	case r.CrowdUntil.Before(deadline):
		r.CrowdUntil, changed = deadline.Add(crowdSlack), true
	}
	return r, r.admission(c, inCrowd), changed
}

// begun starts a new operation on a record that is absent or free.
func (r Record) begun(c Call, now time.Time) Record {
	next := Record{
		ID:            r.ID,
		Version:       r.Version,
		Provider:      r.Provider,
		Body:          c.Request.Body,
		Key:           c.Key,
		Method:        c.Request.Method,
		Path:          c.Request.Path,
		Group:         c.Group,
		Live:          c.Live,
		LiveOrder:     c.LiveOrder,
		Generated:     c.Generated,
		Vouched:       c.Vouched,
		State:         StateOpen,
		FirstSend:     now.UTC(),
		FirstEverSend: Earlier(r.FirstEverSend, r.FirstSend),
		SendBy:        c.SendBy.UTC(),
		AfterRestore:  c.Clearance.AfterRestore(r.Provider.Endpoint(c.Request)),
		Attempts:      r.Attempts,
		Decisions:     r.Decisions,
	}
	if len(c.Credentials) > 0 {
		next.Credential = c.Credentials[0]
	}
	return next
}

func (r Record) admission(c Call, inCrowd bool) Admission {
	return Admission{Admitted: true, Ticket: Ticket{
		ForOthers: c.Origin == ByRecover || c.Origin == ByResume && c.Asked != (Note{}),
		Request:   r.Request(), Sender: c.Sender, InCrowd: inCrowd, FirstSend: r.FirstSend,
		Clearance: r.clearanceFor(c), AfterRestore: r.AfterRestore,
	}}
}

// honours reports whether the ticket still stands.
func (r Record) honours(t Ticket) bool {
	if t.InCrowd {
		return r.Undecided() && r.FirstSend.Equal(t.FirstSend)
	}
	return r.lists(t.Sender)
}

// isFor reports whether the record stands for the request that the ticket's sender makes.
func (r Record) isFor(t Ticket) bool {
	return r.holds(t.Request) && r.AfterRestore.Equal(t.AfterRestore)
}

// Permits reports whether a sender that has just read the record may start a request.
func (r Record) Permits(t Ticket, m Marks, now time.Time) bool {
	return r.State == StateOpen && r.honours(t) && !r.stopped(m) && !t.Clearance.Lapsed(m) && !r.pastSendBy(now)
}

// SharesRouteWith reports whether another record has the same key on another ID of
// the same route. Leeri may scope a key to the route, and replay the one's answer
// to the other.
func (r Record) SharesRouteWith(other Record) bool {
	return other.ID != r.ID && !other.free() && other.Endpoint() == r.Endpoint()
}
