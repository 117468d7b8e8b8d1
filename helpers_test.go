package payonce_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

var (
	payout    = payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
	screening = payonce.CheckParams{Subject: "address", Asset: "BTC", Address: "1abc"}
	batch     = payonce.CheckBatchParams{Items: []payonce.CheckParams{screening, {Subject: "address", Asset: "BTC", Address: "1def"}}}

	key     = payonce.WithKey("k")
	oneTry  = payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1})
	classes = []error{payonce.ErrInvalidRequest, payonce.ErrKeyConflict, payonce.ErrNotExecuted, payonce.ErrOutcomeUnknown}
	finer   = []error{payonce.ErrRejected, payonce.ErrKeyClosed, payonce.ErrInFlight, payonce.ErrLeaseLost, payonce.ErrNeedsReview, payonce.ErrKeyExpired, payonce.ErrHeld}

	onCall = payonce.Note{By: "on-call", Reason: "ticket 4471"}

	errStoreDown = errors.New("the database is down")
)

func otherPayout() payonce.WithdrawalParams {
	p := payout
	p.Amount = "999"
	return p
}

// bubble runs a subtest in virtual time.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func newClient(t testing.TB, cfg payonce.Config) *payonce.Client {
	t.Helper()
	client, err := payonce.New(cfg)
	require.NoError(t, err)
	return client
}

// requireKind checks that err is a one-line *Error that matches want, whatever
// want refines, and no other sentinel.
func requireKind(t testing.TB, err, want error) *payonce.Error {
	t.Helper()
	var e *payonce.Error
	require.ErrorAs(t, err, &e)
	for _, sentinel := range append(classes[:4:4], finer...) {
		require.Equal(t, errors.Is(want, sentinel), errors.Is(err, sentinel), "does it match %q? %v", sentinel, err)
	}
	assert.NotContains(t, err.Error(), "\n")
	return e
}

func apiError(t testing.TB, err error) *payonce.APIError {
	t.Helper()
	var apiErr *payonce.APIError
	require.ErrorAs(t, err, &apiErr)
	return apiErr
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func configWith(transport http.RoundTripper) payonce.Config {
	cfg := payoncetest.Config("https://provider.invalid")
	cfg.Transport = transport
	return cfg
}

// reply is a canned answer. The zero reply breaks the connection.
type reply struct {
	status int
	body   string
	header []string // names and values
}

var (
	lost    = reply{}
	created = reply{status: 201, body: `{"id":"wd_1","check_id":"chk_1"}`}
)

func coded(status int, code string) reply {
	return reply{status: status, body: `{"error":{"type":"error","code":"` + code + `"}}`}
}

func (r reply) with(name, value string) reply {
	r.header = append(r.header[:len(r.header):len(r.header)], name, value)
	return r
}

func (r reply) replayed() reply { return r.with("Idempotency-Replayed", "true") }

func (r reply) RoundTrip(*http.Request) (*http.Response, error) {
	if r.status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	resp := &http.Response{StatusCode: r.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(r.body)), ContentLength: int64(len(r.body))}
	for i := 0; i < len(r.header); i += 2 {
		resp.Header.Set(r.header[i], r.header[i+1])
	}
	return resp, nil
}

// sent is a request that a tape saw.
type sent struct {
	*http.Request
	body string
	at   time.Time
}

// tape is a transport that gives its replies in order, repeats the last one, and
// notes the requests.
type tape struct {
	mu      sync.Mutex
	replies []reply
	sent    []sent
}

func (tp *tape) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	tp.mu.Lock()
	defer tp.mu.Unlock()
	tp.sent = append(tp.sent, sent{req, string(body), time.Now()})
	return tp.replies[min(len(tp.sent), len(tp.replies))-1].RoundTrip(req)
}

func taped(t testing.TB, replies ...reply) (*payonce.Client, *tape) {
	tp := &tape{replies: replies}
	return newClient(t, configWith(tp)), tp
}

// hookedStore passes each operation through a hook, which may fail it before or
// after it is done.
type hookedStore struct {
	payonce.KeyStore
	hook func(ctx context.Context, op string, r payonce.Record, do func() error) error
}

func (s *hookedStore) run(ctx context.Context, op string, r payonce.Record, do func() error) error {
	if s.hook == nil {
		return do()
	}
	return s.hook(ctx, op, r, do)
}

func (s *hookedStore) Insert(ctx context.Context, r payonce.Record) (ok bool, _ error) {
	err := s.run(ctx, "insert", r, func() (err error) { ok, err = s.KeyStore.Insert(ctx, r); return })
	return ok && err == nil, err
}

