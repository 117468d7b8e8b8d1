package console_test

import (
	"context"
	"database/sql"
	"fmt"
	"html"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

// A shop pays through the simulator, keeps its records in SQLite, and serves the
// console under a prefix.
type shop struct {
	t      *testing.T
	sim    *payoncetest.Simulator
	db     *sql.DB
	client *payonce.Client
	url    string
}

func openShop(t *testing.T) *shop {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "shop.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	store := sqlstore.New(db, sqlstore.SQLite)
	require.NoError(t, store.Migrate(t.Context()))

	sim := payoncetest.NewSimulator()
	provider := sim.Listen()
	t.Cleanup(provider.Close)
	cfg := provider.Config()
	cfg.KeyStore = store
	client, err := payonce.New(cfg)
	require.NoError(t, err)

	mux := http.NewServeMux()
	mux.Handle("/admin/payouts/", http.StripPrefix("/admin/payouts", console.New(client, console.Config{
		Title: "Shop payouts", Operator: func(*http.Request) string { return "finance" },
	})))
	return &shop{t, sim, db, client, serve(t, mux) + "/admin/payouts/"}
}

// withdraw makes one attempt for each fault, or repeats the call if there is none.
func (s *shop) withdraw(key string, faults ...payoncetest.Fault) (*payonce.Withdrawal, error) {
	s.sim.Script(faults...)
	return s.client.Withdrawals.Create(s.t.Context(), payonce.WithdrawalParams{
		Asset: "USDT", Chain: "ethereum", Amount: "1250.50", Address: "0x52908400098527886E0F7030069857D2E4169EE7",
	}, payonce.WithKey(key), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: len(faults)}))
}

func (s *shop) park(key string) {
	_, err := s.withdraw(key, payoncetest.StoredErrorAfter, payoncetest.None)
	require.ErrorIs(s.t, err, payonce.ErrNeedsReview)
}

func (s *shop) recover() {
	require.NoError(s.t, s.client.Operations.Recover(s.t.Context(), func(context.Context, payonce.Recovered) error { return nil }))
}

func TestAParkedPayoutIsResolvedAndARepeatReturnsIt(t *testing.T) {
	const key = "2027/01 100%"
	b, s := startBrowser(t), openShop(t)
	s.park(key)
	paid := s.sim.Effects(key)[0].ID

	b.open(s.url)
	b.click("Needs review")
	assert.Contains(t, b.click(key), "It may have gone out.")
	b.click("It went out")
	b.do(chromedp.SendKeys(field("resource"), paid), chromedp.SendKeys(field("reason"), "ticket 4471"))
	assert.Contains(t, b.click("Continue"), "This cannot be undone.")
	_, err := s.withdraw(key)
	require.ErrorIs(t, err, payonce.ErrNeedsReview, "it is not confirmed yet")
	assert.Contains(t, b.click("Resolve as run"), "finance resolved it as "+paid)

	w, err := s.withdraw(key)
	require.NoError(t, err)
	assert.Equal(t, paid, w.ID)
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestAnOpenPayoutIsHeldByKeyboardAndNothingIsSent(t *testing.T) {
	b, s := startBrowser(t), openShop(t)
	_, err := s.withdraw("payout-7", payoncetest.ErrorBefore)
	require.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
	tabTo := func(selector string) {
		for range 20 {
			if b.do(chromedp.KeyEvent(kb.Tab)); eval[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
				return
			}
		}
		require.FailNow(t, "the keyboard does not reach "+selector)
	}

	b.open(s.url)
	tabTo("[type=search]")
	b.load(chromedp.KeyEvent("payout-7" + kb.Enter))
	tabTo("[href$='step=hold']")
	b.load(chromedp.KeyEvent(kb.Enter))
	tabTo("[name=reason]")
	assert.Contains(t, b.load(chromedp.KeyEvent("sanctions hit"+kb.Enter)), "Held by finance")

	requests := s.sim.Requests()
	s.recover()
	_, err = s.withdraw("payout-7")
	require.ErrorIs(t, err, payonce.ErrHeld)
	assert.Equal(t, requests, s.sim.Requests())
	assert.Zero(t, s.sim.Withdrawals())

	b.click("Release")
	b.load(chromedp.SendKeys(field("reason"), "false match"+kb.Enter))
	s.recover()
	assert.Equal(t, 1, s.sim.Withdrawals())
	assert.Contains(t, b.load(chromedp.Reload()), "It went out.")
}

func TestAnotherOriginCanNeitherPostNorFrame(t *testing.T) {
	b, s := startBrowser(t), openShop(t)
	other := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><iframe src="%s"></iframe><form method="post" action="%s"><button>Send</button></form>`,
			s.url, html.EscapeString(s.url+"?page=order&id=7&step=hold"))
	}))

	messages := chromedp.Console(b.ctx)
	b.open(other)
	for message, err := range messages {
		require.NoError(t, err)
		assert.Contains(t, message.Text, "frame-ancestors")
		break
	}
	assert.Contains(t, b.click("Send"), "This request came from another site")
	assert.Contains(t, b.open(s.url+"?page=orders"), "No order is held")
}
