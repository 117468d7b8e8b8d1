package payonce

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/ledger"
	"github.com/payonce/payonce/internal/op"
)

// Every error from a keyed call matches exactly one of these four classes with
// [errors.Is]. A class speaks for every send under the key, not only this call's.
var (
	// ErrInvalidRequest means that the SDK refused the key, the params or an
	// unconfigured provider. This call sent nothing.
	ErrInvalidRequest error = &kind{text: "invalid request", advice: "nothing was sent; fix the call"}

	// ErrKeyConflict means that the provider or the KeyStore holds a different
	// request under this key, and that one may have run.
	ErrKeyConflict error = &kind{text: "key conflict", advice: "that request may have run; find out before using another key"}

	// ErrNotExecuted means that the operation provably did not take effect.
	// Unless a finer sentinel says otherwise, call again with the same key.
	ErrNotExecuted error = &kind{text: "not executed", advice: "it is safe to call again with the same key", retryable: true}

	// ErrOutcomeUnknown means that the operation may have taken effect, or may
	// yet. Call again with the same key, never with a new one.
	ErrOutcomeUnknown error = &kind{text: "outcome unknown", advice: adviceRepeat, retryable: true}
)

// Finer sentinels, each matched in addition to its class.
var (
	// ErrRejected, within [ErrNotExecuted], means that the provider refused the
	// request itself. On Aeses the key replays the rejection from then on, even
	// after a top-up, so a further try needs a new key, saved first.
	ErrRejected error = &kind{within: ErrNotExecuted, text: "rejected, not executed", advice: "repeating it unchanged will not help"}

	// ErrKeyClosed, within [ErrNotExecuted], means that [Operations.Resolve]
	// closed the key as not run. A further try needs a new key, saved first.
	ErrKeyClosed error = &kind{within: ErrNotExecuted, text: "closed as not executed", advice: "to try again, save and use a new key"}

	// ErrInFlight, within [ErrOutcomeUnknown], means that time ran out while
	// Leeri was still running an earlier request under the key.
	ErrInFlight error = &kind{within: ErrOutcomeUnknown, text: "outcome unknown, still in flight", advice: adviceRepeat, retryable: true}

	// ErrLeaseLost, within [ErrOutcomeUnknown], means that time ran out after
	// another request under the key took over from this one on Leeri.
	ErrLeaseLost error = &kind{within: ErrOutcomeUnknown, text: "outcome unknown, lease lost", advice: adviceRepeat, retryable: true}

	// ErrNeedsReview, within [ErrOutcomeUnknown], means that repeating the call
	// cannot settle it. A person must ask the provider what happened.
	ErrNeedsReview error = &kind{within: ErrOutcomeUnknown, text: "outcome unknown, needs review", advice: adviceReview}

	// ErrKeyExpired, within [ErrNeedsReview], means that the provider may have
	// forgotten the key, so sending it again could run the operation again.
	ErrKeyExpired error = &kind{within: ErrNeedsReview, text: "outcome unknown, key expired", advice: adviceReview}

	// ErrHeld, within [ErrNeedsReview], means that a person has stopped the operation.
	// It may have run before that.
	ErrHeld error = &kind{within: ErrNeedsReview, text: "held", advice: "nothing is sent until a person releases or resolves it; use no new key"}
)

// The kinds of an unkeyed call's failure, about which nothing is claimed.
var (
	errFailed       error = &kind{text: "failed", advice: adviceUnkeyed}
	errFailedForNow error = &kind{text: "failed", advice: adviceUnkeyed, retryable: true}
)

var classes = map[op.Claim]error{
	op.Unknown:     ErrOutcomeUnknown,
	op.Conflict:    ErrKeyConflict,
	op.NotExecuted: ErrNotExecuted,
	op.Rejected:    ErrRejected,
	op.Closed:      ErrKeyClosed,
	op.InFlight:    ErrInFlight,
	op.LeaseLost:   ErrLeaseLost,
	op.NeedsReview: ErrNeedsReview,
	op.Expired:     ErrKeyExpired,
	op.Held:        ErrHeld,
}

// classOf gives the sentinel of a failure, and its cause if the rules name one.
func classOf(out op.Outcome, provider Provider, key string) (class, why error) {
	switch {
	case out.Claim == op.Conflict:
		why = &KeyConflictError{Provider: provider, Key: key, Local: out.Why == op.ReasonOtherRequest}
	case out.Why != "":
		why = errors.New(out.Why.Explain())
	}
	return classes[out.Claim], why
}

// classOfUnsent is what can be said of a call that failed before it reached the store.
func classOfUnsent(err error) error {
	if errors.Is(err, errAPIKeys) {
		return ErrOutcomeUnknown
	}
	return ErrInvalidRequest
}

// classOfUnreadable is what can be said of an operation whose record could not be
// read or written.
func classOfUnreadable(storeErr error) error {
	switch {
	case errors.Is(storeErr, ledger.ErrOtherEnvironment):
		return ErrInvalidRequest
	case errors.Is(storeErr, op.ErrCorrupt):
		return ErrNeedsReview
	}
	return ErrOutcomeUnknown
}

const (
	adviceUnkeyed = "this call has no key and may be repeated"
	adviceRepeat  = "call again with the same key"
	adviceReview  = "ask the provider whether it ran, and use no new key until you know"
)

