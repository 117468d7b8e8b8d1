package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

var screenshots = flag.String("screenshots", "", "a `directory` in which to save a picture of each page")

// faults lists what a person would find wrong with the page as it is drawn.
const faults = `[
	getComputedStyle(document.body).margin == "0px" ? [] : "the style sheet was refused",
	document.querySelectorAll("h1").length == 1 ? [] : "not one heading",
	performance.getEntriesByType("resource").map(r => "loaded " + r.name),
	[...document.querySelectorAll("body *")].filter(e => e.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
		.map(e => "off the screen: " + e.outerHTML.slice(0, 80)),
	[...document.querySelectorAll("input:not([type=hidden]), select")].filter(e => !e.labels.length && !e.ariaLabel)
		.map(e => "no label: " + e.name),
].flat()`

func TestEveryPageFitsAPhoneAndADesktop(t *testing.T) {
	b, s, ctx := startBrowser(t), openShop(t), t.Context()
	inspect := func(name string) {
		for _, width := range []int64{1280, 360} {
			b.do(chromedp.EmulateViewport(width, 720))
			assert.Empty(t, eval[[]string](b, faults), "%s at %d pixels", name, width)
			if *screenshots != "" {
				b.photograph(fmt.Sprintf("%s-%d", name, width))
			}
		}
	}
	search := func(text string) { b.load(chromedp.SendKeys(field("q"), text+kb.Enter)) }

	b.open(s.url)
	inspect("empty")
	search("order-1")
	inspect("empty-search")

	payer, err := payout.New(s.client, payout.Policy{Cleared: []string{"clear"}})
	require.NoError(t, err)
	_, err = payer.Pay(ctx, payout.Order{ID: "order-1", Asset: "BTC", Chain: "bitcoin", Amount: "0.0425", Address: "bc1qrp33g0q5c5txsp9arysrx4k6zdkfs4nce4xj0gdcccefvpysxf3qccfmv3"})
	require.NoError(t, err)
	b.open(s.url)
	inspect("calm")

	note := payonce.Note{By: "compliance", Reason: "name matches a sanctions list, ticket 4471"}
	s.park("payout-2291")
	s.park(strings.Repeat("long", 40) + "\u202e<b>")
	_, _ = s.withdraw("payout-2292", payoncetest.ErrorBefore)
	require.NoError(t, payer.Hold(ctx, "order-2", note))
	b.open(s.url)
	inspect("overview")
	b.click("Orders")
	inspect("orders")
	b.click("order-2")
	inspect("order-held")
	b.click("Release order")
	inspect("release")
	search("order-1")
	inspect("order-paid")
	search("order-3")
	inspect("not-found")
	b.open(s.url + "?page=list&show=all")
	inspect("list")
	b.click("longlong")
	b.do(chromedp.Click(chromedp.CSS("summary")))
	inspect("operation-long")
	search("payout-2291")
	inspect("operation")
	b.click("It went out")
	b.load(chromedp.SendKeys(field("reason"), "ticket 4472"+kb.Enter))
	inspect("ran-incomplete")

	search("payout-2292")
	b.click("It did not go out")
	inspect("not-run")
	b.do(chromedp.SetValue(field("asked"), time.Now().UTC().Add(2*time.Hour).Format("2006-01-02T15:04")), chromedp.SetValue(field("zone"), "+02:00"))
	b.load(chromedp.SendKeys(field("reason"), "ticket 4473"+kb.Enter))
	inspect("confirm")
	assert.Contains(t, b.click("Resolve as not run"), "A request may still reach Aeses until")
	inspect("refused")

	require.NoError(t, s.client.Operations.Restored(ctx, payonce.Note{By: "on-call", Reason: "last night's backup"}))
	b.open(s.url)
	inspect("restored")
	require.NoError(t, s.db.Close())
	assert.Contains(t, b.open(s.url), "The records could not be read")
	inspect("store-down")
}

func (b browser) photograph(name string) {
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(b.t, err)
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), png, 0o644))
	}
}
