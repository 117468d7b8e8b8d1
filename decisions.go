package payonce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/ledger"
	"github.com/payonce/payonce/internal/op"
)

// Reasons for which a decision is refused.
var (
	// ErrSenderLive means that a request may still reach the provider or, against
	// [NotRun], may have reached it since it was asked. A crashed call counts for
	// ten minutes past its deadline, and any other that may have run for ten
	// minutes past its end, since clocks differ. See [Operation.QuietAt].
	// Whatever a restore has lost counts for fifteen minutes past [Operations.Restored].
	ErrSenderLive = op.ErrSenderLive

	// ErrAlreadySettled means that the operation has a different final outcome.
	ErrAlreadySettled = op.ErrAlreadySettled
)

// Note says who made a decision, and why. By is required. Each is at most 2 KiB.
type Note struct {
	By     string
	Reason string
}

func (n Note) trimmed() op.Note { return op.Note{By: body.Trim(n.By), Reason: body.Trim(n.Reason)} }

// Action is what a person decided.
type Action string

// The actions.
const (
	ActionHold         Action = "hold"
	ActionRelease      Action = "release"
	ActionRan          Action = "ran"
	ActionNotRun       Action = "not_run"
	ActionRestored     Action = "restored"
	ActionRestoreEnded Action = "restore_ended"
	ActionAsked        Action = "asked" // for a call: see WithNote
)

// Decision is an entry in a history.
type Decision struct {
	Time   time.Time
	Action Action
	Note
	// ResourceID is what was given to [Ran].
	ResourceID string
}

func newDecisions(stored []op.Decision) (decisions []Decision) {
	for _, d := range stored {
		decisions = append(decisions, Decision{Time: d.Time, Action: Action(d.Action), Note: Note(d.Note), ResourceID: d.ResourceID})
	}
	return decisions
}

// Hold stops an operation that is not final, a freed key too, in every process: no
// request for it starts more than a second after Hold returns. One that is already on
// its way may still succeed, and is recorded. Calls get [ErrHeld] until
// [Operations.Release] or [Operations.Resolve].
//
// For a check that is in a [Group], Hold is [Operations.HoldGroup], since the group's
// payout rests on it. Only [Operations.ReleaseGroup] ends that.
func (o Operations) Hold(ctx context.Context, recordID string, note Note) error {
	l, s, err := o.load(ctx, recordID)
	if err != nil {
		return failed(err)
	}
	r, hold := s.Record, switching(op.ActionHold, note)
	if !r.HeldAsGroup() {
		return refused("holding", r.ID, o.decide(ctx, l, s, hold))
	}
	if _, refusal := hold(r, time.Now()); refusal != nil {
		return refused("holding", r.ID, refusal)
	}
	return o.HoldGroup(ctx, r.Group.Name, note)
}

// Release undoes an operation's own hold, so that a repeat or Recover may send it again.
// It does nothing to one that is not held, and returns [ErrHeld] for a check whose only
// hold is its group's.
func (o Operations) Release(ctx context.Context, recordID string, note Note) error {
	l, s, err := o.load(ctx, recordID)
	if err != nil {
		return failed(err)
	}
	r := s.Record
	if r.HeldAsGroup() && !r.Held {
		group, err := o.GroupStatus(ctx, r.Group.Name)
		if err != nil {
			return err
		}
		if group.InForce {
			return refused("releasing", r.ID, fmt.Errorf("the hold is on its whole group, so use ReleaseGroup: %w", ErrHeld))
		}
	}
	return refused("releasing", r.ID, o.decide(ctx, l, s, switching(op.ActionRelease, note)))
}

// Resolution is what a person found out: [Ran] or [NotRun].
type Resolution struct{ found op.Resolution }

// Ran says that the operation took effect and made the given resource. The ID may
// be empty only where the answer need not have one, as for a deletion.
func Ran(resourceID string) Resolution {
	return Resolution{op.Resolution{Action: op.ActionRan, ResourceID: body.Trim(resourceID)}}
}

// NotRun says that the operation had not taken effect as of the time at which the
// provider was asked. Give that time, not the present: a retry may have paid
// since, and Resolve refuses if one can have.
func NotRun(asOf time.Time) Resolution {
	return Resolution{op.Resolution{Action: op.ActionNotRun, AsOf: asOf}}
}

// With adds who found it out, and how, for the operation's history.
func (res Resolution) With(note Note) Resolution {
	res.found.Note = note.trimmed()
	return res
}

