package main

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// service pays saved orders. It holds no locks: any number of requests may work on
// one order.
type service struct {
	orders   orderBook
	client   *payonce.Client
	payer    *payout.Payer
	interval time.Duration // between tries at an unfinished order
	log      *slog.Logger
}

// advance takes a saved order as far as it can go now.
func (s *service) advance(ctx context.Context, o order) (order, error) {
	// This is Pay until the customer asks for a retry. Its error is in the result.
	res, _ := s.payer.RetryOnce(ctx, o.payout(), o.retriedTry)
	// What the call found out is saved even if ctx has ended meanwhile.
	return s.orders.book(context.WithoutCancel(ctx), o, res)
}

// confirm asks the KeyStore before a customer is told that nothing was paid, since the
// saved result may be out of date.
func (s *service) confirm(ctx context.Context, o order) (order, error) {
	if o.State != payout.Rejected && o.State != payout.Blocked {
		return o, nil
	}
	res, err := s.payer.Preview(ctx, o.payout())
	if res.State == payout.Rejected && res.Try <= o.retriedTry {
		res.State = payout.Pending // the customer's retry has yet to be made
	}
	return o.with(res), err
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
