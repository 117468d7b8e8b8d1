// Package console_test drives the console in a real browser.
package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// A browser is headless Chromium with one tab.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	}
	require.NoError(t, err)

	// The defaults have background networking off.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx))
	return browser{t, ctx}
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// load takes steps that lead to a new page, and returns that page's text.
func (b browser) load(steps ...chromedp.Action[chromedp.Void]) string {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	require.NoError(b.t, err)
	return eval[string](b, "document.body.innerText")
}

func (b browser) open(url string) string {
	b.t.Helper()
	return b.load(chromedp.Navigate(url))
}

// click presses the first link or button whose text starts with label.
func (b browser) click(label string) string {
	b.t.Helper()
	require.Contains(b.t, eval[string](b, "document.body.innerText"), label)
	return b.load(chromedp.Click(`(//*[self::a or self::button][starts-with(normalize-space(), "` + label + `")])[1]`))
}

func field(name string) chromedp.CSS { return chromedp.CSS("[name=" + name + "]") }

func eval[T any](b browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b.t, err)
	return value
}
