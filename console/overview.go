package console

import (
	"slices"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

type overviewData struct {
	Tiles      []tile
	Chart      []bar
	Waiting    int
	Oldest     []row // of those that wait for a person
	ForPerson  int
	HeldOrders heldOrdersData
	Empty      bool
}

// A tile counts the operations of one view.
type tile struct {
	View    view
	Meaning string
	Count   int
	Oldest  time.Time
}

func (t *tile) add(op payonce.Operation) {
	t.Count++
	if began := explain.Began(op); !began.IsZero() && (t.Oldest.IsZero() || began.Before(t.Oldest)) {
		t.Oldest = began
	}
}

// overview reads the unsettled operations once, and no others.
func (v *visit) overview() page {
	const rows, orders = 6, 5
	data := overviewData{Chart: newChart(), Tiles: []tile{
		{View: reviewView, Meaning: "May have run. A person must ask the provider."},
		{View: heldView, Meaning: "Stopped by a person, until released or resolved."},
		{View: unconfirmedView, Meaning: "No answer yet. Your system can still settle these."},
		{View: unreportedView, Meaning: "Your system has yet to hear how these stand."},
	}}
	forPerson := oldest{limit: rows}
	for op, err := range v.client.Operations.All(v.ctx, payonce.Filter{Unsettled: true}) {
		if err != nil {
			return v.failure(err)
		}
		for i := range data.Tiles {
			if t := &data.Tiles[i]; t.View.has(op) {
				t.add(op)
			}
		}
		if waitingView.has(op) {
			data.Waiting++
			data.Chart[bandOf(op, v.now)].add(explain.StandingOf(op))
		}
		if reviewView.has(op) || heldView.has(op) {
			forPerson.add(op)
		}
	}
	data.Oldest, data.ForPerson = forPerson.rows, forPerson.given
	scale(data.Chart)

	var err error
	if data.HeldOrders, err = v.readHeldOrders(0, orders); err != nil {
		return v.failure(err)
	}
	if data.Waiting == 0 {
		if data.Empty, err = v.empty(); err != nil {
			return v.failure(err)
		}
	}
	return page{template: "overview", Heading: "Overview", Tab: "overview", Data: data}
}

// A bar is the waiting operations of one age, stacked by their standing.
type bar struct {
	Band  band
	Count int
	Parts []part
	Top   float64
}

// A part's Top and Height are in hundredths of the chart's height, from its top.
type part struct {
	Standing    explain.Standing
	Label       string
	Count       int
	Top, Height float64
}

func newChart() []bar {
	chart := make([]bar, len(bands))
	for i, b := range bands {
		chart[i] = bar{Band: b, Parts: []part{
			{Standing: explain.Review, Label: reviewView.Label},
			{Standing: explain.Held, Label: heldView.Label},
			{Standing: explain.Unconfirmed, Label: unconfirmedView.Label},
		}}
	}
	return chart
}

func (b *bar) add(s explain.Standing) {
	b.Count++
	b.Parts[slices.IndexFunc(b.Parts, func(p part) bool { return p.Standing == s })].Count++
}

func scale(chart []bar) {
	// One operation among thousands must still be seen, and a bar's count stands above it.
	const least, room = 2.0, 80.0
	tallest := 1
	for _, b := range chart {
		tallest = max(tallest, b.Count)
	}
	for i := range chart {
		b := &chart[i]
		b.Top = 100
		for j := range b.Parts {
			if p := &b.Parts[j]; p.Count > 0 {
				p.Height = max(least, room*float64(p.Count)/float64(tallest))
				b.Top -= p.Height
				p.Top = b.Top
			}
		}
	}
}
