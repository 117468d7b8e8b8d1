package explain_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func withdrawal(op payonce.Operation) payonce.Operation {
	op.Kind, op.Request.Provider = payonce.KindWithdrawal, payonce.Aeses
	return op
}

func TestWordsForEachState(t *testing.T) {
	const did, didNot, mayHave = "It went out.", "It did not go out.", "It may have gone out."
	for name, c := range map[string]struct {
		op                   payonce.Operation
		state, verdict, next string
	}{
		"unreadable":          {payonce.Operation{}, "Unreadable", mayHave, "Ask an engineer"},
		"open":                {payonce.Operation{State: payonce.StateOpen}, "Unconfirmed", mayHave, "hold it"},
		"open, never sent":    {payonce.Operation{State: payonce.StateOpen, Reason: payonce.ReasonExpired}, "Needs review", mayHave, "Ask Aeses"},
		"open and held":       {payonce.Operation{State: payonce.StateOpen, Held: true}, "Held", mayHave, "release it"},
		"its order held":      {payonce.Operation{State: payonce.StateOpen, GroupHeld: true}, "Held", mayHave, "while its order is held"},
		"parked":              {payonce.Operation{State: payonce.StateParked}, "Needs review", mayHave, "do not repeat it under another key"},
		"parked and held":     {payonce.Operation{State: payonce.StateParked, Held: true}, "Needs review, held", mayHave, "ends its hold"},
		"paid":                {payonce.Operation{State: payonce.StateSucceeded}, "Paid", did, "Nothing"},
		"paid while held":     {payonce.Operation{State: payonce.StateSucceeded, Held: true}, "Paid, held", did, "already on its way"},
		"paid, order held":    {payonce.Operation{State: payonce.StateSucceeded, GroupHeld: true}, "Paid", did, "Nothing"},
		"rejected":            {payonce.Operation{State: payonce.StateRejected}, "Rejected", didNot, "new key"},
		"closed":              {payonce.Operation{State: payonce.StateClosed}, "Closed", didNot, "new key"},
		"freed":               {payonce.Operation{State: payonce.StateNotExecuted}, "Did not run", didNot, "same key"},
		"freed and held":      {payonce.Operation{State: payonce.StateNotExecuted, Held: true}, "Held", didNot, "resolve it as not run"},
		"freed and restored":  {payonce.Operation{State: payonce.StateNotExecuted, Reason: payonce.ReasonRestored}, "Needs review", mayHave, "Ask Aeses"},
		"a request may land":  {payonce.Operation{State: payonce.StateParked, QuietAt: noon.Add(61 * time.Second)}, "Needs review", mayHave, "wait until 12:02 UTC"},
		"an old process runs": {payonce.Operation{State: payonce.StateOpen, Held: true, OldSenderUntil: noon.Add(time.Hour)}, "Held", mayHave, "may send it until 13:00 UTC"},
	} {
		op := withdrawal(c.op)
		assert.Equal(t, c.state, explain.State(op), name)
		assert.Equal(t, c.verdict, explain.Verdict(op), name)
		assert.Contains(t, explain.Next(op, noon), c.next, name)
	}
}

func TestASuccessSaysWhoseWordItRestsOn(t *testing.T) {
	op := withdrawal(payonce.Operation{State: payonce.StateSucceeded, ResourceID: "wd_1"})
	assert.Equal(t, "It went out. Aeses accepted it as wd_1.", explain.Summary(op))
	op.History.Decisions = []payonce.Decision{{Action: payonce.ActionRan, Note: payonce.Note{By: "on-call\x1b[2J"}}}
	assert.Equal(t, "It went out. on-call[U+001B][2J resolved it as wd_1, on Aeses's word.", explain.Summary(op))
}

func TestAnOrderIsJudgedByItsLastKeyAndByARestore(t *testing.T) {
	for _, c := range []struct {
		states         []payonce.State
		want, restored explain.Standing
	}{
		{nil, explain.NotRun, explain.Review},
		{[]payonce.State{payonce.StateRejected}, explain.NotRun, explain.Review},
		{[]payonce.State{payonce.StateClosed, payonce.StateOpen}, explain.Unconfirmed, explain.Unconfirmed},
		{[]payonce.State{payonce.StateRejected, payonce.StateSucceeded}, explain.Ran, explain.Ran},
	} {
		var record payout.Record
		for _, state := range c.states {
			record.Withdrawals = append(record.Withdrawals, withdrawal(payonce.Operation{State: state}))
		}
		for restored, want := range map[bool]explain.Standing{false: c.want, true: c.restored} {
			record.Restored = restored
			got, _, _ := explain.OrderVerdict(&record)
			assert.Equal(t, want, got, "%v, restored: %t", c.states, restored)
		}
	}
}

func TestRefusalSaysWhenToTryAgain(t *testing.T) {
	early := fmt.Errorf("resolving: %w", payonce.ErrSenderLive)
	op := withdrawal(payonce.Operation{State: payonce.StateOpen, QuietAt: noon.Add(7*time.Minute + time.Second)})
	assert.Equal(t, "Nothing was changed. A request may still reach Aeses until 12:08 UTC on 4 Jan 2027 (in 8 minutes). "+
		"Ask Aeses after that time, and then try again. Hold it first, or a retry will move that time.", explain.Refusal(early, op, noon))
	assert.Contains(t, explain.Refusal(early, op, noon.Add(time.Hour)), "Ask Aeses again now")
	assert.NotContains(t, explain.Refusal(errors.New("connection reset"), op, noon), "Nothing was changed", "a failed write may have committed")
}

func TestTimelineIsInOrderOfTime(t *testing.T) {
	at := func(minute int) time.Time { return noon.Add(time.Duration(minute) * time.Minute) }
	var lines []string
	for _, e := range explain.Timeline(payonce.Operation{FirstSend: noon, History: payonce.History{
		Attempts:  []payonce.Attempt{{Time: at(0)}, {Time: at(1), StatusCode: 503}, {Time: at(2), StatusCode: 499}, {Time: at(9), StatusCode: 500, ErrorCode: "oops", RequestID: "req_1"}},
		Omitted:   4,
		Decisions: []payonce.Decision{{Time: at(5), Action: payonce.ActionHold, Note: payonce.Note{By: "on-call", Reason: "a\nb"}}},
	}}) {
		lines = append(lines, e.Text)
	}
	assert.Equal(t, []string{
		"Recorded", "Attempt got no answer", "Attempt answered 503 Service Unavailable", "Attempt answered 499", "Not kept: 4 more attempts",
		"Held by on-call: a[U+000A]b", "Attempt answered 500 Internal Server Error: oops, request req_1",
	}, lines)
}

func TestTextSpellsOutWhatCannotBeSeen(t *testing.T) {
	assert.Equal(t, "a[U+202E]b[U+200B][U+00A0][U+3164][U+FE0F][U+2800][U+E0041]", explain.Text("a\u202eb\u200b\u00a0\u3164\ufe0f\u2800\U000e0041"))
	assert.Equal(t, "é 注文 שלום <b>", explain.Text("é 注文 שלום <b>"))
}

func TestAgeRoundsDown(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Hour: "under a minute", 119 * time.Second: "1 minute", 119 * time.Minute: "119 minutes", 47 * time.Hour: "47 hours", 71 * time.Hour: "2 days",
	} {
		assert.Equal(t, want, explain.Age(d))
	}
}

func TestEveryKindHasAName(t *testing.T) {
	for _, kind := range payonce.Kinds() {
		assert.NotEqual(t, explain.Kind(""), explain.Kind(kind), kind)
	}
}
