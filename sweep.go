package payonce

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

const (
	sweepWorkers = 32
	// keptErrors bounds the errors that a sweep returns one by one.
	keptErrors = 10
)

// sweep works through many records at once, in bounded memory. A failure on one
// does not stop the rest.
type sweep struct {
	slots   chan struct{}
	running sync.WaitGroup

	mu       sync.Mutex
	errs     []error
	failures int
}

func startSweep() *sweep { return &sweep{slots: make(chan struct{}, sweepWorkers)} }

// do starts a task as soon as there is a slot for it.
func (s *sweep) do(task func() error) {
	s.slots <- struct{}{}
	s.running.Go(func() {
		defer func() { <-s.slots }()
		s.note(task())
	})
}

// each calls visit for the account's records with the label, until the context
// ends.
func (s *sweep) each(ctx context.Context, l ledger, label string, visit func(Record)) {
	if ctx.Err() != nil {
		return
	}
	for stored, err := range l.scan(ctx, l.idPrefix, label) {
		if err != nil || ctx.Err() != nil {
			s.note(err)
			return
		}
		visit(stored)
	}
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

// finish waits for the tasks and returns their errors, with the context's.
func (s *sweep) finish(ctx context.Context) error {
	s.running.Wait()
	if more := s.failures - len(s.errs); more > 0 {
		s.errs = append(s.errs, fmt.Errorf("and %d more failures", more))
	}
	if err := errors.Join(append(s.errs, ctx.Err())...); err != nil {
		return fmt.Errorf("payonce: %w", err)
	}
	return nil
}
