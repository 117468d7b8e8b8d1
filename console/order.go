package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// An order is one of package payout's, or else a group of the merchant's own, of
// which only the hold can be read.
type order struct {
	ID, Link         string
	IsGroup, Held    bool
	Verdict, Grounds string
	Standing         explain.Standing
	Rows             []row
	History          []explain.Entry
	// Namesakes have its ID as their key, and are no part of it.
	Namesakes []row
	Empty     bool
	choices

	decisions     []payonce.Decision
	hold, release func(ctx context.Context, id string, note payonce.Note) error
}

// Noun is what to call it in a sentence.
func (o *order) Noun() string {
	if o.IsGroup {
		return "group"
	}
	return "order"
}

func groupLink(name string) string {
	if id, ok := payout.OrderID(name); ok {
		return link("order", "id", id)
	}
	return link("group", "id", name)
}

func (v *visit) order() page {
	id, read := v.query.Get("id"), v.readGroup
	if v.query.Get("page") == "order" {
		id, read = payonce.Trim(id), v.readOrder
	} else if id == "" {
		return badLink()
	}
	o, err := read(id)
	if err == nil {
		err = v.readWarnings(o, id)
	}
	switch {
	case errors.Is(err, explain.ErrNoOrder):
		return page{template: "problem", status: http.StatusBadRequest, Heading: "That order cannot be looked up", Tab: "orders",
			Data: problemData{Advice: "Nothing was read or held. Check what you typed. If it is right, give an engineer the cause below.", Cause: err.Error()}}
	case err != nil:
		return v.failure(err)
	}

	s := subject{Order: o, Link: o.Link, decisions: o.decisions, steps: orderSteps(o)}
	if v.query.Has("step") {
		return v.takeStep(s)
	}
	o.choices = v.choicesOf(s)
	return page{template: "order", Heading: o.ID, Tab: "orders", Data: o}
}

// readWarnings finds the signs that a hold would not stop what the person has in mind.
func (v *visit) readWarnings(o *order, typed string) error {
	if !o.IsGroup {
		namesakes, err := v.client.Operations.Find(v.ctx, typed)
		if err != nil {
			return err
		}
		o.Namesakes = rowsOf(namesakes)
	}
	var err error
	o.Empty, err = v.empty()
	return err
}

func (v *visit) readOrder(id string) (*order, error) {
	record, err := explain.LookupOrder(v.ctx, v.client, id)
	if err != nil {
		return nil, err
	}
	orders := payout.NewOrders(v.client)
	o := &order{
		ID: record.ID, Link: link("order", "id", record.ID), Held: record.Held,
		Rows: rowsOf(slices.Concat(record.Withdrawals, record.Checks)), History: explain.Decisions(record.Decisions),
		decisions: record.Decisions, hold: orders.Hold, release: orders.Release,
	}
	o.Standing, o.Verdict, o.Grounds = explain.OrderVerdict(record)
	return o, nil
}

func (v *visit) readGroup(name string) (*order, error) {
	ops := v.client.Operations
	status, err := ops.GroupStatus(v.ctx, name)
	if err != nil {
		return nil, err
	}
	return &order{
		ID: name, Link: link("group", "id", name), IsGroup: true, Held: status.InForce, History: explain.Decisions(status.Decisions),
		Standing: explain.NotRun, Verdict: "Your system ties operations together under this name.", Grounds: "To see whether one of them ran, search for its key.",
		decisions: status.Decisions, hold: ops.HoldGroup, release: ops.ReleaseGroup,
	}, nil
}

type heldOrdersData struct {
	Orders      []heldOrder
	Total       int
	First, Next string
	MayHold     bool
}

type heldOrder struct {
	Name, Link string
	Hold       *payonce.Decision
}

func (v *visit) heldOrders() page {
	skip, err := strconv.Atoi(v.query.Get("skip"))
	if v.query.Has("skip") && (err != nil || skip < 0) {
		return badLink()
	}
	data, err := v.readHeldOrders(skip, pageSize)
	if err != nil {
		return v.failure(err)
	}
	return page{template: "orders", Heading: "Orders", Tab: "orders", Data: data}
}

func (v *visit) readHeldOrders(skip, limit int) (heldOrdersData, error) {
	data := heldOrdersData{MayHold: v.operator != ""}
	for status, err := range v.client.Operations.HeldGroups(v.ctx) {
		if err != nil {
			return data, err
		}
		if data.Total++; data.Total > skip && len(data.Orders) < limit {
			name := status.Name
			if id, ok := payout.OrderID(name); ok {
				name = id
			}
			data.Orders = append(data.Orders, heldOrder{name, groupLink(status.Name), lastOf(status.Decisions)})
		}
	}
	if skip > 0 {
		data.First = link("orders")
	}
	if shown := skip + len(data.Orders); shown < data.Total {
		data.Next = link("orders", "skip", strconv.Itoa(shown))
	}
	return data, nil
}
