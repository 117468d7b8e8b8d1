package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// clock is a time as a form sends it, for a person at the given offset from UTC.
func clock(t time.Time, offset time.Duration) string {
	return t.UTC().Add(offset).Format("2006-01-02T15:04")
}

func TestResolvingAsRunTakesAReasonAndAConfirmation(t *testing.T) {
	run(t, func(s *shop) {
		id := s.park("p-1", payoncetest.StoredErrorAfter)
		form := s.search("p-1").click("It went out")

		for want, fields := range map[string][]string{
			"Give a reason":      {"resource", "wd_1", "reason", " \u200b"},
			"Keep the reason to": {"resource", "wd_1", "reason", strings.Repeat("é", 251)},
			"Give the ID":        {"reason", "ticket 7"},
			"wd[U+200B]_1":       {"resource", "wd\u200b_1", "reason", "ticket 7"},
			"Give only the ID":   {"resource", "id: wd_1", "reason", "ticket 7"},
		} {
			refused := form.submit(append(fields, "confirm", "yes")...)
			assert.Equal(s, http.StatusUnprocessableEntity, refused.status)
			assert.Contains(s, refused.text, want)
		}
		confirmation := form.submit("resource", " wd_2\u200b", "reason", "ticket 7")
		confirmation = confirmation.submit("edit", "yes").submit("resource", "wd_1")
		assert.Contains(s, confirmation.text, "This cannot be undone")
		assert.Contains(s, confirmation.text, "125.50 USDT")
		require.Equal(s, payonce.StateParked, s.op(id).State)

		for range 2 { // a double click
			assert.Contains(s, confirmation.confirm().text, "Recorded. Resolved as run (wd_1) by finance")
		}
		require.Len(s, s.op(id).History.Decisions, 1)
		assert.Equal(s, payonce.Note{By: "finance", Reason: "ticket 7"}, s.op(id).History.Decisions[0].Note)

		s.search("wd_1").click("Correct the ID").submit("resource", "wd_9", "reason", "typo").confirm()
		assert.Equal(s, "wd_9", s.op(id).ResourceID)
	})
}

func TestNotRunNeedsATimeAfterTheLastRequestCouldLand(t *testing.T) {
	run(t, func(s *shop) {
		id := s.withdraw("p-1", payoncetest.RequestLost)
		notRun := func(asked, zone string) page {
			return s.search("p-1").click("It did not go out").submit("reason", "ticket 7", "asked", asked, "zone", zone, "confirm", "yes")
		}
		early := time.Now()
		assert.Contains(s, s.search("p-1").click("It did not go out").text, "It is too early")
		refused := notRun(clock(early, 0), "+00:00")
		assert.Equal(s, http.StatusConflict, refused.status)
		assert.Contains(s, refused.text, "may still reach Aeses until 00:10 UTC on 1 Jan 2000 (in 10 minutes)")
		assert.Contains(s, refused.html, `value="ticket 7"`, "what was typed is kept")

		time.Sleep(8 * time.Hour)
		const india = 5*time.Hour + 30*time.Minute
		assert.Contains(s, notRun(clock(early, india), "+05:30").text, "Ask Aeses again now")
		assert.Contains(s, notRun(clock(early, india), "").text, "Choose the time zone")
		assert.Contains(s, notRun(clock(time.Now(), india), "+00:00").text, "That is in the future")
		assert.Contains(s, notRun("", "+00:00").text, "Give the date and the time")
		require.Equal(s, payonce.StateOpen, s.op(id).State)

		confirmation := s.search("p-1").click("It did not go out").submit("reason", "ticket 7", "asked", clock(time.Now(), -8*time.Hour-5*time.Minute), "zone", "-08:00")
		assert.Contains(s, confirmation.text, "5 minutes ago 31 Dec 1999, 23:55 in UTC-08:00, which is 1 Jan 2000, 07:55:00 UTC")
		assert.Contains(s, confirmation.confirm().text, "It did not go out.")
		assert.Equal(s, payonce.StateClosed, s.op(id).State)
	})
}

