package console_test

import (
	"context"
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

var (
	params = payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
	note   = payonce.Note{By: "compliance", Reason: "sanctions hit"}
)

// A shop is a merchant's client on the simulator, with a console beside it.
type shop struct {
	*testing.T
	sim     *payoncetest.Simulator
	store   *watchedStore
	client  *payonce.Client
	handler http.Handler
	base    string
}

// run gives test a shop, in virtual time.
func run(t *testing.T, test func(s *shop)) {
	synctest.Test(t, func(t *testing.T) {
		s := &shop{T: t, sim: payoncetest.NewSimulator(), store: &watchedStore{KeyStore: payoncetest.NewMemoryStore()}, base: "http://shop.test/"}
		cfg := s.sim.Config()
		cfg.KeyStore = s.store
		var err error
		s.client, err = payonce.New(cfg)
		require.NoError(t, err)

		keyless, err := payonce.New(payonce.Config{
			KeyStore: s.store, Aeses: payonce.Account{Namespace: cfg.Aeses.Namespace}, Leeri: payonce.Account{Namespace: cfg.Leeri.Namespace},
		})
		require.NoError(t, err)
		s.handler = console.New(keyless, console.Config{Operator: func(*http.Request) string { return "finance" }})
		test(s)
	})
}

// withdraw makes a payout whose only attempt meets the fault, and returns its record's ID.
func (s *shop) withdraw(key string, fault payoncetest.Fault) string {
	s.sim.Script(fault)
	_, _ = s.client.Withdrawals.Create(s.Context(), params, payonce.WithKey(key), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1}))
	op, err := s.client.Operations.Lookup(s.Context(), payonce.KindWithdrawal, key)
	require.NoError(s, err)
	return op.RecordID
}

// park makes a payout that Aeses answers with a stored 500.
func (s *shop) park(key string, fault payoncetest.Fault) string {
	id := s.withdraw(key, fault)
	_, err := s.client.Operations.Resume(s.Context(), id)
	require.ErrorIs(s, err, payonce.ErrNeedsReview)
	return id
}

func (s *shop) pay(orderID string) payout.State {
	payer, err := payout.New(s.client, payout.Policy{Cleared: []string{"clear"}})
	require.NoError(s, err)
	result, _ := payer.Pay(s.Context(), payout.Order{ID: orderID, Asset: "USDT", Chain: "ethereum", Amount: "9", Address: "0xdef"})
	return result.State
}

func (s *shop) op(recordID string) *payonce.Operation {
	op, err := s.client.Operations.Get(s.Context(), recordID)
	require.NoError(s, err)
	return op
}

// A page is an answer as a browser has it, after any redirect.
type page struct {
	shop       *shop
	url        *url.URL
	status     int
	header     http.Header
	html, text string
}

var (
	tags    = regexp.MustCompile(`(?s)<style>.*?</style>|<[^>]*>`)
	anchors = regexp.MustCompile(`(?s)<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>`)
	inputs  = regexp.MustCompile(`<input [^>]*name="(\w+)" value="([^"]*)"`)
	action  = regexp.MustCompile(`method="post" action="([^"]*)"`)
)

func textOf(markup string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(markup, ""))), " ")
}

func (s *shop) do(r *http.Request) page {
	address, w := *r.URL, httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	p := page{s, &address, w.Code, w.Header(), w.Body.String(), textOf(w.Body.String())}
	if to := w.Header().Get("Location"); to != "" {
		return s.do(httptest.NewRequest(http.MethodGet, p.resolve(to), nil))
	}
	return p
}

func (s *shop) get(query string) page {
	return s.do(httptest.NewRequest(http.MethodGet, s.base+query, nil))
}

func (s *shop) search(text string) page { return s.get("?page=search&q=" + url.QueryEscape(text)) }

func (p page) resolve(reference string) string {
	u, err := p.url.Parse(reference)
	require.NoError(p.shop, err)
	return u.String()
}

// click follows the first link whose text starts with label.
func (p page) click(label string) page {
	p.shop.Helper()
	for _, a := range anchors.FindAllStringSubmatch(p.html, -1) {
		if strings.HasPrefix(textOf(a[2]), label) {
			return p.shop.do(httptest.NewRequest(http.MethodGet, p.resolve(html.UnescapeString(a[1])), nil))
		}
	}
	require.FailNow(p.shop, "no such link", "%q in %s", label, p.text)
	return page{}
}

// post is the request of the page's form, with the given names and values filled in.
func (p page) post(pairs ...string) *http.Request {
	p.shop.Helper()
	target := action.FindStringSubmatch(p.html)
	require.NotNil(p.shop, target, "no form in %s", p.text)
	values := url.Values{}
	for _, input := range inputs.FindAllStringSubmatch(p.html[strings.Index(p.html, target[0]):], -1) {
		values.Set(input[1], html.UnescapeString(input[2]))
	}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	r := httptest.NewRequest(http.MethodPost, p.resolve(html.UnescapeString(target[1])), strings.NewReader(values.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func (p page) submit(pairs ...string) page {
	p.shop.Helper()
	return p.shop.do(p.post(pairs...))
}

func (p page) confirm() page {
	p.shop.Helper()
	return p.submit("confirm", "yes")
}

// watchedStore counts the records that are read, and can fail.
type watchedStore struct {
	payonce.KeyStore
	read, calls atomic.Int64
	// failFrom, unless 0, is the count of calls from which each fails.
	failFrom   int64
	failWrites bool
}

var errDown = errors.New("the database is down")

func (w *watchedStore) down() bool { return w.calls.Add(1) >= w.failFrom && w.failFrom > 0 }

func (w *watchedStore) Get(ctx context.Context, id string) (payonce.Record, bool, error) {
	if w.down() {
		return payonce.Record{}, false, errDown
	}
	w.read.Add(1)
	return w.KeyStore.Get(ctx, id)
}

func (w *watchedStore) List(ctx context.Context, q payonce.Query) ([]payonce.Record, error) {
	if w.down() {
		return nil, errDown
	}
	records, err := w.KeyStore.List(ctx, q)
	w.read.Add(int64(len(records)))
	return records, err
}

func (w *watchedStore) Swap(ctx context.Context, r payonce.Record) (bool, error) {
	if w.failWrites {
		return false, errDown
	}
	return w.KeyStore.Swap(ctx, r)
}
