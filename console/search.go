package console

import (
	"errors"
	"net/http"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

type searchData struct {
	Text string
	Rows []row
	// Order is set if the text is the ID of an order that is known, and
	// MayBeOrder if it could be one.
	Order      *order
	MayBeOrder bool
}

func (v *visit) search() page {
	data := &searchData{Text: payonce.Trim(v.query.Get("q"))}
	result := page{template: "search", Heading: "Search", Data: data}
	if data.Text == "" {
		return result
	}

	o, err := v.readOrder(data.Text)
	if err != nil && !errors.Is(err, explain.ErrNoOrder) {
		return v.failure(err)
	}
	if data.MayBeOrder = err == nil; data.MayBeOrder && (len(o.Rows) > 0 || len(o.History) > 0) {
		data.Order = o
	}
	found, err := explain.Search(v.ctx, v.client, data.Text, nil)
	switch {
	case err != nil && (data.Order == nil || !errors.Is(err, explain.ErrEmpty)):
		return v.failure(err)
	case data.Order != nil && len(found) == len(o.Rows):
		return page{redirect: o.Link}
	case data.Order == nil && len(found) == 1:
		return page{redirect: link("operation", "id", found[0].RecordID)}
	case len(found) == 0:
		result.status = http.StatusNotFound
	}
	data.Rows = rowsOf(found)
	return result
}
