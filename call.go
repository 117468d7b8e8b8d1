package payonce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/payonce/payonce/internal/body"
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

func newDraft(e *op.Endpoint) *draft {
	return &draft{provider: Provider(e.Provider.Name), request: op.Request{Method: e.Method, Path: e.Pattern}}
}

// withParams drafts a call whose input is its body.
func withParams[P interface{ appendJSON([]byte) ([]byte, error) }](e *op.Endpoint, params P) *draft {
	d := newDraft(e)
	d.request.Body, d.err = params.appendJSON(nil)
	return d
}

// withID drafts a call whose only input is the ID in its path.
func withID(e *op.Endpoint, id string) *draft {
	d := newDraft(e)
	d.request.Path, d.err = e.Path(id)
	return d
}

// call is a frozen draft: the key, the bytes and the limits that every attempt uses.
type call struct {
	op.Call
	draft    *draft
	client   *Client
	account  *account
	endpoint *op.Endpoint
	policy   RetryPolicy
	recordID string // empty if the call is not recorded
	started  time.Time
}

// run is the whole life of a call: freeze, admit, send until decided, sign off.
//
// Its steps pass pointers, since a call that waits in an outage keeps this stack.
func (c *Client) run(ctx context.Context, d *draft, opts []CallOption) *ending {
	frozen, err := c.freeze(ctx, d, opts)
	ctx = frozen.observeStart(ctx)

	admitted, end := frozen.admit(ctx, err)
	if admitted != nil {
		report := send.Run(ctx, admitted.job(ctx))
		end = admitted.signOff(ctx, report)
	}

	frozen.observeOutcome(ctx, end)
	return end
}

// freeze returns a call even with an error, to name it by.
func (c *Client) freeze(ctx context.Context, d *draft, opts []CallOption) (*call, error) {
	var o callOptions
	if len(opts) > 0 {
		o = applyOptions(opts)
	}
	if d.stored != nil { // no option can make it another operation
		r := d.stored.Record
		o.key, o.hasKey, o.group = r.Key, true, Group(r.Group)
	}
	frozen := &call{draft: d, client: c, started: time.Now(), Call: op.Call{
		Origin: d.origin, Key: o.key, Request: d.request.Completed(), Vouched: d.vouched,
		Group: op.Group(o.group), Asked: o.note.trimmed(), SendBy: o.sendBy, Clearance: o.clearance,
	}}
	var err error
	if frozen.account, err = c.account(d.provider); err != nil {
		return frozen, cmp.Or(d.err, err)
	}
	p := frozen.account.provider
	frozen.endpoint = p.Endpoint(frozen.Request)
	if err := cmp.Or(d.err, o.check(frozen.endpoint, c.durable)); err != nil {
		return frozen, err
	}
	if o.group != (Group{}) && d.stored == nil && (len(c.accounts) < 2 || frozen.account.ledger.OtherNamespace != "") {
		return frozen, errors.New("an order's hold must cover both providers, so a Group needs an account at each, and they must share a Namespace")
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

// sender is a call that has its API keys and, with a KeyStore, its record.
type sender struct {
	*call
	keys    credentials
	session *ledger.Session // nil if the call is not recorded
}

// admit gets the API keys and durably enters the call as a sender of its record. If
// the call may not send, it returns its ending instead.
func (c *call) admit(ctx context.Context, invalid error) (*sender, *ending) {
	if invalid != nil {
		return nil, c.unsent(ctx, ErrInvalidRequest, credentials{}.clean(invalid))
	}
	keys, err := c.account.credentials(ctx)
	if err == nil && c.Group.Name != "" && c.account.provider == op.Leeri {
		keys, err = c.client.forOrder(ctx, keys)
	}
	if err != nil {
		return nil, c.unsent(ctx, classOfUnsent(err), err)
	}
	if class, err := c.checkKeyEnds(ctx); err != nil {
		return nil, c.unsent(ctx, class, err)
	}
	if c.recordID == "" {
		return &sender{call: c, keys: keys}, nil
	}
	return c.register(ctx, keys)
}

// checkKeyEnds refuses a key with an invisible character at either end, which would pass
// for the key without it and pay again. Release 0.1.0 took such keys, so one that has a
// record is still good.
func (c *call) checkKeyEnds(ctx context.Context) (class, _ error) {
	if c.Key == body.Trim(c.Key) || c.draft.stored != nil {
		return nil, nil
	}
	if c.recordID != "" {
		if _, err := c.account.ledger.Load(ctx, c.recordID); !errors.Is(err, ErrNoRecord) {
			return classOfUnreadable(err), err
		}
	}
	return ErrInvalidRequest, errors.New("the key (WithKey) starts or ends with an invisible character")
}

func (c *call) register(ctx context.Context, keys credentials) (*sender, *ending) {
	l, made := keys.view(c.account.ledger), c.Call
	made.Credentials, made.Live, made.LiveOrder = keys.fingerprints, keys.live, keys.orders == ledger.Live
	from := l.Absent(c.recordID)
	if c.draft.stored != nil {
		if from = *c.draft.stored; !l.Sees(from.Record) {
			return nil, c.unsent(ctx, ErrInvalidRequest, ledger.ErrOtherEnvironment)
		}
	}

	session, admission, err := l.Admit(ctx, from, made)
	s := &sender{call: c, keys: keys, session: session}
	switch {
	case err != nil:
		end := c.unsent(ctx, classOfUnreadable(err), err)
		end.storeErr = err
		return nil, end
	case !admission.Admitted:
		return nil, s.deliver(admission.Outcome, new(send.Report), nil)
	}
	return s, nil
}

// job describes the attempts. With a record, it is the record's bytes, API key and
// limits that count.
func (s *sender) job(ctx context.Context) *send.Job {
	job := &send.Job{
		Host:         s.account.host,
		Endpoint:     s.endpoint,
		Request:      s.Request,
		Key:          s.Key,
		Generated:    s.Generated,
		APIKey:       s.keys.keys[0],
		Secrets:      s.keys.keys,
		Policy:       (*send.Policy)(&s.policy),
		Started:      s.started,
		Expiry:       s.started.Add(op.KeyLifetime),
		SendBy:       s.SendBy,
		GiveWayAfter: s.draft.giveWayAfter,
		Decode:       s.draft.decode,
	}
	if s.client.observed() {
		job.Observe = func(report *send.Report, took time.Duration, again bool, wait time.Duration) {
			s.observeAttempt(ctx, report, took, again, wait)
		}
	}
	if s.session != nil {
		r, now := s.session.Record(), time.Now()
		job.Watch, job.Request, job.Endpoint, job.APIKey, job.SendBy = s.session, r.Request(), r.Endpoint(), s.keys.keyFor(r), r.SendBy
		job.Key = op.SentKey(r.Key, r.AfterRestore)
		job.Expiry = op.Earlier(job.Expiry, now.Add(r.Expiry().Sub(now))) // on both clocks
	}
	job.Deadline = op.Earlier(s.Deadline, job.Expiry)
	return job
}

// signOff weighs the attempts against what is known of other calls, and records that.
func (s *sender) signOff(ctx context.Context, report *send.Report) *ending {
	if s.session == nil {
		return s.deliver(report.Conclude(s.account.provider, op.Rivals{None: s.Generated}), report, nil)
	}
	outcome, err := s.session.SignOff(ctx, report.Storable(s.keys.keys))
	return s.deliver(outcome, report, err)
}
