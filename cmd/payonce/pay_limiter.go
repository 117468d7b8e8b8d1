package main

import (
	"context"
	"errors"
	"math"

	"golang.org/x/time/rate"
)

const (
	// minPayRate lets an order have its turn well within a call's deadline.
	minPayRate        = 0.1
	maxPayConcurrency = 1000
)

// payConcurrency is how many orders to work on at once. An order is two requests,
// so twice the rate keeps both providers busy while answers take up to a second.
func (f payFlags) payConcurrency() int {
	switch {
	case f.concurrency > 0:
		return f.concurrency
	case f.rate > 0:
		return int(min(math.Ceil(2*f.rate), maxPayConcurrency))
	}
	return 64
}

var errPayStopped = errors.New("the run was stopped")

// payLimiter spaces one provider's requests evenly, and refuses them once the run
// is stopped. Stopping there leaves a request that is on its way to be answered,
// where cancelling it would make its outcome unknown.
type payLimiter struct {
	stop    context.Context
	limiter *rate.Limiter
}

func newPayLimiter(stop context.Context, perSecond float64) payLimiter {
	limit := rate.Limit(perSecond)
	if perSecond == 0 {
		limit = rate.Inf
	}
	return payLimiter{stop, rate.NewLimiter(limit, 1)}
}

func (l payLimiter) Wait(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.stop, cancel)()
	err := l.limiter.Wait(ctx)
	if l.stop.Err() != nil {
		return errPayStopped
	}
	return err
}