// Resolve settles an operation for good, so that its key is never sent again, and
// ends its hold. A repeat of the call then gets a result with only the ID after
// [Ran], and [ErrKeyClosed] after [NotRun]; Recover reports it. If it is already
// settled that way, Resolve does nothing. A second Ran corrects the ID of the first.
func (o Operations) Resolve(ctx context.Context, recordID string, resolution Resolution) error {
	l, s, err := o.load(ctx, recordID)
	if err != nil {
		return failed(err)
	}
	return refused("resolving", s.Record.ID, o.decide(ctx, l, s, func(r op.Record, now time.Time) (_ op.Record, err error) {
		// After each read of the record, which may be the first to come from a restored store.
		if resolution.found.RestoredAt, err = l.RestoredAt(ctx); err != nil {
			return r, err
		}
		return r.Resolve(resolution.found, now)
	}))
}

// Adopt is Resolve with [Ran] for a request that need not have a record: one that ran
// before the KeyStore was in use, or in commits that it lost. It needs [WithKey]. If
// the key has another request, the error matches [ErrKeyConflict].
func (o Operations) Adopt(ctx context.Context, req Request, ran Resolution, opts ...CallOption) error {
	if _, err := o.ledgers(); err != nil {
		return failed(err)
	}
	c, err := o.client.freeze(ctx, req.draft(), opts)
	if err == nil && (c.Generated || c.Key == "") {
		err = errors.New("Adopt needs WithKey, and a request that takes a key")
	}
	if err != nil {
		return c.newError(ErrInvalidRequest, err)
	}
	if class, err := c.checkKeyEnds(ctx); err != nil {
		return c.newError(class, err)
	}
	l := c.account.ledger
	err = o.decide(ctx, l, l.Absent(c.recordID), func(r op.Record, now time.Time) (op.Record, error) {
		return r.Adopt(c.Call, ran.found, now)
	})
	if errors.Is(err, op.ErrOtherRequest) {
		return c.newError(ErrKeyConflict, &KeyConflictError{Provider: req.Provider, Key: c.Key, Local: true})
	}
	return refused("adopting", c.recordID, err)
}

// Status is the standing of a group's hold, or of [Operations.Restored].
type Status struct {
	Name      string
	InForce   bool
	Decisions []Decision
	// RestoredAt is when Restored was last called, even if that has been ended.
	RestoredAt time.Time
}

// HoldGroup stops every operation of a [Group] as Hold does, those yet to be begun
// too. Only [Operations.ReleaseGroup] ends that.
func (o Operations) HoldGroup(ctx context.Context, name string, note Note) error {
	return o.setMark(ctx, op.GroupMark, name, switching(op.ActionHold, note))
}

// ReleaseGroup undoes HoldGroup. An operation that is held by itself stays held.
func (o Operations) ReleaseGroup(ctx context.Context, name string, note Note) error {
	return o.setMark(ctx, op.GroupMark, name, switching(op.ActionRelease, note))
}

// GroupStatus says whether a group is held, and by whom.
func (o Operations) GroupStatus(ctx context.Context, name string) (*Status, error) {
	return o.markStatus(ctx, op.GroupMark, name)
}

// HeldGroups yields the groups that are held.
func (o Operations) HeldGroups(ctx context.Context) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		namespaces, err := o.namespaces()
		if err != nil {
			yield(Status{}, failed(err))
			return
		}
		for mark, err := range namespaces[0].HeldGroups(ctx) {
			if !yield(newStatus(mark), failed(err)) {
				return
			}
		}
	}
}

// Restored is for after a restore, a failover that lost commits, or the adoption of a
// store: call it before anything is sent. It holds every open operation. Until
// [Operations.EndRestored], no process calls a caller's key not executed on the
// store's word alone, and package payout pays nothing. If it fails, call it again.
func (o Operations) Restored(ctx context.Context, note Note) error {
	hold := switching(op.ActionRestored, note)
	if err := o.setMark(ctx, op.StoreMark, op.RestoredMark, hold); err != nil {
		return err
	}
	ledgers, _ := o.ledgers() // setMark has checked
	return failed(ledger.Sweep(ctx, ledger.Ranges(ledgers, op.LabelsOf(op.StateOpen)...), nil, func(ctx context.Context, entry ledger.Entry) error {
		s, err := entry.Ledger.Load(ctx, entry.ID)
		if err != nil {
			return err
		}
		return o.decide(ctx, *entry.Ledger, s, func(r op.Record, now time.Time) (op.Record, error) {
			if !r.Undecided() {
				return r, nil
			}
			return hold(r, now)
		})
	}))
}