// kind is a sentinel that also matches the one that it refines.
type kind struct {
	within       error
	text, advice string
	retryable    bool
}

func (k *kind) Error() string { return "payonce: " + k.text }
func (k *kind) Unwrap() error { return k.within }

// Error is the error of every call. With [errors.Is] it matches its class, any
// finer sentinel and the context's error. With [errors.As] it gives the last
// [*APIError], a [*KeyConflictError], and the network's or the store's error.
type Error struct {
	// Key is the operation's key, or empty for a call that takes none. To finish
	// an operation whose key was generated, pass this to [WithKey].
	Key string
	// RecordID names the operation in the KeyStore, if there is one.
	RecordID string
	// Attempts counts this call's tries.
	Attempts int
	// RetryAfter is how long the provider asked to wait, or else 0.
	RetryAfter time.Duration

	method, path string
	errs         []error // the kind, then the causes
	shortMemory  bool    // a caller's key and no KeyStore
}

// newError skips the causes that are nil.
func newError(req op.Request, key, recordID string, class error, causes ...error) *Error {
	errs := slices.DeleteFunc(append([]error{class}, causes...), func(err error) bool { return err == nil })
	return &Error{Key: key, RecordID: recordID, method: req.Method, path: req.Route(), errs: errs}
}

// Error says, in one line, what happened and what to do.
func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(strings.TrimSpace(fmt.Sprintf("payonce: %.20s %.200s", e.method, e.path)))
	if e.Key != "" {
		fmt.Fprintf(&b, " (key %.255q, attempts %d)", e.Key, e.Attempts)
	}
	if k := (*kind)(nil); errors.As(e, &k) {
		b.WriteString(": " + k.text)
		separator := ": "
		for _, cause := range e.errs[1:] {
			b.WriteString(separator + cause.Error())
			separator = "; "
		}
		b.WriteString("; " + k.advice)
	}
	if e.shortMemory {
		b.WriteString(" (without a KeyStore the SDK sees only the provider's last 24 h)")
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, b.String())
}

// Unwrap returns the finest sentinel that applies, then the causes.
func (e *Error) Unwrap() []error { return e.errs }

// KeyConflictError is the cause of an [ErrKeyConflict].
type KeyConflictError struct {
	Provider Provider
	Key      string
	// Local is true if the KeyStore found the conflict, so that nothing was sent,
	// and false if the provider did.
	Local bool
}

// Error says who holds the other request.
func (e *KeyConflictError) Error() string {
	if e.Local {
		return op.ReasonOtherRequest.Explain()
	}
	return op.ReasonConflict.Explain()
}

// Unwrap returns [ErrKeyConflict].
func (e *KeyConflictError) Unwrap() error { return ErrKeyConflict }

// APIError is the last whole answer that was not a success, from the provider or
// a gateway in front of it. It does not say whether the operation ran: ask the
// class of the [Error] that wraps it. Fields that the answer lacks are empty.
type APIError struct {
	StatusCode int
	Type       string
	Code       string
	Message    string
	Parameter  string
	RequestID  string
	// Replayed is true if this is a stored answer to an earlier request, whose
	// RequestID it keeps.
	Replayed bool

	// Header and Body are the answer's, without secrets or cookies, up to 64 headers
	// and 4 KiB of body. They are not stored, so they are nil when read from a KeyStore.
	Header http.Header
	Body   []byte
}

// Error gives the status, code, message and request ID in one line.
func (e *APIError) Error() string {
	var b strings.Builder
	if e.Replayed {
		b.WriteString("replayed ")
	}
	fmt.Fprintf(&b, "HTTP %d", e.StatusCode)
	for _, field := range [][2]string{{"code", e.Code}, {"message", e.Message}, {"parameter", e.Parameter}, {"request", e.RequestID}} {
		if field[1] != "" {
			fmt.Fprintf(&b, " %s=%.200q", field[0], field[1])
		}
	}
	return b.String()
}

// newAPIError takes a header and a body that are already scrubbed. It gives nil for nil.
func newAPIError(f *op.Failure, header http.Header, data []byte) *APIError {
	if f == nil {
		return nil
	}
	const maxHeaders, maxBody = 64, 4 << 10
	e := &APIError{
		StatusCode: f.Status, Type: f.Type, Code: f.Code, Message: f.Message, Parameter: f.Parameter,
		RequestID: f.RequestID, Replayed: f.Replayed, Body: slices.Clone(data[:min(len(data), maxBody)]),
	}
	if header != nil {
		e.Header = http.Header{}
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if name != "Set-Cookie" && len(e.Header) < maxHeaders {
			e.Header[body.Clip(name)] = []string{body.Clip(strings.Join(header[name], ", "))}
		}
	}
	return e
}

// storedAPIError is a record's last failure. A rejection is a replay to whoever
// reads it there.
func storedAPIError(r op.Record) *APIError {
	e := newAPIError(r.Failure, nil, nil)
	if e != nil && r.State == op.StateRejected {
		e.Replayed = true
	}
	return e
}

// orNil keeps a nil pointer from becoming an error that is not nil.
func (e *APIError) orNil() error {
	if e == nil {
		return nil
	}
	return e
}
