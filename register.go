package payonce

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// registration is a call's standing in the KeyStore.
type registration struct {
	record   *record // as last read or written; not to be trusted after storeErr
	senderID uint64
	storeErr error
}

var (
	errOtherCredential = errors.New("it was sent under another API key, and only that key can repeat it safely")
	errClocksDisagree  = errors.New("its first send is dated over an hour ahead of this machine's clock, so its age is unknown")
	errGeneratedKey    = errors.New("its key was generated, so the merchant may have issued it again under another")
	errSecretAtStake   = errors.New("sending it could replace or lose a webhook secret")
	errLeftToSender    = errors.New("another call is sending it")
)

func (c *call) ledger() ledger { return ledger{c.client.store, c.account} }

// register durably enters the call as a sender of its record. If the call may
// not send, it returns the outcome to give instead.
func (c *call) register(ctx context.Context) (admitted bool, instead outcome) {
	if c.recordID == "" {
		return true, outcome{}
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()

	if c.record == nil {
		// Most keys are new, so try an insert before a read.
		c.record = &record{id: c.recordID}
	}
	c.senderID = rand.Uint64()
	c.record, c.storeErr = c.ledger().update(ctx, c.record, func(r *record, now time.Time) bool {
		var write bool
		admitted, write, instead = c.admit(r, now)
		return write
	})

	switch {
	case !admitted && c.storeErr == nil, errors.Is(instead.kind, ErrKeyExpired):
		return false, instead // expiry holds whether or not it could be recorded
	case c.storeErr == nil:
		now := time.Now()
		c.req.Body = c.record.body
		c.expireAt(earlier(c.expiry, now.Add(c.record.expiry().Sub(now))))
		return true, outcome{}
	case c.generated:
		// The write may have landed, but the SDK never sends such a record unasked.
		instead = outcome{kind: ErrNotExecuted}
	default:
		instead = outcome{kind: unreachable(c.storeErr)}
	}
	c.ctxErr = contextErr(ctx)
	return false, instead
}

// unreachable is what can be said of an operation whose record could not be read
// or written.
func unreachable(storeErr error) error {
	switch {
	case errors.Is(storeErr, errOtherEnvironment):
		return ErrInvalidRequest
	case errors.Is(storeErr, errCorrupt):
		return ErrNeedsReview
	}
	return ErrOutcomeUnknown
}

// admit decides whether the call may send the record, and changes the record to
// match.
func (c *call) admit(r *record, now time.Time) (admitted, write bool, instead outcome) {
	if c.origin != byMerchant {
		// The key may have been freed and reused since the record was first read.
		c.req = r.request(c.account.name)
		c.endpoint = endpointOf(c.req)
	}
	review := func(why error) outcome { return outcome{kind: ErrNeedsReview, cause: why, stored: r} }

	switch {
	case r.version == 0, r.State == StateNotExecuted && c.origin == byMerchant:
		c.begin(r, now)
	case c.origin == byMerchant && !r.holds(c.req):
		return false, false, outcome{kind: ErrKeyConflict, cause: &KeyConflictError{Provider: c.req.Provider, Key: c.key, Local: true}}
	case r.State != StateOpen:
		return false, false, r.outcome(now)
	case c.origin == byRecover && r.busy(now):
		return false, false, outcome{kind: ErrOutcomeUnknown, cause: errLeftToSender}
	case c.withheld(r) != nil:
		return false, false, review(c.withheld(r))
	case !now.Before(r.expiry()):
		r.park(reasonExpired)
		return false, true, r.outcome(now)
	case r.FirstSend.Sub(now) > clockMargin:
		return false, false, review(errClocksDisagree)
	case c.account.keyPerCredential && r.Credential != c.account.fingerprint:
		return false, false, review(errOtherCredential)
	default:
		r.Shared = true
	}

	r.dropDeadSenders(now)
	r.Senders = append(r.Senders, sender{ID: c.senderID, Deadline: earlier(c.deadline.UTC(), r.expiry())})
	r.Unreported = true
	return true, true, outcome{}
}

// begin starts a new operation on a record that is absent or free.
func (c *call) begin(r *record, now time.Time) {
	firstEver := r.FirstEverSend
	if firstEver.IsZero() {
		firstEver = r.FirstSend
	}
	*r = record{
		id:            r.id,
		version:       r.version,
		body:          c.req.Body,
		Key:           c.key,
		Method:        c.req.Method,
		Path:          c.req.Path,
		Credential:    c.account.fingerprint,
		Live:          c.account.live,
		Generated:     c.generated,
		State:         StateOpen,
		FirstSend:     now.UTC(),
		FirstEverSend: firstEver,
	}
}

// withheld says why an open record must not be sent on this call's behalf, if so.
func (c *call) withheld(r *record) error {
	switch {
	case c.origin != byMerchant && r.Generated:
		return errGeneratedKey
	case c.origin == byRecover && c.endpoint.secret:
		return errSecretAtStake
	}
	return nil
}

// onlySender reports whether no other call can have sent the key so far.
func (c *call) onlySender(ctx context.Context) bool {
	if c.generated || c.recordID == "" || c.record.Shared {
		return c.generated
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	r, err := c.ledger().load(ctx, c.recordID)
	return err == nil && !r.Shared
}
