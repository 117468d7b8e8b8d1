package payoncetest_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

// wire talks to a simulator with plain net/http, so these tests do not depend
// on the client that the simulator is there to judge.
type wire struct {
	*payoncetest.Simulator
	t         *testing.T
	baseURL   string
	transport http.RoundTripper
}

// inMemory runs test in virtual time.
func inMemory(t *testing.T, test func(*testing.T, wire)) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		test(t, wire{sim, t, "https://simulator.invalid", sim})
	})
}

func onSocket(t *testing.T) (wire, *payoncetest.Server) {
	sim := payoncetest.NewSimulator()
	srv := sim.Listen()
	t.Cleanup(srv.Close)
	// net/http would repeat a keyed request when a reused connection breaks.
	return wire{sim, t, srv.URL, &http.Transport{DisableKeepAlives: true}}, srv
}

func bothWays(t *testing.T, test func(*testing.T, wire)) {
	t.Run("memory", func(t *testing.T) { inMemory(t, test) })
	t.Run("socket", func(t *testing.T) {
		w, _ := onSocket(t)
		test(t, w)
	})
}

type call struct {
	method, path, body string
	key                []string
	aeses              bool
	apiKey             string
}

func aesesPost(path, body string) call {
	return call{method: "POST", path: path, body: body, key: []string{"k"}, aeses: true, apiKey: "sk_test_a"}
}

func leeriCall(method, path, body string) call {
	return call{method: method, path: path, body: body, key: []string{"k"}, apiKey: "sk_test_l"}
}

func withdrawalOf(amount string) call {
	return aesesPost("/v1/withdrawals", `{"asset":"USDT","chain":"ethereum","amount":"`+amount+`","address":"0xabc"}`)
}

func checkOf(address string) call {
	return leeriCall("POST", "/v1/checks", `{"subject":"address","asset":"BTC","address":"`+address+`"}`)
}

func batchOf(addresses ...string) call {
	items := make([]string, len(addresses))
	for i, address := range addresses {
		items[i] = checkOf(address).body
	}
	return leeriCall("POST", "/v1/checks/batch", `{"items":[`+strings.Join(items, ",")+`]}`)
}

var (
	aWithdrawal = withdrawalOf("125.50")
	aCheck      = checkOf("bc1q")
	aWebhook    = leeriCall("POST", "/v1/webhooks", `{"url":"https://shop.example/hook"}`)
)

// withKey with no key sends no header.
func (c call) withKey(key ...string) call { c.key = key; return c }
func (c call) withBody(body string) call  { c.body = body; return c }
func (c call) as(apiKey string) call      { c.apiKey = apiKey; return c }

// onEachProvider runs test in memory and on a socket, with a call to each provider.
func onEachProvider(t *testing.T, test func(*testing.T, wire, call)) {
	for name, c := range map[string]call{"aeses": aWithdrawal, "leeri": aCheck} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, w wire) { test(t, w, c) })
		})
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// field follows a path of names through the JSON body; nil if it is not there.
func (r reply) field(path ...string) any {
	var v any
	_ = json.Unmarshal([]byte(r.body), &v)
	for _, name := range path {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	return v
}

func (r reply) replayed() bool { return r.header.Get("Idempotency-Replayed") == "true" }

func (w wire) try(ctx context.Context, c call) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, c.method, w.baseURL+c.path, strings.NewReader(c.body))
	if err != nil {
		return reply{}, err
	}
	if c.aeses {
		req.Header.Set("x-api-key", c.apiKey)
	} else {
		req.Header.Set("Authorization", "Bearer "+c.apiKey)
	}
	req.Header["Idempotency-Key"] = c.key
	resp, err := (&http.Client{Transport: w.transport}).Do(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(body)}, err
}

// expect sends c and requires an answer with the given status.
func (w wire) expect(status int, c call) reply {
	w.t.Helper()
	r, err := w.try(w.t.Context(), c)
	require.NoError(w.t, err)
	require.Equal(w.t, status, r.status, r.body)
	return r
}

func (w wire) expectError(status int, code string, c call) reply {
	w.t.Helper()
	r := w.expect(status, c)
	require.Equal(w.t, code, r.field("error", "code"))
	return r
}

func (w wire) expectNoAnswer(c call) error {
	w.t.Helper()
	r, err := w.try(w.t.Context(), c)
	require.Error(w.t, err)
	require.Zero(w.t, r.status)
	return err
}

// start sends c in the background, and returns once it is under way. It needs
// virtual time.
func (w wire) start(c call) <-chan reply {
	done := make(chan reply, 1)
	go func() {
		r, err := w.try(w.t.Context(), c)
		assert.NoError(w.t, err)
		done <- r
	}()
	synctest.Wait()
	return done
}

// advance moves virtual time on, and lets everything that is due finish.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
