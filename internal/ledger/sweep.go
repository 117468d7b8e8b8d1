package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

const (
	// Workers is how many records a sweep works on at once.
	Workers = 32
	// keptErrors bounds the errors that a sweep returns one by one.
	keptErrors = 10
)

// sweep collects the failures of work on many records, so that one does not stop
// the rest. A panic does, and is passed to the caller.
type sweep struct {
	stop context.CancelFunc

	mu       sync.Mutex
	errs     []error
	failures int
	panicked any
}

// runSweep calls work, and returns the failures that it noted, with the context's error.
func runSweep(ctx context.Context, work func(context.Context, *sweep)) error {
	workCtx, stop := context.WithCancel(ctx)
	defer stop()
	s := &sweep{stop: stop}
	work(workCtx, s)

	if s.panicked != nil {
		panic(s.panicked)
	}
	if more := s.failures - len(s.errs); more > 0 {
		s.errs = append(s.errs, fmt.Errorf("and %d more failures", more))
	}
	if err := errors.Join(s.errs...); err == nil || !errors.Is(err, ctx.Err()) {
		s.errs = append(s.errs, ctx.Err())
	}
	return errors.Join(s.errs...)
}

func (s *sweep) note(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures++; s.failures <= keptErrors {
		s.errs = append(s.errs, err)
	}
}

func (s *sweep) catchPanic() {
	if value := recover(); value != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.panicked == nil {
			s.panicked = value
		}
		s.stop()
	}
}

// crew runs a sweep's tasks, Workers at a time.
type crew struct {
	sweep   *sweep
	slots   chan struct{}
	running sync.WaitGroup
}

func (s *sweep) newCrew() *crew { return &crew{sweep: s, slots: make(chan struct{}, Workers)} }

// do starts a task as soon as there is a slot for it.
func (c *crew) do(task func() error) {
	c.slots <- struct{}{}
	c.running.Go(func() {
		defer func() { <-c.slots }()
		defer c.sweep.catchPanic()
		c.sweep.note(task())
	})
}

// Sweep runs a task on each row of the ranges, many at once. Unless it is nil, wanted
// selects the rows by label.
func Sweep(ctx context.Context, ranges []Range, wanted func(label string) bool, task func(context.Context, Entry) error) error {
	return runSweep(ctx, func(ctx context.Context, s *sweep) {
		workers := s.newCrew()
		defer workers.running.Wait()
		for entry, err := range Scan(ctx, "", ranges...) {
			if s.note(err); err == nil && (wanted == nil || wanted(entry.Label)) {
				workers.do(func() error { return task(ctx, entry) })
			}
		}
	})
}
