package console

import (
	"errors"
	"net/http"
	"strings"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

type operationData struct {
	Op                     payonce.Operation
	Row                    row
	Verdict, Grounds, Next string
	OrderLink              string
	Timeline               []explain.Entry
	Body                   string
	choices
}

func (v *visit) operation() page {
	op, err := v.client.Operations.Get(v.ctx, v.query.Get("id"))
	if errors.Is(err, payonce.ErrNoRecord) {
		if err = explain.CheckNotEmpty(v.ctx, v.client); err == nil {
			return problem(http.StatusNotFound, "No record has this ID",
				"That does not show that nothing was paid: the link may be cut short, or be for another environment. Search for the key or the order's ID.")
		}
	}
	if err != nil {
		return v.failure(err)
	}

	data := &operationData{
		Op: *op, Row: rowOf(*op), Timeline: explain.Timeline(*op), Body: excerpt(op.Request.Body),
		Verdict: explain.Verdict(*op), Grounds: explain.Grounds(*op), Next: explain.Next(*op, v.now),
	}
	if op.Group.Name != "" {
		data.OrderLink = groupLink(op.Group.Name)
	}
	s := subject{Operation: data, Link: link("operation", "id", op.RecordID), decisions: op.History.Decisions, steps: operationSteps(*op)}
	if v.query.Has("step") {
		return v.takeStep(s)
	}
	data.choices = v.choicesOf(s)
	return page{template: "operation", Heading: explain.Kind(op.Kind) + " " + data.Row.Name, Tab: "list", Data: data}
}

// excerpt is the start of a request's body, which can be many megabytes.
func excerpt(body []byte) string {
	const limit = 4 << 10
	if len(body) <= limit {
		return string(body)
	}
	return strings.ToValidUTF8(string(body[:limit]), "") + " … (the first 4 KiB)"
}
