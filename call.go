package payonce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/payonce/payonce/internal/ledger"
	"github.com/payonce/payonce/internal/op"
	"github.com/payonce/payonce/internal/send"
)

// draft is what a method asks for: a request with a canonical path and a body of its
// own. If err says why it is invalid, it holds as much as is known, to name the call by.
type draft struct {
	provider Provider
	request  op.Request
	vouched  bool
	err      error
	decode   func(data []byte) (result any, id string, ok bool)

	// For Resume and Recover.
	origin       op.Origin
	stored       *ledger.Snapshot
	giveWayAfter time.Duration
}

func newDraft(e *op.Endpoint) draft {
	return draft{provider: Provider(e.Provider.Name), request: op.Request{Method: e.Method, Path: e.Pattern}}
}

// withParams drafts a call whose input is its body.
func withParams[P interface{ appendJSON([]byte) ([]byte, error) }](e *op.Endpoint, params P) draft {
	d := newDraft(e)
	d.request.Body, d.err = params.appendJSON(nil)
	return d
}

// withID drafts a call whose only input is the ID in its path.
func withID(e *op.Endpoint, id string) draft {
	d := newDraft(e)
	d.request.Path, d.err = e.Path(id)
	return d
}

// call is a frozen draft: the key, the bytes and the limits that every attempt uses.
type call struct {
	op.Call
	draft    draft
	client   *Client
	account  *account
	endpoint *op.Endpoint
	policy   RetryPolicy
	recordID string // empty if the call is not recorded
	started  time.Time
}

// ending is how a call ended.
type ending struct {
	response Response
	result   any // decoded from this call's own answer, if it got one
	err      *Error

	claim    op.Outcome
	record   *op.Record // as last seen; not to be trusted after storeErr
	storeErr error
	gaveWay  bool
}

// run is the whole life of a call.
func (c *Client) run(ctx context.Context, d draft, opts []CallOption) *ending {
	frozen, err := c.freeze(ctx, d, opts)
	ctx = frozen.observeStart(ctx)
	var keys credentials
	if err == nil {
		keys, err = frozen.account.credentials(ctx)
	}

	var end *ending
	switch {
	case err != nil:
		end = frozen.unsent(ctx, classOfUnsent(err), keys.clean(err))
	case frozen.recordID == "":
		end = frozen.runUnrecorded(ctx, keys)
	default:
		end = frozen.runRecorded(ctx, keys)
	}
	frozen.observeOutcome(ctx, end)
	return end
}

func (c *call) runRecorded(ctx context.Context, keys credentials) *ending {
	session, admission, err := c.admit(ctx, keys)
	switch {
	case err != nil:
		end := c.unsent(ctx, classOfUnreadable(err), err)
		end.storeErr = err
		return end
	case !admission.Admitted:
		return c.deliver(admission.Outcome, new(send.Report), session.Record(), keys, nil)
	}
	report := send.Run(ctx, c.job(ctx, keys, session, admission.Ticket.Request))
	outcome, err := session.SignOff(ctx, report.Storable(keys.keys))
	return c.deliver(outcome, report, session.Record(), keys, err)
}

func (c *call) runUnrecorded(ctx context.Context, keys credentials) *ending {
	report := send.Run(ctx, c.job(ctx, keys, nil, c.Request))
	outcome := report.Conclude(c.account.provider, op.Rivals{None: c.Generated})
	return c.deliver(outcome, report, nil, keys, nil)
}

// freeze returns a call even with an error, to name it by.
func (c *Client) freeze(ctx context.Context, d draft, opts []CallOption) (call, error) {
	var o callOptions
	if len(opts) > 0 {
		o = applyOptions(opts)
	}
	if d.stored != nil { // no option can make it another operation
		r := d.stored.Record
		o.key, o.hasKey, o.group = r.Key, true, Group(r.Group)
	}
	frozen := call{draft: d, client: c, started: time.Now(), Call: op.Call{
		Origin: d.origin, Key: o.key, Request: d.request.Completed(), Vouched: d.vouched,
		Group: op.Group(o.group), Asked: o.note.trimmed(), SendBy: o.sendBy,
	}}
	var err error
	if frozen.account, err = c.account(d.provider); err != nil {
		return frozen, cmp.Or(d.err, err)
	}
	p := frozen.account.provider
	frozen.endpoint = p.Endpoint(frozen.Request)
	if err := cmp.Or(d.err, o.check(p, c.durable)); err != nil {
		return frozen, err
	}
	if frozen.policy, err = o.retry.over(c.retry); err != nil {
		return frozen, fmt.Errorf("RetryPolicy.%w", err)
	}
	frozen.policy.AttemptTimeout = cmp.Or(frozen.policy.AttemptTimeout, p.AttemptTimeout)
	deadline, _ := ctx.Deadline()
	frozen.Deadline = op.Earlier(frozen.started.Add(min(frozen.policy.MaxElapsed, op.KeyLifetime)), deadline)

	switch method := frozen.Request.Method; {
	case slices.Contains(p.UnkeyedMethods, method):
		frozen.Key = ""
		return frozen, nil
	case !slices.Contains(p.KeyedMethods, method):
		return frozen, fmt.Errorf("the Method %.20q cannot be retried safely on %s", method, p.Title)
	case !frozen.endpoint.HonoursKeys() && !d.vouched && d.stored == nil:
		return frozen, fmt.Errorf("%s does not say that this route honours keys, so a retry could run it twice; if it confirms so, set Request.HonoursKeys", p.Title)
	case !o.hasKey:
		frozen.Key, frozen.Generated = NewKey(), true
	}
	if c.durable {
		frozen.recordID, frozen.Sender = frozen.account.ledger.RecordID(frozen.Key, frozen.Request), rand.Uint64()
	}
	return frozen, nil
}

