package payonce

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"
)

// Reasons for which [Operations.Resolve] refuses.
var (
	// ErrSenderLive means that a request may still reach the provider or, against
	// [NotRun], may have reached it since it was asked. A crashed call counts for
	// ten minutes past its deadline, and any other that may have run for ten
	// minutes past its end, since clocks differ.
	ErrSenderLive = errors.New("a request under this key may still land, or may have since you asked; wait ten minutes and ask the provider again")

	// ErrAlreadySettled means that the operation has a different final outcome.
	ErrAlreadySettled = errors.New("the operation is already settled")
)

// Resolution is what a person found out: [Ran] or [NotRun].
type Resolution struct {
	state      State
	resourceID string
	asOf       time.Time
}

// Ran says that the operation took effect and made the given resource. The ID may
// be empty only where the answer need not have one, as for a deletion.
func Ran(resourceID string) Resolution {
	return Resolution{state: StateSucceeded, resourceID: trim(resourceID)}
}

// NotRun says that the operation had not taken effect as of the time at which the
// provider was asked. Give that time, not the present: a retry may have paid
// since, and Resolve refuses if one can have.
func NotRun(asOf time.Time) Resolution {
	return Resolution{state: StateClosed, asOf: asOf}
}

// Resolve settles an operation for good, so that its key is never sent again. A
// repeat of the call then gets a result with only the ID after [Ran], and
// [ErrKeyClosed] after [NotRun]. If it is already settled that way, Resolve does
// nothing.
func (o Operations) Resolve(ctx context.Context, recordID string, resolution Resolution) error {
	l, r, err := o.load(ctx, recordID)
	if err != nil {
		return fmt.Errorf("payonce: %w", err)
	}
	var refusal error
	_, err = l.update(ctx, r, func(r *record, now time.Time) bool {
		refusal = nil
		if resolution.agrees(r) {
			return false
		}
		if refusal = resolution.check(r, endpointOf(r.request(l.name)), now); refusal != nil {
			return false
		}
		r.settle(resolution.state, reasonResolved, false)
		r.ResourceID, r.Error = resolution.resourceID, nil
		return true
	})
	if err = errors.Join(refusal, err); err != nil {
		return fmt.Errorf("payonce: resolving %q: %w", r.id, err)
	}
	return nil
}

// agrees reports whether the record already says the same, for good.
func (res Resolution) agrees(r *record) bool {
	return r.State == res.state && r.ResourceID == res.resourceID || r.State == StateRejected && res.state == StateClosed
}

func (res Resolution) check(r *record, e *endpoint, now time.Time) error {
	switch {
	case res.state == "":
		return errors.New("the Resolution must come from Ran or NotRun")
	case res.state == StateSucceeded && res.resourceID == "" && e.idField != "":
		return errors.New("Ran needs the resource's ID")
	case res.state == StateClosed && (res.asOf.IsZero() || res.asOf.Sub(now) > liveGrace):
		return errors.New("NotRun needs the time, in the past, at which the provider was asked")
	case len(res.resourceID) > maxPathLength || !utf8.ValidString(res.resourceID):
		return errors.New("the resource's ID must be UTF-8 of at most 8 KiB")
	case r.State == StateSucceeded:
		return fmt.Errorf("%w: it ran as %q", ErrAlreadySettled, r.ResourceID)
	case r.State == StateRejected, r.State == StateClosed:
		return fmt.Errorf("%w as %s", ErrAlreadySettled, r.State)
	case r.hasLiveSender(now), res.state == StateClosed && r.mayRunAfter(earlier(res.asOf, now)):
		return ErrSenderLive
	}
	return nil
}
