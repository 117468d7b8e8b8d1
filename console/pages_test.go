package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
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

var rowNames = regexp.MustCompile(`class="name"><a [^>]*>([^<]*)`)

// names gives the rows of a list, through all of its pages.
func names(p page) (all []string) {
	for _, m := range rowNames.FindAllStringSubmatch(p.html, -1) {
		all = append(all, m[1])
	}
	if strings.Contains(p.html, `rel="next"`) {
		all = append(all, names(p.click("Next page"))...)
	}
	return all
}

func TestOverviewCountsWhatItsLinksList(t *testing.T) {
	run(t, func(s *shop) {
		s.withdraw("expired", payoncetest.AnswerLost)
		time.Sleep(2 * 24 * time.Hour)
		s.park("parked", payoncetest.StoredErrorAfter)
		time.Sleep(2 * time.Hour)
		require.NoError(s, s.client.Operations.Hold(s.Context(), s.withdraw("held", payoncetest.RequestLost), note))
		s.withdraw("open", payoncetest.AnswerLost)
		s.withdraw("paid", payoncetest.None)
		s.withdraw("freed", payoncetest.Refused)

		overview := s.get("")
		assert.Contains(s, overview.text, "3 operations are waiting for a person")
		assert.Contains(s, overview.text, "Needs review 2 oldest 2 days")
		assert.Contains(s, overview.html, `aria-label="Under 1 hour: 2 operations. Held: 1. Unconfirmed: 1"`)
		assert.Equal(s, []string{"expired", "parked", "held"}, names(overview))
		for label, want := range map[string][]string{
			"Needs review": {"expired", "parked"}, "Held 1": {"held"}, "Unconfirmed": {"open"}, "All 4": {"expired", "parked", "held", "open"},
		} {
			assert.Equal(s, want, names(overview.click(label)), label)
		}
		assert.Equal(s, []string{"expired"}, names(s.get("?page=list&age=3-days")))
		assert.Equal(s, []string{"freed"}, names(s.get("?page=list&show=not-executed&kind=withdrawal")))
		assert.Contains(s, s.get("?page=list&show=all&kind=check").text, "No operation matches")
	})
}

func TestListsPageThroughEachRecordOnce(t *testing.T) {
	run(t, func(s *shop) {
		var oldestFirst []string
		for i := range 101 {
			key := fmt.Sprintf("p-%03d", 500-i)
			s.withdraw(key, payoncetest.RequestLost)
			time.Sleep(time.Millisecond)
			oldestFirst = append(oldestFirst, key)
		}
		assert.Equal(s, oldestFirst, names(s.get("?page=list")))
		assert.Contains(s, s.get("?page=list").click("Next page").text, "51–100 of 101")
		assert.ElementsMatch(s, oldestFirst, names(s.get("?page=list&show=all")))

		for i := range 51 {
			require.NoError(s, s.client.Operations.HoldGroup(s.Context(), fmt.Sprintf("g-%02d", i), note))
		}
		last := s.get("").click("All 51").click("Next page")
		assert.Equal(s, 1, strings.Count(last.text, "Held by"))
	})
}

func TestALongListOffersToLookFurther(t *testing.T) {
	console.SetScanLimit(t, 10)
	run(t, func(s *shop) {
		for i := range 19 {
			s.withdraw(fmt.Sprint("p-", i), payoncetest.None)
		}
		s.pay("7")
		first := s.get("?page=list&show=all&kind=check")
		assert.Contains(s, first.text, "No match so far")
		assert.Equal(s, []string{"7"}, names(first))
	})
}

func TestAClientWithOneProviderCanSearch(t *testing.T) {
	run(t, func(s *shop) {
		s.withdraw("p-1", payoncetest.None)
		client, err := payonce.New(payonce.Config{KeyStore: s.store, Aeses: s.sim.Config().Aeses})
		require.NoError(s, err)
		s.handler = console.New(client, console.Config{})
		assert.Contains(s, s.search("p-1").text, "It went out.")
		assert.Contains(s, s.search("wd_1").text, "It went out.")
		assert.Contains(s, s.get("?page=order&id=7").text, "is not configured")
	})
}

func TestEverydayPagesReadNoSettledRecords(t *testing.T) {
	run(t, func(s *shop) {
		s.park("parked", payoncetest.StoredErrorAfter)
		cost := func() int64 {
			before := s.store.read.Load()
			for _, query := range []string{"", "?page=list", "?page=list&show=review", "?page=orders", "?page=search&q=parked"} {
				require.Equal(s, http.StatusOK, s.get(query).status)
			}
			return s.store.read.Load() - before
		}
		alone := cost()
		for i := range 600 {
			s.withdraw(fmt.Sprint("paid-", i), payoncetest.None)
		}
		assert.Equal(s, alone, cost())
	})
}

