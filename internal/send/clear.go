package send

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/payonce/payonce/internal/op"
)

// timerLag is how late a wait may end on a busy machine.
const timerLag = 100 * time.Millisecond

var errSlowStore = errors.New("the KeyStore takes over a second to read, so a hold could be missed")

// clear waits until an attempt may start: for the endpoint's turn, the merchant's
// limiter, a connection and a fresh look at the record. None of that is a send.
func (l *loop) clear(ctx context.Context) error {
	last := op.Earlier(l.Deadline, l.SendBy)
	if l.Attempts > 0 || l.Host.Limiter != nil || l.pacer.pausedFor() > 0 {
		if err := l.awaitTurn(ctx); err != nil {
			return err
		}
		// A turn is given with time to spare, so it is wasted only if answers have slowed.
		last = l.lastStart(false)
	}

	// The record is looked at last, since any wait makes it stale.
	for reads := 0; ; reads++ {
		if err := l.takeSlot(ctx, last); err != nil {
			return err
		}
		now := time.Now()
		var err error
		switch {
		case ctx.Err() != nil:
			err = errWaitEnded
		case Reached(now, last) && reads > 1:
			err = errSlowStore
		case Reached(now, last):
			err = errOutOfTime
		case l.Watch == nil:
			return nil
		case !l.Watch.Permits(now):
			err = errForbidden
		case l.Watch.Fresh(now):
			return nil
		}
		if l.returnSlot(); err != nil {
			return err
		}
		if err := l.refresh(ctx); err != nil {
			return err
		}
	}
}

func (l *loop) awaitTurn(ctx context.Context) error {
	last := l.lastStart(true)
	want := turn{paced: l.Verdict == op.Transient, urgent: l.MayHaveRun, mayProbe: l.Extras.RetryAfter == 0}
	given := l.pacer.await(ctx, want, last)
	if given && l.Host.Limiter != nil {
		ctx, cancel := context.WithDeadline(ctx, last)
		defer cancel()
		err := l.Host.Limiter.Wait(ctx)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("the Limiter: %w", err)
		}
		given = err == nil
	}
	switch {
	case given:
		return nil
	case Reached(time.Now(), last):
		return errOutOfTime
	}
	return errWaitEnded
}

func (l *loop) takeSlot(ctx context.Context, last time.Time) error {
	if l.hasSlot = false; !l.Host.gated() {
		return nil
	}
	select {
	case l.Host.connecting <- struct{}{}:
	default:
		select {
		case l.Host.connecting <- struct{}{}:
		case <-time.After(time.Until(last)):
			return errOutOfTime
		case <-ctx.Done():
			return errWaitEnded
		}
	}
	if l.hasSlot = true; l.Host.protocol.Load() == 1 {
		l.returnSlot() // it turned out so meanwhile
	}
	return nil
}

func (l *loop) returnSlot() {
	if l.hasSlot {
		<-l.Host.connecting
		l.hasSlot = false
	}
}

func (l *loop) refresh(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, l.Deadline)
	defer cancel()
	return l.Watch.Refresh(ctx)
}

// lastStart is the time from which an attempt would likely be cut off by the call's
// deadline, and so make the outcome unknown. A wait is planned with time to spare.
func (l *loop) lastStart(spare bool) time.Time {
	usual, slowest := l.pacer.answerTimes()
	allowed := l.Deadline.Sub(l.Started)
	needed := usual
	if l.Attempts == 0 && usual >= allowed {
		needed = 0 // the caller chose to give it so little
	}
	if spare && !l.MayHaveRun {
		// Such a call can still end as not executed, so it takes less of a chance.
		needed = max(needed, min(2*slowest+timerLag, allowed/4))
	}
	return op.Earlier(l.Deadline.Add(-needed), l.SendBy)
}