func (s *hookedStore) Swap(ctx context.Context, r payonce.Record) (ok bool, _ error) {
	err := s.run(ctx, "swap", r, func() (err error) { ok, err = s.KeyStore.Swap(ctx, r); return })
	return ok && err == nil, err
}

func (s *hookedStore) Get(ctx context.Context, id string) (r payonce.Record, ok bool, _ error) {
	err := s.run(ctx, "get", payonce.Record{ID: id}, func() (err error) { r, ok, err = s.KeyStore.Get(ctx, id); return })
	return r, ok, err
}

func (s *hookedStore) List(ctx context.Context, q payonce.Query) (page []payonce.Record, _ error) {
	err := s.run(ctx, "list", payonce.Record{}, func() (err error) { page, err = s.KeyStore.List(ctx, q); return })
	return page, err
}

// fail makes every op of one kind fail, having taken effect or not. Once one has taken
// effect, reads fail too, so that it stays in doubt.
func (s *hookedStore) fail(op string, commit bool) {
	var inDoubt atomic.Bool
	s.hook = func(_ context.Context, got string, _ payonce.Record, do func() error) error {
		if got != op && (got != "get" || !inDoubt.Load()) {
			return do()
		}
		if commit {
			_ = do()
			inDoubt.Store(true)
		}
		return errStoreDown
	}
}

// shop is a merchant with a KeyStore, and the simulated providers.
type shop struct {
	*payonce.Client
	t     *testing.T
	sim   *payoncetest.Simulator
	store *hookedStore
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, sim: payoncetest.NewSimulator(), store: &hookedStore{KeyStore: payoncetest.NewMemoryStore()}}
	s.Client = s.client(func(*payonce.Config) {})
	return s
}

// client makes another client on the same store, as another process would have.
func (s *shop) client(change func(*payonce.Config)) *payonce.Client {
	cfg := s.sim.Config()
	cfg.KeyStore = s.store
	change(&cfg)
	return newClient(s.t, cfg)
}

func (s *shop) pay(opts ...payonce.CallOption) (*payonce.Withdrawal, error) {
	return s.Withdrawals.Create(s.t.Context(), payout, opts...)
}

// leaveOpen makes a payout whose only attempt meets the fault.
func (s *shop) leaveOpen(key string, fault payoncetest.Fault) (recordID string) {
	s.t.Helper()
	s.sim.Script(fault)
	_, err := s.pay(payonce.WithKey(key), oneTry)
	return requireKind(s.t, err, payonce.ErrOutcomeUnknown).RecordID
}

// park makes a payout that runs but whose stored answer is a 500.
func (s *shop) park(key string) (recordID string) {
	s.t.Helper()
	s.sim.Script(payoncetest.StoredErrorAfter)
	_, err := s.pay(payonce.WithKey(key))
	return requireKind(s.t, err, payonce.ErrNeedsReview).RecordID
}

// crash runs a call on a client that dies as its first answer arrives.
func (s *shop) crash(call func(*payonce.Client)) {
	dying := s.client(func(cfg *payonce.Config) {
		cfg.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
			defer runtime.Goexit()
			return s.sim.RoundTrip(req)
		})
	})
	var wg sync.WaitGroup
	wg.Go(func() { call(dying) })
	wg.Wait()
}

func (s *shop) crashPaying(opts ...payonce.CallOption) {
	s.crash(func(c *payonce.Client) { _, _ = c.Withdrawals.Create(s.t.Context(), payout, opts...) })
}

// op returns the one operation under a key.
func (s *shop) op(key string) payonce.Operation {
	s.t.Helper()
	ops, err := s.Operations.Find(s.t.Context(), key)
	require.NoError(s.t, err)
	require.Len(s.t, ops, 1)
	return ops[0]
}

// recovered runs Recover and returns what the handler heard, by key.
func recovered(ctx context.Context, client *payonce.Client) (map[string]payonce.Recovered, error) {
	var mu sync.Mutex
	heard := map[string]payonce.Recovered{}
	err := client.Operations.Recover(ctx, func(_ context.Context, r payonce.Recovered) error {
		mu.Lock()
		defer mu.Unlock()
		heard[r.Key] = r
		return nil
	})
	return heard, err
}

func (s *shop) recover() map[string]payonce.Recovered {
	s.t.Helper()
	heard, err := recovered(s.t.Context(), s.Client)
	require.NoError(s.t, err)
	return heard
}

// must gives the value of a step that only sets the scene.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