func TestNothingFoundNeverReadsAsNotPaid(t *testing.T) {
	run(t, func(s *shop) {
		for _, query := range []string{"", "?page=list", "?page=list&show=all", "?page=search&q=p-1", "?page=operation&id=x", "?page=order&id=1"} {
			assert.Contains(s, s.get(query).text, "This does not mean that nothing was paid", query)
			assert.NotContains(s, s.get(query).text, "No operation is waiting", query)
		}
		id := s.withdraw("p-1", payoncetest.None)
		assert.Contains(s, s.get("").text, "No operation is waiting")
		assert.Contains(s, s.search("p-2").text, "That does not show that nothing was paid")

		// Whichever of a page's reads is the first to fail, the page says so.
		for _, query := range []string{"", "?page=list", "?page=list&show=all", "?page=orders", "?page=order&id=1", "?page=search&q=p-2", "?page=operation&id=" + url.QueryEscape(id)} {
			s.store.failFrom = 0
			s.store.calls.Store(0)
			s.get(query)
			for n := range s.store.calls.Load() {
				s.store.failFrom = n + 1
				s.store.calls.Store(0)
				failed := s.get(query)
				require.Equal(s, http.StatusServiceUnavailable, failed.status, "%s, read %d", query, n)
				require.Contains(s, failed.text, "This says nothing about whether anything was paid")
			}
		}
	})
}

func TestACheckThatRanDoesNotLookCleared(t *testing.T) {
	run(t, func(s *shop) {
		s.sim.SetCheckStatus("0xdef", "sanctioned")
		s.pay("7")
		order := s.search("7")
		assert.Contains(s, order.text, "No payout is recorded for it in this namespace.")
		assert.Contains(s, order.text, "Address check: sanctioned Checked")
		assert.NotContains(s, order.html, `class="badge ran"`)
	})
}

func TestAnUnreadableRecordNeedsReview(t *testing.T) {
	run(t, func(s *shop) {
		id := s.withdraw("p-1", payoncetest.AnswerLost)
		record, _, err := s.store.Get(s.Context(), id)
		require.NoError(s, err)
		record.Version, record.Data = record.Version+1, []byte("damaged")
		_, err = s.store.Swap(s.Context(), record)
		require.NoError(s, err)

		list := s.get("").click("Needs review")
		assert.Contains(s, list.text, "Unreadable")
		assert.Contains(s, list.click(id).text, "could not be read")
		assert.Contains(s, s.search("p-1").text, "could not be read")
	})
}

func TestARestoreIsShownOnEveryPageAndCastsDoubt(t *testing.T) {
	run(t, func(s *shop) {
		s.withdraw("freed", payoncetest.Refused)
		id := s.withdraw("held", payoncetest.Refused)
		require.NoError(s, s.client.Operations.Hold(s.Context(), id, note))
		require.NoError(s, s.client.Operations.Restored(s.Context(), payonce.Note{By: "on-call", Reason: "Monday's backup"}))
		for _, p := range []page{s.get(""), s.get("?page=list"), s.search("other"), s.search("freed")} {
			assert.Contains(s, p.text, "Marked by on-call under a minute ago: Monday's backup")
		}
		for _, p := range []page{s.search("freed"), s.search("held"), s.get("?page=order&id=7")} {
			assert.Contains(s, p.text, "It may have gone out")
		}

		time.Sleep(15 * time.Minute)
		require.NoError(s, s.client.Operations.EndRestored(s.Context(), time.Now(), note))
		assert.NotContains(s, s.get("").text, "restored")
		assert.Contains(s, s.search("freed").text, "It did not go out.")
	})
}

