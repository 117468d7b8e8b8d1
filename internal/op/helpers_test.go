package op_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/op"
)

const (
	key        = "order-1"
	resourceID = "res_1"
)

var (
	epoch   = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	onCall  = op.Note{By: "on-call", Reason: "ticket 4471"}
	payouts = op.NewScope(op.Aeses, "shop")

	created     = op.Answer{Status: 201, IsResource: true, ResourceID: resourceID, Body: []byte(`{"id":"res_1"}`)}
	lost        = op.Answer{Lost: true}
	unconnected = op.Answer{Lost: true, NeverConnected: true}
	invalid     = failure(400, "invalid_request")
	noFunds     = failure(402, "insufficient_funds")
)

// failure is a whole answer that is no success. With a code it is in Aeses's envelope.
func failure(status int, code string) op.Answer {
	f := &op.Failure{Status: status, Code: code}
	if code != "" {
		f.Type = "error"
	}
	return op.Answer{Status: status, Failure: f, Enveloped: code != ""}
}

func flat(a op.Answer) op.Answer {
	a.Enveloped = false
	return a
}

func replayed(a op.Answer) op.Answer {
	a.Replayed = true
	return a
}

func resent(a op.Answer) op.Answer {
	a.Resent = true
	return a
}

func evidence(e *op.Endpoint, answers ...op.Answer) (ev op.Evidence) {
	for _, a := range answers {
		ev = ev.With(e, a, epoch)
	}
	return ev
}

func noRecord() op.Record {
	return op.Record{ID: payouts.KeyID(key), Provider: op.Aeses}
}

func payoutCall(sender uint64) op.Call {
	return op.Call{
		Key: key, Request: op.Request{Method: "POST", Path: "/v1/withdrawals", Body: []byte(`{"amount":"1"}`)},
		Sender: sender, Deadline: epoch.Add(time.Minute), Credentials: []string{"current"},
	}
}

// called is the record after a payout call that gathered the evidence.
func called(t testing.TB, r op.Record, ev op.Evidence) op.Record {
	t.Helper()
	r, admission := r.Admit(payoutCall(1), op.Marks{}, epoch)
	require.True(t, admission.Admitted)
	r, _ = r.SignOff(admission.Ticket, ev, op.Marks{}, epoch)
	return r
}
