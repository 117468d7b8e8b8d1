package payonce

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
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
	ErrNotExecuted error = &kind{text: "not executed", advice: "it is safe to call again with the same key"}

	// ErrOutcomeUnknown means that the operation may have taken effect, or may
	// yet. Call again with the same key, never with a new one.
	ErrOutcomeUnknown error = &kind{text: "outcome unknown", advice: adviceRepeat}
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
	ErrInFlight error = &kind{within: ErrOutcomeUnknown, text: "outcome unknown, still in flight", advice: adviceRepeat}

	// ErrLeaseLost, within [ErrOutcomeUnknown], means that time ran out after
	// another request under the key took over from this one on Leeri.
	ErrLeaseLost error = &kind{within: ErrOutcomeUnknown, text: "outcome unknown, lease lost", advice: adviceRepeat}

	// ErrNeedsReview, within [ErrOutcomeUnknown], means that repeating the call
	// cannot settle it. A person must ask the provider what happened.
	ErrNeedsReview error = &kind{within: ErrOutcomeUnknown, text: "outcome unknown, needs review", advice: adviceReview}

	// ErrKeyExpired, within [ErrNeedsReview], means that the provider may have
	// forgotten the key, so sending it again could run the operation again.
	ErrKeyExpired error = &kind{within: ErrNeedsReview, text: "outcome unknown, key expired", advice: adviceReview}
)

// errFailed is the kind of an unkeyed call's failure, about which nothing is
// claimed.
var errFailed error = &kind{text: "failed", advice: "this call has no key and may be repeated"}

const (
	adviceRepeat = "call again with the same key"
	adviceReview = "ask the provider whether it ran, and use no new key until you know"
)

// kind is a sentinel that also matches the one that it refines.
type kind struct {
	within       error
	text, advice string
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

	method, path string
	errs         []error // the kind, then the causes
	shortMemory  bool    // a caller's key and no KeyStore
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
		return "the KeyStore holds a different request under this key"
	}
	return "the provider holds a different request under this key"
}

// Unwrap returns [ErrKeyConflict].
func (e *KeyConflictError) Unwrap() error { return ErrKeyConflict }

// foreign makes an error from a transport, a store or a marshaller safe to wrap.
// It must not show the API key. Nor may it carry another call's class into this
// one's, as a context cancelled with a sibling's error would.
func (a *account) foreign(err error) error {
	var other *kind
	text := err.Error()
	if a != nil {
		text = a.redactor().text(text)
	}
	if text != err.Error() || errors.As(err, &other) {
		return errors.New(text)
	}
	return err
}