// EndRestored says that a person has brought the store up to date with what the providers
// had run by asOf. That must be fifteen minutes after Restored, since a request that the store
// lost may land until then; an earlier time gets [ErrSenderLive]. It releases no operation.
func (o Operations) EndRestored(ctx context.Context, asOf time.Time, note Note) error {
	return o.setMark(ctx, op.StoreMark, op.RestoredMark, func(mark op.Record, now time.Time) (op.Record, error) {
		return mark.EndRestore(asOf, note.trimmed(), now)
	})
}

// RestoredStatus says whether Restored is in force, and by whom.
func (o Operations) RestoredStatus(ctx context.Context) (*Status, error) {
	return o.markStatus(ctx, op.StoreMark, op.RestoredMark)
}

// Register notes in the store that the client's namespaces are meant, so that a tool
// can refuse a mistyped one: under that, every key would be new.
func (o Operations) Register(ctx context.Context) error {
	namespaces, err := o.namespaces()
	for _, l := range namespaces {
		err = cmp.Or(err, l.Register(ctx))
	}
	return failed(err)
}

// Registered reports whether Register has been called for all the client's namespaces.
func (o Operations) Registered(ctx context.Context) (bool, error) {
	namespaces, err := o.namespaces()
	for _, l := range namespaces {
		if mark, err := l.Mark(ctx, op.StoreMark, op.RegisteredMark); err != nil || mark.Record.Version == 0 {
			return false, failed(err)
		}
	}
	return err == nil, failed(err)
}

// decision is a person's change to a record, or its refusal.
type decision func(op.Record, time.Time) (op.Record, error)

func switching(action op.Action, note Note) decision {
	return func(r op.Record, now time.Time) (op.Record, error) {
		return r.Switch(op.Decision{Action: action, Note: note.trimmed()}, now)
	}
}

func refused(doing, what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("payonce: %s %q: %w", doing, what, err)
}

// decide stores a decision, and tells the hook and the logger if it is new.
func (o Operations) decide(ctx context.Context, l ledger.Ledger, from ledger.Snapshot, d decision) error {
	var changed bool
	s, refusal, err := ledger.Update(ctx, l, from, func(r op.Record, now time.Time) (op.Record, error) {
		next, refusal := d(r, now)
		changed = len(next.Decisions) > len(r.Decisions)
		return next, refusal
	})
	if err = cmp.Or(refusal, err); err != nil || !changed {
		return err
	}
	r := s.Record
	e := Event{Kind: EventDecision, Key: r.Key, RecordID: r.ID, Decision: &newDecisions(r.Decisions[len(r.Decisions)-1:])[0]}
	if r.Path != "" {
		e.Provider, e.Method, e.Endpoint, e.Path = Provider(r.Provider.Name), r.Method, r.Endpoint().Pattern, r.Request().Route()
	}
	o.client.emit(ctx, e)
	return nil
}

// namespaces returns a ledger of marks for each of the client's namespaces.
func (o Operations) namespaces() ([]ledger.Ledger, error) {
	ledgers, err := o.ledgers()
	for i, l := range ledgers {
		ledgers[i] = l.ForMarks()
	}
	return slices.CompactFunc(ledgers, func(a, b ledger.Ledger) bool { return a.Namespace == b.Namespace }), err
}

func (o Operations) setMark(ctx context.Context, kind op.MarkKind, name string, d decision) error {
	namespaces, err := o.namespaces()
	if err = cmp.Or(err, Group{Name: name}.check()); err != nil {
		return failed(err)
	}
	for _, l := range namespaces {
		mark, err := l.Mark(ctx, kind, name)
		if err == nil {
			err = o.decide(ctx, l, mark, d)
		}
		if err != nil {
			return refused("deciding on", name, err)
		}
	}
	return nil
}

func (o Operations) markStatus(ctx context.Context, kind op.MarkKind, name string) (*Status, error) {
	namespaces, err := o.namespaces()
	if err != nil {
		return nil, failed(err)
	}
	l := namespaces[0]
	l.Patient = true
	mark, err := l.MergedMark(ctx, kind, name)
	if err != nil {
		return nil, failed(err)
	}
	status := newStatus(mark)
	return &status, nil
}

func newStatus(mark op.Record) Status {
	return Status{Name: mark.Key, InForce: mark.Held, Decisions: newDecisions(mark.Decisions), RestoredAt: mark.RestoredAt()}
}
