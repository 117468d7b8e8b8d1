package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

// A subject is the operation or the order that a step is taken on.
type subject struct {
	Operation *operationData
	Order     *order
	Link      string

	decisions []payonce.Decision
	steps     []step
}

// Seen identifies what a person was shown. A form brings it back, so that nobody
// releases a hold or resolves a request other than the one that they looked at.
func (s subject) Seen() string {
	sum := sha256.New()
	if s.Operation != nil {
		sum.Write(s.Operation.Op.Request.Body)
	}
	return fmt.Sprintf("%d-%.8x", len(s.decisions), sum.Sum(nil))
}

// Latest is the last decision on the subject, if there is one.
func (s subject) Latest() *explain.Entry {
	if len(s.decisions) == 0 {
		return nil
	}
	return &explain.Decisions(s.decisions)[len(s.decisions)-1]
}

// Holds are those that a release would end.
func (s subject) Holds() []explain.Entry { return explain.Holds(s.decisions) }

// choices is the part of a subject's page from which steps are taken.
type choices struct {
	Resolutions, Holds []choice
	ReadOnly           bool
	// Done is the latest decision, on the page that follows a step.
	Done *explain.Entry
}

type choice struct{ Label, Link string }

func (v *visit) choicesOf(s subject) choices {
	var c choices
	for _, st := range s.steps {
		switch offer := (choice{st.Label, s.Link + "&step=" + st.Name}); {
		case !st.offered:
		case v.operator == "":
			c.ReadOnly = true
		case st.Final:
			c.Resolutions = append(c.Resolutions, offer)
		default:
			c.Holds = append(c.Holds, offer)
		}
	}
	if v.query.Has("done") {
		c.Done = s.Latest()
	}
	return c
}

type stepData struct {
	subject
	Step       step
	Form       *form
	Operator   string
	Zones      []zone
	Confirming bool
	Refusal    string
	// Closed is true if the step cannot be taken, so that there is no form.
	Closed bool
	// TooEarly warns that a request may still arrive.
	TooEarly string
}

// takeStep shows a step's form, checks it, has it confirmed if it is final, and
// takes it.
func (v *visit) takeStep(s subject) page {
	i := slices.IndexFunc(s.steps, func(st step) bool { return st.Name == v.query.Get("step") })
	switch {
	case v.operator == "":
		return problem(http.StatusForbidden, "You can only read here", "Nothing was changed. To hold, release or resolve, ask whoever runs this console for access.")
	case i < 0:
		return badLink()
	}
	st := s.steps[i]
	data := &stepData{subject: s, Step: st, Form: new(form), Operator: v.operator, Zones: zones(v.now)}
	show := func(status int) page { return page{template: "step", status: status, Heading: st.Title, Data: data} }
	if o := s.Operation; st.Final && !explain.IsFinal(o.Op) && (o.Op.SenderLive || st.AsksTime && o.Op.QuietAt.After(v.now)) {
		data.TooEarly = explain.TooEarly(o.Op, v.now)
	}

	posted := v.request.Method == http.MethodPost
	if posted {
		if err := v.request.ParseForm(); err != nil {
			return problem(http.StatusBadRequest, "The form could not be read", "Nothing was changed. It may be too long: go back and shorten it.")
		}
		data.Form = readForm(v.request.PostForm, st, v.operator, v.now)
	}
	f, done := data.Form, page{redirect: s.Link + "&done"}
	switch last := lastOf(s.decisions); {
	case posted && !st.Stops() && last.Action == st.action && last.Note == f.note && last.ResourceID == f.ResourceID:
		return done // a double click
	case !st.offered && (!posted || !st.Stops()): // a second person's hold is recorded too
		data.Closed, data.Refusal = true, v.closed(s, st)
		return show(http.StatusConflict)
	case !posted, f.editing:
		return show(http.StatusOK)
	case len(f.Errors) > 0:
		return show(http.StatusUnprocessableEntity)
	case !st.Stops() && f.seen != s.Seen():
		data.Refusal = "Nothing was changed, because someone changed this while you were looking at it. Read its history, and send the form again if you still mean to."
		return show(http.StatusConflict)
	case st.Final && !f.confirmed:
		data.Confirming = true
		return show(http.StatusOK)
	}

	err := st.take(v.ctx, v.client.Operations, f)
	if err == nil {
		return done
	}
	data.Refusal = explain.Refusal(err, v.reread(s), v.now)
	if errors.Is(err, payonce.ErrSenderLive) || errors.Is(err, payonce.ErrAlreadySettled) {
		return show(http.StatusConflict)
	}
	return show(http.StatusServiceUnavailable)
}

// closed says why a step is no longer on offer.
func (v *visit) closed(s subject, st step) string {
	switch {
	case s.Operation != nil && explain.IsFinal(s.Operation.Op):
		return explain.Refusal(payonce.ErrAlreadySettled, s.Operation.Op, v.now)
	case st.Stops():
		return "Nothing was changed, because it is already held."
	}
	return "Nothing was changed, because it has no hold of its own to release."
}

// reread returns the operation as it stands after a refusal, or failing that as
// it stood before.
func (v *visit) reread(s subject) payonce.Operation {
	if s.Operation == nil {
		return payonce.Operation{}
	}
	if op, err := v.client.Operations.Get(v.ctx, s.Operation.Op.RecordID); err == nil {
		return *op
	}
	return s.Operation.Op
}