func TestAFormFromBeforeAChangeIsNotActedOn(t *testing.T) {
	run(t, func(s *shop) {
		id := s.withdraw("p-1", payoncetest.RequestLost)
		hold, secondHold := s.search("p-1").click("Hold"), s.search("p-1").click("Hold")
		release := hold.submit().click("Release")
		require.NoError(s, s.client.Operations.Hold(s.Context(), id, note))

		refused := release.submit("reason", "all clear")
		assert.Equal(s, http.StatusConflict, refused.status)
		assert.Contains(s, refused.text, "sanctions hit")
		require.True(s, s.op(id).Held)
		assert.Contains(s, secondHold.submit("reason", "fraud").text, "fraud", "a hold is always recorded")

		s.search("p-1").click("Release").submit("reason", "all clear")
		notRun := s.search("p-1").click("It did not go out")
		_, err := s.client.Operations.Resume(s.Context(), id)
		require.NoError(s, err)
		for _, late := range []page{notRun.submit("confirm", "yes"), hold.submit("reason", "late")} {
			assert.Equal(s, http.StatusConflict, late.status)
			assert.Contains(s, late.text, "already settled. It went out.")
		}
	})
}

func TestAFailedWriteIsNotCalledDoneOrUndone(t *testing.T) {
	run(t, func(s *shop) {
		s.withdraw("p-1", payoncetest.RequestLost)
		s.store.failWrites = true
		failed := s.search("p-1").click("Hold").submit()
		assert.Equal(s, http.StatusServiceUnavailable, failed.status)
		assert.Contains(s, failed.text, "The change was not confirmed")
	})
}

func TestAnOrderCanBeHeldBeforeItHasARecord(t *testing.T) {
	run(t, func(s *shop) {
		require.Equal(s, payout.Paid, s.pay("1"))
		form := s.search("002291").click("Hold an order with this ID")
		assert.Contains(s, form.text, "No payout or check is recorded under this ID")
		assert.Contains(s, form.submit("reason", "sanctions hit").text, "This order is held")

		requests := s.sim.Requests()
		assert.Equal(s, payout.Review, s.pay("2291"))
		assert.Equal(s, requests, s.sim.Requests())
		assert.Contains(s, s.search("2291").text, "This order is held")
		assert.Contains(s, s.get("").text, "2291 Held by finance under a minute ago: sanctions hit")

		s.get("").click("Orders").click("2291").click("Release order").submit("reason", "false match")
		assert.Equal(s, payout.Paid, s.pay("2291"))
		assert.Contains(s, s.search("2291").text, "It went out.")
		assert.Equal(s, 2, s.sim.Withdrawals())

		assert.Equal(s, http.StatusBadRequest, s.get("?page=order&id=a%E2%80%AEb&step=hold").status)
	})
}

func TestHoldingAnOrderWarnsOfAKeyThatItDoesNotStop(t *testing.T) {
	run(t, func(s *shop) {
		s.withdraw("2291", payoncetest.RequestLost)
		form := s.get("?page=order&id=2291&step=hold")
		for _, p := range []page{form, form.submit()} {
			assert.Contains(s, p.text, "A hold on this order does not stop the operation")
			assert.Contains(s, p.click("Open that operation of 125.50 USDT").text, "Unconfirmed")
		}
		assert.Contains(s, s.search("2291").text, "This is also the ID of a held order")
	})
}

func TestAMerchantsOwnGroupCanBeReleased(t *testing.T) {
	run(t, func(s *shop) {
		require.NoError(s, s.client.Operations.HoldGroup(s.Context(), "batch/7", note))
		s.get("").click("batch/7").click("Release group").submit("reason", "checked")
		status, err := s.client.Operations.GroupStatus(s.Context(), "batch/7")
		require.NoError(s, err)
		assert.False(s, status.InForce)
	})
}

func TestOnlyANamedPersonOnTheConsolesOwnPageChangesAnything(t *testing.T) {
	run(t, func(s *shop) {
		id := s.withdraw("p-1", payoncetest.RequestLost)
		form := s.search("p-1").click("Hold")

		for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://other.test"} {
			r := form.post()
			r.Header.Set(name, value)
			assert.Equal(s, http.StatusForbidden, s.do(r).status, name)
		}
		for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodPut: http.StatusMethodNotAllowed} {
			r := form.post()
			r.Method = method
			assert.Equal(s, want, s.do(r).status, method)
		}
		assert.Equal(s, http.StatusBadRequest, form.submit("reason", strings.Repeat("x", 1<<20)).status)

		for _, operator := range []func(*http.Request) string{nil, func(*http.Request) string { return " " }} {
			s.handler = console.New(s.client, console.Config{Operator: operator})
			assert.Equal(s, http.StatusForbidden, form.submit().status)
			assert.NotContains(s, s.search("p-1").html, "step=")
			assert.Contains(s, s.search("p-1").text, "You can only read here")
		}
		assert.Empty(s, s.op(id).History.Decisions)
	})
}
