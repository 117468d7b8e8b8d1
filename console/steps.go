package console

import (
	"context"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

// A step is something that a person can decide.
type step struct {
	Name   string // in its link
	Label  string // on the button that leads to it
	Title  string // on its page, and on the button that takes it
	Effect string

	// Final steps are shown for confirmation before they are taken.
	Final            bool
	AsksID, AsksTime bool
	needsID          bool

	action  payonce.Action
	offered bool
	take    func(context.Context, payonce.Operations, *form) error
}

// Stops reports whether it is a hold. A hold can do no harm and may be urgent, so
// it needs no reason and is taken whatever has changed meanwhile.
func (s step) Stops() bool { return s.action == payonce.ActionHold }

func operationSteps(op payonce.Operation) []step {
	id, provider, open := op.RecordID, explain.Provider(op), !explain.IsFinal(op)
	ran := step{
		Name: "ran", Label: "It ran", Title: "Resolve as run", action: payonce.ActionRan, offered: open, Final: true, AsksID: true,
		needsID: op.Kind == payonce.KindWithdrawal || op.Kind == payonce.KindDeposit || op.Kind == payonce.KindCharge || op.Kind == payonce.KindCheck,
		Effect:  "Do this only if " + provider + " has confirmed that it ran. It will never be sent again, and your system will be told that it succeeded.",
		take: func(ctx context.Context, ops payonce.Operations, f *form) error {
			return ops.Resolve(ctx, id, payonce.Ran(f.ResourceID).With(f.note))
		},
	}
	notRun := step{
		Name: "not-run", Label: "It did not run", Title: "Resolve as not run", action: payonce.ActionNotRun, offered: open, Final: true, AsksTime: true,
		Effect: "Do this only if " + provider + " has confirmed that it did not run. Its key is closed for good, and your system may then try again under a new key: if it did run, it would run twice.",
		take: func(ctx context.Context, ops payonce.Operations, f *form) error {
			return ops.Resolve(ctx, id, payonce.NotRun(f.AskedAt).With(f.note))
		},
	}
	if op.Kind == payonce.KindWithdrawal {
		ran.Label, notRun.Label = "It went out", "It did not go out"
	}
	if explain.RanBy(op) != nil {
		ran.Label, ran.Title, ran.offered = "Correct the ID", "Correct the ID", true
		ran.Effect = "It stays resolved as run. Your system will be told the new ID, and the history keeps the old one."
	}

	hold := "Within a second, no new request for it starts. One that was already sent may still take effect. You can release it later."
	if op.Group.Name != "" && explain.IsCheck(op) {
		hold += " This holds its whole order."
	} else if op.Group.Name != "" {
		hold += " This covers one key: to stop its order under every key, hold the order."
	}
	return []step{ran, notRun, {
		Name: "hold", Label: "Hold", Title: "Hold it", action: payonce.ActionHold, offered: open && !op.Held, Effect: hold,
		take: func(ctx context.Context, ops payonce.Operations, f *form) error { return ops.Hold(ctx, id, f.note) },
	}, {
		Name: "release", Label: "Release", Title: "Release it", action: payonce.ActionRelease, offered: op.Held, Effect: explain.AfterRelease(op),
		take: func(ctx context.Context, ops payonce.Operations, f *form) error { return ops.Release(ctx, id, f.note) },
	}}
}

func orderSteps(o *order) []step {
	noun := o.Noun()
	return []step{{
		Name: "hold", Label: "Hold " + noun, Title: "Hold this " + noun, action: payonce.ActionHold, offered: !o.Held,
		Effect: "Within a second, no new request starts for it, under any key, until it is released. One that was already sent may still take effect.",
		take:   func(ctx context.Context, _ payonce.Operations, f *form) error { return o.hold(ctx, o.ID, f.note) },
	}, {
		Name: "release", Label: "Release " + noun, Title: "Release this " + noun, action: payonce.ActionRelease, offered: o.Held,
		Effect: "If it is not paid yet, your system may pay it at once.",
		take:   func(ctx context.Context, _ payonce.Operations, f *form) error { return o.release(ctx, o.ID, f.note) },
	}}
}
