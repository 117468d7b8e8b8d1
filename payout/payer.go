package payout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/payonce/payonce"
)

const (
	// viewLifetime is how long what was read may be acted on without a new read.
	viewLifetime = time.Second
	// maxSteps ends a call that rivals keep overtaking.
	maxSteps = 10
	// latestTry stands for whichever try is found to be the latest.
	latestTry = math.MaxInt
)

// Payer screens and pays orders. It is safe for concurrent use, and any number of
// processes may work on the same order.
type Payer struct {
	*Orders
	policy Policy
}

// New returns a Payer. The client needs a KeyStore and an account at each
// provider, both under one Namespace.
func New(client *payonce.Client, policy Policy) (*Payer, error) {
	if client == nil {
		return nil, errors.New("payout: New needs a client")
	}
	// No record has an empty ID, so this is answered without reading the store.
	if _, err := client.Operations.Get(context.Background(), ""); !errors.Is(err, payonce.ErrNoRecord) {
		return nil, fmt.Errorf("payout: the client needs a KeyStore, where orders are kept: %w", err)
	}
	policy, err := policy.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("payout: %w", err)
	}
	return &Payer{NewOrders(client), policy}, nil
}

// Pay takes an order as far as it can go now: it screens the address and, if that
// is cleared, pays it. It is safe to repeat at any time, after any error or crash.
//
// The result always has a State. The error is its Err, and is nil only for [Paid].
func (p *Payer) Pay(ctx context.Context, order Order) (Result, error) {
	res := p.pay(ctx, order, 0)
	return res, res.Err
}

// Retry is like [Payer.Pay], but gives an order that is [Rejected] one more try,
// under a new key. Calls that find the same rejection share that key. If the
// result is [Pending], repeat Retry: the new key may not have been taken yet.
func (p *Payer) Retry(ctx context.Context, order Order) (Result, error) {
	return p.RetryOnce(ctx, order, latestTry)
}

// RetryOnce is [Payer.Retry] for one rejection only: the one whose Result.Try was
// try. However often it is repeated, it takes one new key. Use it where a retry
// is saved and may run twice, as in a job queue. With a try of 0 it is Pay.
func (p *Payer) RetryOnce(ctx context.Context, order Order, try int) (Result, error) {
	res := p.pay(ctx, order, try)
	return res, res.Err
}

// pay may take a new key if the order is found rejected on that try or before it.
func (p *Payer) pay(ctx context.Context, order Order, try int) Result {
	f, err := order.freeze()
	if err != nil {
		return Result{OrderID: order.ID, State: Review, Err: err}
	}
	r := &run{Payer: p, order: f, intent: intent{group: f.group}, sent: map[call]error{}}
	// The hold is not read yet: the client refuses to send a held order.
	if err := r.refresh(ctx, r.read); err != nil {
		return r.view.result(p.policy.afterFailure(err))
	}
	if len(r.view.withdrawals) <= try {
		r.intent.maxWithdrawal = r.view.nextWithdrawal()
	}
	s := r.advance(ctx)
	return r.view.result(s)
}

// run is one call of Pay or Retry.
type run struct {
	*Payer
	order  frozen
	intent intent
	view   view
	readAt time.Time
	sent   map[call]error // the calls that it has made, each at most once
}

// advance makes the calls that the order needs, and returns how it then stands.
func (r *run) advance(ctx context.Context) step {
	looked := false // the view is a whole one, from after the last call
	for range maxSteps {
		s := r.policy.next(r.view, r.intent, time.Now())
		failure, repeated := r.sent[s.call]
		switch {
		case s.state == Paid:
			return s
		case repeated:
			return r.policy.afterCall(s.kind, failure)
		case s.kind == "" && looked:
			return r.stopOverruled(ctx, s)
		case s.kind != "":
			failure = r.send(ctx, s.call)
			r.sent[s.call], looked = failure, false
			if failure == nil && (r.view.paid() || time.Since(r.readAt) < viewLifetime) {
				continue
			}
		}
		if err := r.refresh(ctx, r.look); err != nil {
			return r.policy.afterFailure(cmp.Or(failure, err))
		}
		looked = true
	}
	return r.policy.afterFailure(errUnfinished)
}

func (r *run) refresh(ctx context.Context, read func(context.Context, string) (view, error)) (err error) {
	r.readAt = time.Now()
	r.view, err = read(ctx, r.order.ID)
	return err
}

// send makes a call, and adds a success to the view.
func (r *run) send(ctx context.Context, s call) error {
	if s.kind == payonce.KindCheck {
		began := time.Now()
		check, err := r.screen(ctx, r.order, r.view, s.n)
		if err != nil {
			return err
		}
		// One that was begun earlier may have brought the replay of an old answer.
		if r.view.checks = append(r.view.checks[:s.n-1], check); !check.FirstSend.Before(began) {
			r.intent.ownCheck = s.n
		}
		return nil
	}
	resp, err := r.client.Do(ctx, r.order.request,
		payonce.WithKey(key(r.order.ID, s.kind, s.n)),
		payonce.WithGroup(r.order.group),
		r.view.clearance(len(r.view.checks)),
		payonce.WithSendBy(r.policy.expiry(last(r.view.checks))))
	if err == nil {
		r.view.withdrawals = append(r.view.withdrawals[:s.n-1], r.order.succeeded(resp))
	}
	return err
}

// screen makes an order's nth check.
func (p *Payer) screen(ctx context.Context, f frozen, v view, n int, opts ...payonce.CallOption) (payonce.Operation, error) {
	checkKey := key(f.ID, payonce.KindCheck, n)
	check, err := p.client.Checks.Create(ctx,
		payonce.CheckParams{Subject: "address", Asset: f.Asset, Address: f.Address},
		append(opts, payonce.WithKey(checkKey), payonce.WithGroup(f.group), v.clearance(n))...)
	if err != nil {
		return payonce.Operation{}, err
	}
	if v.restoredAt.IsZero() {
		return f.succeeded(&check.Response), nil
	}
	// Only its record says whether it was begun after the restore.
	stored, err := p.client.Operations.Lookup(ctx, payonce.KindCheck, checkKey)
	if err != nil {
		return payonce.Operation{}, err
	}
	return *stored, nil
}

// succeeded stands in for the record of a call that has just succeeded, which
// saves reading it.
func (f frozen) succeeded(resp *payonce.Response) payonce.Operation {
	return payonce.Operation{State: payonce.StateSucceeded, Group: f.group, Response: resp, FirstSend: resp.FirstSend}
}

// stopOverruled keeps Recover from sending what this call would not, as when the
// policy has changed.
func (r *run) stopOverruled(ctx context.Context, s step) step {
	if r.policy.overruled(r.view, time.Now()) {
		note := payonce.Note{By: "payout", Reason: "the order's latest check is not cleared, or is too old"}
		if err := r.client.Operations.Hold(ctx, last(r.view.withdrawals).RecordID, note); !errors.Is(err, payonce.ErrAlreadySettled) {
			s.err = errors.Join(s.err, err)
		}
	}
	return s
}

func (v view) result(s step) Result {
	check := answerOf(last(v.checks))
	res := Result{
		OrderID: v.id, State: s.state, RetryAfter: s.wait, Err: s.err,
		Try: len(v.withdrawals), CheckID: check.ID, CheckStatus: check.Status,
	}
	if s.state == Paid {
		res.Withdrawal = new(payonce.Withdrawal)
		_ = last(v.withdrawals).Response.Decode(res.Withdrawal) // cannot fail for a result type
	}
	return res
}
