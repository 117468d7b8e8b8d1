//go:build unix

package servers_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// proxied is a client that reaches a simulator through nginx.
type proxied struct {
	protocol string
	client   *payonce.Client
	wire     *wiretap
	nginx    *nginx
	sim      *payoncetest.Simulator
	// upstream serves the simulator, and takes more routes.
	upstream *http.ServeMux
}

// throughNginx runs test once for each protocol.
func throughNginx(t *testing.T, directives string, test func(*testing.T, *proxied)) {
	for name, protocol := range map[string]string{"http1": http1, "http2": http2} {
		t.Run(name, func(t *testing.T) {
			p := &proxied{protocol: protocol, sim: payoncetest.NewSimulator(), upstream: http.NewServeMux()}
			p.upstream.Handle("/", p.sim)
			server := httptest.NewServer(p.upstream)
			t.Cleanup(server.Close)
			p.nginx = startNginx(t, protocol, server.URL, directives)

			transport := payonce.NewTransport()
			transport.TLSClientConfig = p.nginx.tls
			t.Cleanup(transport.CloseIdleConnections)
			p.wire = &wiretap{transport: transport}
			config := payoncetest.Config(p.nginx.url)
			config.Transport = p.wire
			p.client = newClient(t, config)
			test(t, p)
		})
	}
}

// operations are POSTs to both providers and Leeri's DELETEs, which have no
// body. Each is given the ID of a webhook that exists.
var operations = map[string]func(t *testing.T, c *payonce.Client, id string, key payonce.CallOption) payonce.Response{
	"withdrawal": func(t *testing.T, c *payonce.Client, _ string, key payonce.CallOption) payonce.Response {
		w, err := c.Withdrawals.Create(t.Context(), payout, key)
		require.NoError(t, err)
		return w.Response
	},
	"check": func(t *testing.T, c *payonce.Client, _ string, key payonce.CallOption) payonce.Response {
		check, err := c.Checks.Create(t.Context(), payonce.CheckParams{Subject: "address", Asset: "BTC", Address: "bc1q"}, key)
		require.NoError(t, err)
		return check.Response
	},
	"delete webhook": func(t *testing.T, c *payonce.Client, id string, key payonce.CallOption) payonce.Response {
		webhook, err := c.Webhooks.Delete(t.Context(), id, key)
		require.NoError(t, err)
		return webhook.Response
	},
	"delete link": func(t *testing.T, c *payonce.Client, id string, key payonce.CallOption) payonce.Response {
		link, err := c.Telegram.DeleteLink(t.Context(), id, key)
		require.NoError(t, err)
		return link.Response
	},
}

// eachOperation runs every operation on a warm connection, with a fault on its
// first attempt, and gives inspect that attempt.
func (p *proxied) eachOperation(t *testing.T, fault payoncetest.Fault, inspect func(*testing.T, exchange)) {
	for name, operation := range operations {
		t.Run(fault.String()+"/"+name, func(t *testing.T) {
			webhook, err := p.client.Webhooks.Create(t.Context(), payonce.WebhookParams{URL: "https://shop.example/hook"})
			require.NoError(t, err)
			p.wire.take()
			key, requests := payonce.NewKey(), p.sim.Requests()
			p.sim.Script(fault)

			resp := operation(t, p.client, webhook.ID, payonce.WithKey(key))

			exchanges := p.wire.take()
			require.GreaterOrEqual(t, len(exchanges), 2)
			inspect(t, exchanges[0])
			last := exchanges[len(exchanges)-1]
			assert.Equal(t, p.protocol, last.protocol)
			assert.Empty(t, last.header.Get("Nginx-Saw-Encoding"), "the request was chunked")
			assert.LessOrEqual(t, p.sim.Requests()-requests, resp.Attempts, "something re-sent the request unasked")
			assert.Len(t, p.sim.Effects(key), 1)
		})
	}
}

func nginxPage(status int) func(*testing.T, exchange) {
	return func(t *testing.T, e exchange) {
		assert.Equal(t, status, e.status)
		assert.Contains(t, e.body, "<center>nginx")
	}
}

func TestNginxBadGateway(t *testing.T) {
	throughNginx(t, "", func(t *testing.T, p *proxied) {
		p.eachOperation(t, payoncetest.RequestLost, nginxPage(http.StatusBadGateway))
		p.eachOperation(t, payoncetest.AnswerLost, nginxPage(http.StatusBadGateway))
	})
}

func TestNginxGatewayTimeout(t *testing.T) {
	throughNginx(t, "proxy_read_timeout 250ms;", func(t *testing.T, p *proxied) {
		p.eachOperation(t, payoncetest.Slow(time.Hour), nginxPage(http.StatusGatewayTimeout))
	})
}