func TestStoredTextStaysText(t *testing.T) {
	const markup, hidden = `"><img src=x>{{.}}`, "\u202e\u200b"
	run(t, func(s *shop) {
		key, odd := markup+hidden+"k", payonce.Note{By: markup + hidden + "b", Reason: markup + hidden + "r"}
		body := fmt.Appendf(nil, `{"asset":%[1]q,"chain":%[1]q,"address":%[1]q,"amount":"1"}`, markup+hidden+"a")
		s.sim.Script(payoncetest.AnswerLost)
		_, err := s.client.Do(s.Context(), payonce.Request{Provider: payonce.Aeses, Method: http.MethodPost, Path: "/v1/withdrawals", Body: body},
			payonce.WithKey(key), payonce.WithGroup(payonce.Group{Name: markup + "g"}), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1}))
		require.ErrorIs(s, err, payonce.ErrOutcomeUnknown)
		require.NoError(s, s.client.Operations.HoldGroup(s.Context(), markup+"g", odd))
		require.NoError(s, s.client.Operations.Restored(s.Context(), odd))
		s.handler = console.New(s.client, console.Config{Title: odd.By, Operator: func(*http.Request) string { return odd.By }})

		operation := s.search(key)
		for _, p := range []page{
			s.get(""), s.get("?page=list"), s.get("?page=orders"), s.search(key + "?"), operation, operation.click("Release"),
			operation.click("See the order's hold"), operation.click("It went out").submit("resource", markup, "reason", markup),
		} {
			assert.Contains(s, p.text, markup+"[U+202E][U+200B]", p.url)
			assert.NotContains(s, p.html, "<img", p.url)
			assert.False(s, strings.ContainsAny(p.html, hidden), p.url)
			assert.Contains(s, p.header.Get("Content-Security-Policy"), "default-src 'none'")
			assert.Contains(s, p.header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
		}
	})
}

func TestItWorksUnderAnyPrefixWithAnyKey(t *testing.T) {
	for _, mount := range []struct{ pattern, strip, path string }{
		{"/", "", ""}, {"/a/ops", "", "a/ops"}, {"/a/ops/", "", "a/ops/"}, {"/a/ops/", "", "a/ops"},
		{"/a/ops", "/a/ops", "a/ops"}, {"/a/ops/", "/a/ops", "a/ops/"}, {"/a/ops/", "/a/ops/", "a/ops/"},
	} {
		run(t, func(s *shop) {
			mux := http.NewServeMux()
			mux.Handle(mount.pattern, http.StripPrefix(mount.strip, s.handler))
			s.handler, s.base = mux, s.base+mount.path
			for _, key := range []string{"a/../b//", "100%2F%", "q?x=1&step=release#+ z", "注文", strings.Repeat("long", 60)} {
				id := s.withdraw(key, payoncetest.RequestLost)
				held := s.get("").click("Operations").click(key).click("Hold").submit()
				assert.True(s, s.op(id).Held, "%v %s", mount, key)
				assert.Contains(s, held.click("Overview").text, "waiting for a person")
				assert.Equal(s, held.url.Query().Get("id"), s.search(id).url.Query().Get("id"))
			}
		})
	}
}

func TestABadLinkSaysSo(t *testing.T) {
	run(t, func(s *shop) {
		id := url.QueryEscape(s.withdraw("p-1", payoncetest.RequestLost))
		for _, query := range []string{"nope", "list&show=nope", "list&kind=nope", "list&age=nope", "list&began=nope", "orders&skip=-1", "group", "operation&step=nope&id=" + id} {
			assert.Equal(s, http.StatusBadRequest, s.get("?page="+query).status, query)
		}
	})
}

func TestAReleaseThatLetsAPayoutGoSaysSo(t *testing.T) {
	run(t, func(s *shop) {
		ops := s.client.Operations
		s.sim.Break("/v1/withdrawals", payoncetest.RequestLost)
		require.Equal(s, payout.Pending, s.pay("2291"))
		s.sim.Break("/v1/withdrawals", payoncetest.None)
		require.NoError(s, ops.Restored(s.Context(), note))
		time.Sleep(15 * time.Minute)
		require.NoError(s, ops.EndRestored(s.Context(), time.Now(), note))
		require.Equal(s, payout.Review, s.pay("2291"))

		shown := s.search("payout:2291:withdrawal:1")
		assert.Contains(s, shown.text, "a repeat of its call may still send it")
		form := shown.click("Release")
		assert.Contains(s, form.text, "may send it again at once")
		form.submit("reason", "it was not paid under another key")
		assert.Equal(s, payout.Paid, s.pay("2291"))
	})
}

func TestReleasingAParkedCheckWarnsOfThePayout(t *testing.T) {
	run(t, func(s *shop) {
		s.sim.Break("/v1/checks", payoncetest.RequestLost)
		require.Equal(s, payout.Pending, s.pay("2291"))
		time.Sleep(24 * time.Hour)
		require.NoError(s, s.client.Operations.Restored(s.Context(), note))
		assert.Contains(s, s.search("payout:2291:check:1").click("Release").text, "its order may then be paid")
	})
}