// admit durably enters the call as a sender of its record, if it may send.
func (c *call) admit(ctx context.Context, keys credentials) (*ledger.Session, op.Admission, error) {
	l := keys.view(c.account.ledger)
	from := l.Absent(c.recordID)
	if c.draft.stored != nil {
		if from = *c.draft.stored; !from.Record.VisibleTo(keys.live) {
			return nil, op.Admission{}, ledger.ErrOtherEnvironment
		}
	}
	made := c.Call
	made.Credentials, made.Live = keys.fingerprints, keys.live
	return l.Admit(ctx, from, made)
}

// job describes the sending of req, which with a session is the stored request.
func (c *call) job(ctx context.Context, keys credentials, session *ledger.Session, req op.Request) *send.Job {
	job := &send.Job{
		Host:         c.account.host,
		Endpoint:     c.account.provider.Endpoint(req),
		Request:      req,
		Key:          c.Key,
		Generated:    c.Generated,
		APIKey:       keys.keys[0],
		Secrets:      keys.keys,
		Policy:       send.Policy(c.policy),
		Started:      c.started,
		Expiry:       c.started.Add(op.KeyLifetime),
		SendBy:       c.SendBy,
		GiveWayAfter: c.draft.giveWayAfter,
		Decode:       c.draft.decode,
	}
	if c.client.observed() {
		job.Observe = c.attemptObserver(ctx, keys)
	}
	if session != nil {
		r, now := session.Record(), time.Now()
		job.Watch, job.APIKey, job.SendBy = session, keys.keyFor(r), r.SendBy
		job.Expiry = op.Earlier(job.Expiry, now.Add(r.Expiry().Sub(now))) // on both clocks
	}
	job.Deadline = op.Earlier(c.Deadline, job.Expiry)
	return job
}

// deliver builds the response or the error.
func (c *call) deliver(out op.Outcome, report *send.Report, r *op.Record, keys credentials, storeErr error) *ending {
	end := &ending{claim: out, record: r, storeErr: storeErr, gaveWay: report.GaveWay}
	switch {
	case out.Claim != op.Succeeded:
		end.err = c.failure(out, report, r, keys, storeErr)
		return end
	case out.Stored:
		end.response = storedResponse(*r)
	default:
		reply := &report.Reply
		end.result, end.response = reply.Result, Response{
			Key:        c.Key,
			RecordID:   c.recordID,
			Replayed:   reply.Replayed,
			RequestID:  reply.RequestID,
			StatusCode: reply.Status,
			Header:     reply.Header,
			Raw:        reply.Body,
			resourceID: reply.ResourceID,
			secret:     reply.Secret,
		}
	}
	if end.response.Attempts = report.Attempts; r != nil {
		end.response.FirstSend = r.FirstSend
	}
	if c.endpoint.Batch && end.response.batchSize == 0 {
		end.response.batchSize = batchSize(c.Request)
	}
	return end
}

func (c *call) failure(out op.Outcome, report *send.Report, r *op.Record, keys credentials, storeErr error) *Error {
	answer := newAPIError(report.Failure, report.FailureHeader, report.FailureBody)
	if out.Stored && r.Failure != nil {
		answer = storedAPIError(*r)
	}
	lastErr, stopped := keys.clean(report.Reply.Err), keys.clean(report.Stopped)
	if lastErr != nil && stopped != nil && lastErr.Error() == stopped.Error() {
		stopped = nil // it is said already
	}

	class, why := classOf(out, c.draft.provider, c.Key)
	if c.Key == "" {
		class, why = errFailed, nil
		if report.Verdict == op.NotSent || report.Next(c.account.provider, false) == op.Retry {
			class = errFailedForNow
		}
	}
	e := c.newError(class, why, answer.orNil(), lastErr, storeErr, stopped)
	e.Attempts, e.RetryAfter = report.Attempts, report.RetryAfter
	return e
}

// unsent ends a call that failed before it could be admitted.
func (c *call) unsent(ctx context.Context, class, cause error) *ending {
	var ctxErr error
	if errors.Is(class, ErrOutcomeUnknown) {
		if !errors.Is(cause, ctx.Err()) || context.Cause(ctx) != ctx.Err() { //nolint:errorlint // only the very same error adds nothing
			ctxErr = send.ContextErr(ctx)
		}
		switch {
		case c.Key == "":
			class = errFailedForNow
		case c.Generated:
			// A write may have landed, but the SDK never sends such a record unasked.
			class = ErrNotExecuted
		}
	}
	return &ending{err: c.newError(class, cause, ctxErr)}
}

func (c *call) newError(class error, causes ...error) *Error {
	e := newError(c.Request, c.Key, c.recordID, class, causes...)
	e.shortMemory = c.Key != "" && !c.Generated && !c.client.durable && !errors.Is(class, ErrInvalidRequest)
	return e
}