func TestNginxPageProvesNothing(t *testing.T) {
	throughNginx(t, "", func(t *testing.T, p *proxied) {
		p.sim.Script(payoncetest.AnswerLost, payoncetest.RequestLost)
		_, err := p.client.Withdrawals.Create(t.Context(), payout, payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 2}))
		require.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
		var page *payonce.APIError
		require.ErrorAs(t, err, &page)
		assert.Equal(t, http.StatusBadGateway, page.StatusCode)
		assert.Equal(t, 1, p.sim.Withdrawals())
	})
}

// This is where net/http would re-send a request by itself if it could.
func TestNginxHangsUpOnAKeptAliveConnection(t *testing.T) {
	throughNginx(t, "error_page 502 = @hang_up;", func(t *testing.T, p *proxied) {
		p.eachOperation(t, payoncetest.AnswerLost, func(t *testing.T, e exchange) {
			assert.True(t, e.reused)
			assert.Error(t, e.err)
		})
	})
}

func TestNginxPassesAGet(t *testing.T) {
	throughNginx(t, "", func(t *testing.T, p *proxied) {
		var requests atomic.Int32
		p.upstream.HandleFunc("GET /v1/balances", func(w http.ResponseWriter, req *http.Request) {
			assert.Equal(t, "asset=USDT", req.URL.RawQuery)
			assert.Empty(t, req.Header.Get("Idempotency-Key"))
			assert.Zero(t, req.ContentLength)
			if requests.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
			_, _ = w.Write([]byte(`{"available":"12.50"}`))
		})

		resp, err := p.client.Do(t.Context(), payonce.Request{Provider: payonce.Aeses, Method: http.MethodGet, Path: "/v1/balances?asset=USDT"})
		require.NoError(t, err)
		assert.JSONEq(t, `{"available":"12.50"}`, string(resp.Raw))
		assert.Empty(t, resp.Header.Get("Nginx-Saw-Encoding"), "the request was chunked")
		assert.EqualValues(t, 2, requests.Load())
		nginxPage(http.StatusBadGateway)(t, p.wire.take()[0])
	})
}

// underLoad makes withdrawals from several goroutines, each resting between its
// calls, for as long as during runs. Every one must succeed and take effect once.
func (p *proxied) underLoad(t *testing.T, goroutines int, rest time.Duration, during func()) {
	var (
		callers sync.WaitGroup
		stop    atomic.Bool
		calls   atomic.Int32
	)
	for range goroutines {
		callers.Go(func() {
			for !stop.Load() {
				calls.Add(1)
				w, err := p.client.Withdrawals.Create(t.Context(), payout)
				if !assert.NoError(t, err) {
					return
				}
				if effects := p.sim.Effects(w.Key); assert.Len(t, effects, 1) {
					assert.Equal(t, effects[0].ID, w.ID)
				}
				time.Sleep(rest)
			}
		})
	}
	defer func() {
		stop.Store(true)
		callers.Wait()
		assert.EqualValues(t, calls.Load(), p.sim.Withdrawals())
		t.Logf("%d calls made %d attempts on %d connections", calls.Load(), len(p.wire.exchanges), p.wire.distinct("Nginx-Connection"))
	}()
	during()
}

// await waits until the answers have named n of nginx's connections or workers.
func (p *proxied) await(t *testing.T, header string, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return p.wire.distinct(header) >= n }, time.Minute, 5*time.Millisecond, header)
}

func TestNginxClosesIdleConnections(t *testing.T) {
	throughNginx(t, "keepalive_timeout 10ms;", func(t *testing.T, p *proxied) {
		// The caller rests just as long, so that its requests race with the closing.
		p.underLoad(t, 1, 10*time.Millisecond, func() { p.await(t, "Nginx-Connection", 20) })
	})
}

// On HTTP/2 this is a GOAWAY that turns away requests already sent.
func TestNginxRetiresBusyConnections(t *testing.T) {
	throughNginx(t, "keepalive_requests 3;", func(t *testing.T, p *proxied) {
		p.underLoad(t, 16, time.Millisecond, func() { p.await(t, "Nginx-Connection", 64) })
	})
}

func TestNginxReloadsUnderLoad(t *testing.T) {
	throughNginx(t, "", func(t *testing.T, p *proxied) {
		// These outlast an old worker, which then breaks their connections.
		p.sim.RandomFaults(1, 0.05, payoncetest.Slow(400*time.Millisecond), payoncetest.SlowWork(400*time.Millisecond))
		p.underLoad(t, 16, time.Millisecond, func() {
			p.await(t, "Nginx-Worker", 1)
			for reloads := 1; reloads <= 5 || !p.wire.sawBreak(); reloads++ {
				require.Less(t, reloads, 100, "no reload broke a request")
				require.NoError(t, p.nginx.master.Signal(syscall.SIGHUP))
				p.await(t, "Nginx-Worker", 1+reloads)
			}
		})
	})
}
