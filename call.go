package payonce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// draft is a request with a canonical path and a body of its own. If err says why
// it is invalid, it holds as much as is known, to name the call by.
type draft struct {
	req      Request
	endpoint *endpoint
	err      error
}

// call is one use of the client, from its params to its outcome.
type call struct {
	client *Client
	callOptions
	origin origin
	into   result

	// Set by freeze.
	account   *account
	endpoint  *endpoint
	req       Request
	generated bool      // the SDK made the key, so no other call has sent it
	recordID  string    // empty if the call is not recorded
	deadline  time.Time // nothing is sent from then on
	expiry    time.Time // the end of the key's lifetime

	started time.Time
	registration
	history
	loop
}

// origin says on whose behalf a call runs.
type origin int

const (
	byMerchant origin = iota
	byResume
	byRecover
)

// outcome is how a call ended.
type outcome struct {
	kind  error // the finest sentinel that applies; nil for a success
	cause error // why, if the attempts do not say

	// stored is the record, if the outcome was read from it and not found out by
	// this call's attempts.
	stored *record
}

// spareCalls saves a third of a call's allocated bytes. Nothing that outlives a
// call points into it: a transport is given a wire, and a result its own copies.
var spareCalls = sync.Pool{New: func() any { return new(call) }}

// invoke makes a call whose result is a T.
func invoke[T any, R interface {
	*T
	result
}](ctx context.Context, client *Client, d draft, opts []CallOption) (*T, error) {
	into := R(new(T))
	c := spareCalls.Get().(*call)
	c.client, c.into = client, into
	err := c.run(ctx, d, opts)
	*c = call{}
	spareCalls.Put(c)
	if err != nil {
		return nil, err
	}
	return into, nil
}

// run is the whole life of a call.
func (c *call) run(ctx context.Context, d draft, opts []CallOption) error {
	invalid := c.freeze(ctx, d, opts)
	ctx = c.observeStart(ctx)

	var out outcome
	if invalid != nil {
		out = outcome{kind: ErrInvalidRequest, cause: c.account.foreign(invalid)}
	} else if admitted, instead := c.register(ctx); !admitted {
		out = instead
	} else {
		c.sendUntilDecided(ctx)
		out = c.signOff(ctx)
	}

	err := c.deliver(out)
	c.observeOutcome(ctx, err)
	return err
}

// freeze fixes the key, the bytes and the deadline that every attempt will use.
func (c *call) freeze(ctx context.Context, d draft, opts []CallOption) error {
	c.started = time.Now()
	for _, opt := range opts {
		if opt != nil {
			opt(&c.callOptions)
		}
	}
	if c.req, c.endpoint = d.req, d.endpoint; d.err != nil {
		return d.err
	}
	if len(c.req.Body) == 0 && c.req.Method != http.MethodGet && c.req.Method != http.MethodDelete {
		// An empty POST would be re-sent by net/http, or sent chunked.
		c.req.Body = []byte("{}")
	}
	var err error
	if c.account, err = c.client.account(c.req.Provider); err != nil {
		return err
	}
	if c.retry, err = c.retry.over(c.client.retry); err != nil {
		return fmt.Errorf("RetryPolicy.%w", err)
	}
	if err := c.chooseKey(); err != nil {
		return err
	}

	c.deadline = c.started.Add(c.retry.MaxElapsed)
	if deadline, ok := ctx.Deadline(); ok {
		c.deadline = earlier(c.deadline, deadline)
	}
	c.expireAt(c.started.Add(keyLifetime))
	return nil
}

func (c *call) chooseKey() error {
	if c.hasKey {
		if err := c.account.checkKey(c.key); err != nil {
			return fmt.Errorf("the key (WithKey) %w", err)
		}
	}
	switch {
	case slices.Contains(c.account.unkeyedMethods, c.req.Method):
		c.key = ""
		return nil
	case !slices.Contains(c.account.keyedMethods, c.req.Method):
		return fmt.Errorf("the Method %.20q cannot be retried safely on %s", c.req.Method, c.account.title)
	case !c.hasKey:
		c.key, c.generated = NewKey(), true
	}
	if c.client.store != nil {
		c.recordID = c.account.recordID(c.key, c.req)
	}
	return nil
}

func (c *call) expireAt(expiry time.Time) {
	c.expiry = expiry
	c.deadline = earlier(c.deadline, expiry)
}

// deliver completes the result, or builds the error.
func (c *call) deliver(out outcome) error {
	switch {
	case out.kind != nil:
		return c.fail(out)
	case out.stored != nil:
		resp := out.stored.response()
		resp.Attempts = c.attempts
		resp.fill(c.into)
	default:
		resp := Response{
			Key:        c.key,
			RecordID:   c.recordID,
			Replayed:   c.last.replayed,
			RequestID:  c.last.requestID,
			StatusCode: c.last.status,
			Attempts:   c.attempts,
			Header:     c.last.header,
			Raw:        c.last.body,
			resourceID: c.last.resourceID,
			secret:     c.last.secret,
		}
		resp.attachTo(c.into)
	}
	return nil
}

func (c *call) fail(out outcome) *Error {
	ctxErr := c.ctxErr
	if errors.Is(c.last.err, ctxErr) || errors.Is(c.storeErr, ctxErr) {
		ctxErr = nil // it is said already
	}
	e := out.error(c.req, c.key, c.recordID, c.apiErr, c.last.err, c.storeErr, ctxErr)
	e.Attempts = c.attempts
	e.shortMemory = c.key != "" && !c.generated && c.recordID == "" && !errors.Is(out.kind, ErrInvalidRequest)
	return e
}

// error builds the Error of a failure. Nil causes are skipped.
func (out outcome) error(req Request, key, recordID string, apiErr *APIError, causes ...error) *Error {
	if out.stored != nil && out.stored.Error != nil {
		apiErr = out.stored.apiError()
	}
	errs := append(make([]error, 0, 3+len(causes)), out.kind, out.cause)
	if apiErr != nil {
		errs = append(errs, apiErr)
	}
	errs = slices.DeleteFunc(append(errs, causes...), func(err error) bool { return err == nil })
	return &Error{Key: key, RecordID: recordID, method: req.Method, path: req.route(), errs: errs}
}
