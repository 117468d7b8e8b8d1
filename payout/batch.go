package payout

import (
	"context"
	"iter"
	"sync"
	"time"
)

const defaultConcurrency = 32

// BatchOptions adjusts [Payer.PayAll].
type BatchOptions struct {
	// Concurrency is the most orders under way at once. Default: 32.
	Concurrency int
	// RetryRejected uses [Payer.Retry] in place of [Payer.Pay].
	RetryRejected bool
}

// PayAll pays many orders at once, and yields each with its result as it ends.
// Memory does not grow with their number.
//
// It tries each order once, and does not wait for one that is [Pending]. Collect
// those, and pass them again after their RetryAfter.
//
// It ranges over orders on a goroutine of its own. When ctx ends it takes no more,
// and yields those under way; check ctx.Err to know whether all were taken. When
// the loop is left early it waits for those under way, so that no outcome is made
// unknown, and [Payer.Preview] then tells how they ended.
func (p *Payer) PayAll(ctx context.Context, orders iter.Seq[Order], opts BatchOptions) iter.Seq2[Order, Result] {
	if opts.Concurrency <= 0 {
		opts.Concurrency = defaultConcurrency
	}
	try := 0
	if opts.RetryRejected {
		try = latestTry
	}
	return func(yield func(Order, Result) bool) {
		taking, stop := context.WithCancel(ctx)
		// A slot is taken before an order starts, and freed once it has been yielded.
		slots, ended := make(chan struct{}, opts.Concurrency), make(chan ending)
		var running sync.WaitGroup
		start := func(work func()) {
			running.Go(func() {
				defer func() {
					if cause := recover(); cause != nil {
						ended <- ending{panicked: cause}
					}
				}()
				work()
			})
		}

		start(func() {
			for order := range orders {
				select {
				case slots <- struct{}{}:
				case <-taking.Done():
				}
				if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
					<-taking.Done() // calls fail from the deadline on, a moment before ctx ends
				}
				if ctx.Err() != nil || taking.Err() != nil {
					return
				}
				start(func() { ended <- ending{order: order, result: p.pay(ctx, order, try)} })
			}
		})
		go func() {
			running.Wait()
			close(ended)
		}()
		defer func() {
			stop()
			var unseen ending
			for e := range ended {
				if e.panicked != nil {
					unseen = e
				}
			}
			unseen.raise()
		}()

		for e := range ended {
			if e.raise(); !yield(e.order, e.result) {
				return
			}
			<-slots
		}
	}
}

// ending is how one of PayAll's goroutines ended.
type ending struct {
	order    Order
	result   Result
	panicked any
}

// raise passes a panic in the orders, a hook or a store on to the caller.
func (e ending) raise() {
	if e.panicked != nil {
		panic(e.panicked)
	}
}
