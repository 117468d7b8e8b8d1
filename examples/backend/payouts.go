package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/payonce/payonce"
)

// maxPendingChecks is how many "pending" checks send an order to review.
const maxPendingChecks = 3

// maxCheckAge is how long a cleared check allows a payout to be sent, since the
// address may be flagged later. Take yours from your compliance rules.
const maxCheckAge = 48 * time.Hour

// service takes orders from screening to payout. It holds no locks: any number of
// requests may work on one order, since they all send the keys saved with it.
type service struct {
	orders   orderBook
	client   *payonce.Client
	cleared  []string
	interval time.Duration // between tries at an unfinished order
	log      *slog.Logger
}

// advance takes a saved order as far as it can go now.
func (s *service) advance(ctx context.Context, o order) (_ order, err error) {
	for err == nil && ctx.Err() == nil && o.notBefore <= time.Now().UnixMilli() {
		var next order
		switch o.State {
		case screening:
			next = s.screen(ctx, o)
		case paying:
			next = s.pay(ctx, o)
		default:
			return o, nil
		}
		// What the call found out is saved even if ctx has ended meanwhile.
		o, err = s.orders.update(context.WithoutCancel(ctx), o, next)
	}
	return o, err
}

func (s *service) screen(ctx context.Context, o order) order {
	check, err := s.client.Checks.Create(ctx, payonce.CheckParams{
		Subject: "address", Asset: o.Asset, Address: o.Address,
	}, payonce.WithKey(o.CheckKey))
	if err != nil {
		return s.failed(o, err)
	}
	if slices.Contains(s.cleared, check.Status) {
		// The answer may be a replay of an old one, so the KeyStore dates it.
		op, err := s.client.Operations.Get(ctx, check.RecordID)
		if err != nil {
			return s.failed(o, err)
		}
		o.State, o.Note, o.clearedAt = paying, "", op.FirstSend.UnixMilli()
		return o
	}

	o.Note = fmt.Sprintf("check %q is %q", check.ID, check.Status)
	if check.Status == "pending" && o.pendingChecks+1 < maxPendingChecks {
		// The old key would only replay "pending".
		o.CheckKey = payonce.NewKey()
		o.pendingChecks++
		return s.later(o)
	}
	o.State = review
	return o
}

func (s *service) pay(ctx context.Context, o order) order {
	expiry := time.UnixMilli(o.clearedAt).Add(maxCheckAge)
	if !time.Now().Before(expiry) {
		return s.tooOld(ctx, o)
	}
	// Nothing may be sent past the expiry, when a rival can give the order up.
	ctx, cancel := context.WithDeadline(ctx, expiry)
	defer cancel()
	w, err := s.client.Withdrawals.Create(ctx, o.withdrawal(), payonce.WithKey(o.PayoutKey))
	switch {
	case err == nil:
		// Even if w.Replayed: a replay may be the first answer to get here.
		o.State, o.WithdrawalID, o.Note = paid, w.ID, ""
	case errors.Is(err, payonce.ErrRejected), errors.Is(err, payonce.ErrKeyClosed):
		o.State, o.Note = rejected, err.Error()
	default:
		o = s.failed(o, err)
	}
	return o
}

// tooOld ends an order whose check is too old to send anything on. It may have
// been paid in time, just before a crash.
func (s *service) tooOld(ctx context.Context, o order) order {
	payouts, err := s.client.Operations.Find(ctx, o.PayoutKey)
	switch {
	case err != nil:
		o = s.failed(o, err)
	case len(payouts) > 0 && payouts[0].State == payonce.StateSucceeded:
		o.State, o.WithdrawalID, o.Note = paid, payouts[0].ResourceID, ""
	default:
		o.State, o.Note = review, "the check is too old to pay on"
	}
	return o
}

// failed leaves the call to be repeated under the same key, or sends the order to
// review if that cannot help.
func (s *service) failed(o order, err error) order {
	o.Note = err.Error()
	for _, final := range []error{
		payonce.ErrNeedsReview, payonce.ErrKeyConflict, payonce.ErrInvalidRequest,
		payonce.ErrRejected, payonce.ErrKeyClosed, // of a check
	} {
		if errors.Is(err, final) {
			o.State = review
			return o
		}
	}
	return s.later(o)
}

func (s *service) later(o order) order {
	o.notBefore = time.Now().Add(s.interval).UnixMilli()
	return o
}

// retry starts a rejected order afresh, as after a top-up. This is the only place
// where an order gets another payout key. Its check may be old, so it gets a new
// one of those too. Any other order is returned as it stands, so that a repeat
// gets the result of the first retry.
func (s *service) retry(ctx context.Context, o order) (order, error) {
	if o.State != rejected {
		return o, nil
	}
	next := o.unscreened()
	next.PayoutKey = payonce.NewKey()
	return s.orders.update(ctx, o, next)
}

func (o order) unscreened() order {
	o.State, o.CheckKey, o.Note, o.pendingChecks = screening, payonce.NewKey(), "", 0
	return o
}

// finishOrders advances every unfinished order, at once and then at each
// interval, until ctx ends. The orders say what is unfinished and repeating a call
// finishes it, so Operations.Recover is not needed.
func (s *service) finishOrders(ctx context.Context) {
	for {
		if err := s.finishOnce(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("finishing orders", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.interval):
		}
	}
}

func (s *service) finishOnce(ctx context.Context) error {
	orders, err := s.orders.unfinished(ctx)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, o := range orders {
		group.Go(func() error {
			_, err := s.advance(ctx, o)
			return err
		})
	}
	return group.Wait()
}
