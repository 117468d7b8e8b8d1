package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/payonce/payonce"
)

const pageSize = 50

// scanLimit is how many settled records one page looks through for its matches.
var scanLimit = 20_000

type listData struct {
	View view
	Kind payonce.Kind
	Age  string

	Views []view
	Kinds []payonce.Kind
	Bands []band

	Rows []row
	// ByAge lists are counted: Total rows, of which this page has From to To.
	ByAge           bool
	From, To, Total int
	First, Next     string // links
	Empty           bool
}

func (d *listData) matches(op payonce.Operation, now time.Time) bool {
	// An unreadable record could be of any kind or age.
	return op.State == "" || (d.Kind == "" || op.Kind == d.Kind) && (d.Age == "" || bands[bandOf(op, now)].Name == d.Age)
}

func (d *listData) link(pairs ...string) string {
	return link("list", append([]string{"show", d.View.Name, "kind", string(d.Kind), "age", d.Age}, pairs...)...)
}

func (v *visit) list() page {
	data := &listData{Kind: payonce.Kind(v.query.Get("kind")), Age: v.query.Get("age"), Views: views, Kinds: payonce.Kinds(), Bands: bands}
	show := cmp.Or(v.query.Get("show"), waitingView.Name)
	i := slices.IndexFunc(views, func(w view) bool { return w.Name == show })
	after := place{RecordID: v.query.Get("after")}
	badTime := v.query.Has("began") && after.Began.UnmarshalText([]byte(v.query.Get("began"))) != nil
	if i < 0 || badTime || data.Kind != "" && !slices.Contains(data.Kinds, data.Kind) ||
		data.Age != "" && !slices.ContainsFunc(bands, func(b band) bool { return b.Name == data.Age }) {
		return badLink()
	}
	data.View = views[i]
	if after.RecordID != "" {
		data.First = data.link()
	}

	read := v.listByID
	if data.ByAge = data.View.has != nil; data.ByAge {
		read = v.listByAge
	}
	err := read(data, after)
	if err == nil && len(data.Rows) == 0 {
		data.Empty, err = v.empty()
	}
	if err != nil {
		return v.failure(err)
	}
	return page{template: "list", Heading: "Operations", Tab: "list", Data: data}
}

// listByAge reads all the unsettled operations, to count them and put the oldest
// first.
func (v *visit) listByAge(data *listData, after place) error {
	rest := oldest{limit: pageSize}
	for op, err := range v.client.Operations.All(v.ctx, payonce.Filter{Unsettled: true}) {
		if err != nil {
			return err
		}
		if !data.View.has(op) || !data.matches(op, v.now) {
			continue
		}
		data.Total++
		if placeOf(op).compare(after) > 0 {
			rest.add(op)
		}
	}
	before := data.Total - rest.given
	data.Rows, data.From, data.To = rest.rows, before+1, before+len(rest.rows)
	if data.To < data.Total {
		last := data.Rows[len(data.Rows)-1]
		data.Next = data.link("after", last.RecordID, "began", last.Began.Format(time.RFC3339Nano))
	}
	return nil
}

// listByID reads only as far as it needs for one page.
func (v *visit) listByID(data *listData, after place) error {
	scanned, last := 0, ""
	for op, err := range v.client.Operations.All(v.ctx, payonce.Filter{State: data.View.state, After: after.RecordID}) {
		if err != nil {
			return err
		}
		matches := data.matches(op, v.now)
		if scanned == scanLimit || matches && len(data.Rows) == pageSize {
			data.Next = data.link("after", last)
			break
		}
		if matches {
			data.Rows = append(data.Rows, rowOf(op))
		}
		scanned, last = scanned+1, op.RecordID
	}
	return nil
}
