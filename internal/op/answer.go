package op

// Answer is what one attempt came to.
type Answer struct {
	Lost           bool // no whole answer arrived
	NeverConnected bool // so nothing can have left
	Incurable      bool // lost in a way that a retry would only repeat
	Resent         bool // the transport took several connections, so may have sent more than once

	Status    int
	RequestID string
	Replayed  bool

	// IsResource marks a 2xx whose body is what the endpoint returns.
	IsResource bool
	ResourceID string
	Body       []byte

	// Failure is set for any other whole answer.
	Failure *Failure
	// Enveloped: the failure's type and code were both under "error".
	Enveloped bool
}

// Failure is a whole answer that was not a success. It is part of the stored format.
type Failure struct {
	Status    int    `json:"status"`
	Type      string `json:"type,omitempty"`
	Code      string `json:"code,omitempty"`
	Message   string `json:"message,omitempty"`
	Parameter string `json:"parameter,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	Replayed  bool   `json:"replayed,omitempty"`
}

// Verdict is what one answer means.
type Verdict int

// The verdicts.
const (
	NotSent         Verdict = iota // no attempt yet
	Accepted                       // a whole, valid 2xx
	Transient                      // a failure worth retrying
	KeyInUse                       // a 409: another request has the key, so ask again
	Conflicted                     // the provider has a different request under the key
	Refused                        // the provider's own fresh 400, 402 or 422
	RefusalReplayed                // a refusal that the provider has stored under the key
	ErrorReplayed                  // any other stored answer: it settles nothing, for good
	Unproven                       // a 4xx that a gateway may have put in place of a success
	Final                          // anything else that a retry would not change
)

// Judge says what an answer from the endpoint means.
func (e *Endpoint) Judge(a Answer) Verdict {
	class := a.Status / 100
	switch {
	case a.Lost && a.Incurable:
		return Final
	case a.Lost:
		return Transient // a replay that was cut off can be fetched again, too
	case a.IsResource:
		return Accepted
	case class != 2 && a.Failure.Code == e.Provider.conflictCode:
		return Conflicted
	case a.Replayed && e.provesRefusal(a):
		return RefusalReplayed
	case a.Replayed && (class != 4 || e.hasOwnCode(a)):
		return ErrorReplayed
	case a.Status == 409:
		return KeyInUse
	case class == 2, class == 5, class == 4 && isRetried(a.Status):
		return Transient
	case class != 4:
		return Final
	case !e.provesRefusal(a):
		return Unproven
	case a.Status == 400, a.Status == 402, a.Status == 422:
		return Refused
	}
	return Final
}

// HadNoEffect reports whether an attempt provably did nothing.
func (e *Endpoint) HadNoEffect(a Answer) bool {
	if a.Lost {
		return a.NeverConnected
	}
	return !a.Resent && !a.IsResource && e.provesRefusal(a)
}

// provesRefusal reports whether a whole answer says that its request was not carried
// out. Any other may have replaced a success: gateways cancel with 499, and
// firewalls block a response with 403.
func (e *Endpoint) provesRefusal(a Answer) bool {
	if a.Replayed {
		// After a 408 or a 409 the work may have begun, or be running for a twin.
		return e.hasOwnCode(a) && a.Status/100 == 4 && a.Status != 408 && a.Status != 409
	}
	switch a.Status {
	case 401, 407:
		return true
	case 429:
		return !e.Batch
	case 400, 402, 404, 405, 413, 415, 422:
		return !e.Batch && e.hasOwnCode(a)
	}
	return false
}

// hasOwnCode reports whether a failure is in the provider's own words.
func (e *Endpoint) hasOwnCode(a Answer) bool {
	return a.Failure.Code != "" && (a.Enveloped || !e.Provider.hasEnvelope)
}

// isRetried is true of the 4xx that ask for a retry, and of those that IANA has
// not registered, which only a gateway would send.
func isRetried(status int) bool {
	switch status {
	case 408, 421, 425, 429:
		return true
	case 422, 423, 424, 426, 428, 431, 451:
		return false
	}
	return status > 418
}
