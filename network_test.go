package payonce_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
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

var threeTries = payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 3, InitialDelay: time.Millisecond})

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	srv := httptest.NewServer(handler)
	t.Cleanup(srv.Close)
	return srv
}

// warm fills a client's pool with n idle connections to a server that hands the
// later requests to next. It returns the count of those, and of connections.
func warm(t *testing.T, n int, next http.HandlerFunc) (client *payonce.Client, requests, connections *atomic.Int32) {
	requests, connections = new(atomic.Int32), new(atomic.Int32)
	var arrived, done sync.WaitGroup
	arrived.Add(n)
	srv := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/warm" {
			arrived.Done()
			arrived.Wait()
			return
		}
		requests.Add(1)
		next(w, r)
	}))
	srv.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		connections.Add(1)
		return ctx
	}
	srv.Start()
	t.Cleanup(srv.Close)

	client = newClient(t, payoncetest.Config(srv.URL))
	for range n {
		done.Go(func() { assert.NoError(t, do(payonce.Aeses, "POST", "/warm", "")(t.Context(), client)) })
	}
	done.Wait()
	return client, requests, connections
}

func TestMaxAttemptsIsExactOnWarmConnections(t *testing.T) {
	calls := map[string]invocation{
		"POST": withdraw(payout), "empty POST": do(payonce.Aeses, "POST", "/v1/x", ""),
		"DELETE": deleteLink("1"), "GET": do(payonce.Aeses, "GET", "/v1/x", ""),
	}
	for name, call := range calls {
		t.Run(name+"/503", func(t *testing.T) {
			client, requests, connections := warm(t, 8, func(w http.ResponseWriter, r *http.Request) {
				assert.Empty(t, r.TransferEncoding)
				w.WriteHeader(http.StatusServiceUnavailable)
			})
			for range 2 {
				require.Error(t, call(t.Context(), client, threeTries))
			}
			assert.EqualValues(t, 6, requests.Load())
			assert.EqualValues(t, 8, connections.Load(), "a failed call leaves the pool alone")
		})
		t.Run(name+"/dropped", func(t *testing.T) {
			client, requests, _ := warm(t, 8, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			require.Error(t, call(t.Context(), client, threeTries))
			assert.EqualValues(t, 3, requests.Load())
		})
	}
}

func TestACutOffBodyIsRetriedUnderTheSameKey(t *testing.T) {
	sim := payoncetest.NewSimulator()
	srv := sim.Listen()
	defer srv.Close()
	sim.Script(payoncetest.CutOff, payoncetest.CutOff) // the second is a replay

	w, err := newClient(t, srv.Config()).Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.Equal(t, 3, w.Attempts)
	assert.Equal(t, 1, sim.Withdrawals())
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was reached") })
	for _, status := range []int{301, 302, 303, 307, 308} {
		srv := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other.URL, status) })
		err := withdraw(payout)(t.Context(), newClient(t, payoncetest.Config(srv.URL)))
		assert.Equal(t, 1, requireKind(t, err, payonce.ErrOutcomeUnknown).Attempts)
		assert.Equal(t, status, apiError(t, err).StatusCode)
	}
}

func TestARefusedConnectionProvesNothingAboutACallersKey(t *testing.T) {
	srv := serve(t, nil)
	srv.Close()
	client := newClient(t, payoncetest.Config(srv.URL))

	err := withdraw(payout)(t.Context(), client, threeTries)
	assert.Equal(t, 3, requireKind(t, err, payonce.ErrNotExecuted).Attempts)
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	_ = requireKind(t, withdraw(payout)(t.Context(), client, threeTries, key), payonce.ErrOutcomeUnknown)
}

func TestARefusedConnectionAfterASendIsUnknown(t *testing.T) {
	var srv *httptest.Server
	srv = serve(t, func(http.ResponseWriter, *http.Request) {
		_ = srv.Listener.Close()
		panic(http.ErrAbortHandler)
	})
	err := withdraw(payout)(t.Context(), newClient(t, payoncetest.Config(srv.URL)), threeTries)
	_ = requireKind(t, err, payonce.ErrOutcomeUnknown)
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestACertificateFailureIsNotRetried(t *testing.T) {
	srv := httptest.NewUnstartedServer(nil)
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	srv.StartTLS()
	defer srv.Close()
	err := withdraw(payout)(t.Context(), newClient(t, payoncetest.Config(srv.URL)))
	assert.Equal(t, 1, requireKind(t, err, payonce.ErrNotExecuted).Attempts)
	var badCertificate *tls.CertificateVerificationError
	assert.ErrorAs(t, err, &badCertificate)
}

func TestAnswersAreLimitedAfterDecompression(t *testing.T) {
	for size, fits := range map[int]bool{16 << 20: true, 16<<20 + 1: false} {
		var zipped bytes.Buffer
		zw, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
		_, _ = io.WriteString(zw, created.body+strings.Repeat(" ", size-len(created.body)))
		require.NoError(t, zw.Close())
		srv := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(zipped.Bytes())
		})

		err := withdraw(payout)(t.Context(), newClient(t, payoncetest.Config(srv.URL)))
		if fits {
			assert.NoError(t, err)
			continue
		}
		assert.Equal(t, 1, requireKind(t, err, payonce.ErrOutcomeUnknown).Attempts)
		assert.ErrorContains(t, err, "16 MiB")
	}
}

// HTTP/2 frame types.
const (
	frameHeaders   = 1
	frameRSTStream = 3
	frameSettings  = 4
	frameGoAway    = 7
)

func writeFrame(w io.Writer, kind byte, stream uint32, payload ...byte) {
	frame := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, 0}, stream)
	_, _ = w.Write(append(frame, payload...))
}

// faultyHTTP2 returns a client whose first connection goes to a bare HTTP/2 peer
// that calls onRequest for each request. Later ones go to the simulator.
func faultyHTTP2(t *testing.T, sim *payoncetest.Simulator, onRequest func(conn io.Writer, stream uint32), adjust ...func(*http.Transport)) *payonce.Client {
	good := httptest.NewUnstartedServer(sim)
	good.EnableHTTP2 = true
	good.StartTLS()
	t.Cleanup(good.Close)

	var met atomic.Bool
	t.Cleanup(func() { assert.True(t, met.Load(), "no HTTP/2 request met the fault") })
	bad, err := tls.Listen("tcp", "127.0.0.1:0", good.TLS)
	require.NoError(t, err)
	t.Cleanup(func() { _ = bad.Close() })
	go func() {
		conn, err := bad.Accept()
		if err != nil {
			return
		}
		context.AfterFunc(t.Context(), func() { _ = conn.Close() })
		_, _ = io.CopyN(io.Discard, conn, 24) // the client's preface
		writeFrame(conn, frameSettings, 0)
		for header := make([]byte, 9); ; {
			if _, err := io.ReadFull(conn, header); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(header)>>8))
			if header[3] == frameHeaders {
				met.Store(true)
				onRequest(conn, binary.BigEndian.Uint32(header[5:]))
			}
		}
	}()

	transport := payonce.NewTransport()
	transport.TLSClientConfig = good.Client().Transport.(*http.Transport).TLSClientConfig
	var dials atomic.Int32
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			address = bad.Addr().String()
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	for _, f := range adjust {
		f(transport)
	}
	cfg := payoncetest.Config(good.URL)
	cfg.Transport = transport
	return newClient(t, cfg)
}

func TestGoAwayInTheMiddleOfAPost(t *testing.T) {
	sim := payoncetest.NewSimulator()
	client := faultyHTTP2(t, sim, func(conn io.Writer, _ uint32) { writeFrame(conn, frameGoAway, 0, make([]byte, 8)...) })
	// The body is larger than the flow-control window, so it is part-sent.
	body := `{"asset":"USDT","chain":"ethereum","memo":"` + strings.Repeat("0123456789", 50_000) + `"}`

	resp, err := client.Do(t.Context(), payonce.Request{Provider: payonce.Aeses, Method: "POST", Path: "/v1/deposits", Body: []byte(body)}, key)
	require.NoError(t, err)
	assert.Equal(t, 2, resp.Attempts)
	require.Len(t, sim.Effects("k"), 1)
	assert.True(t, body == string(sim.Effects("k")[0].Body), "the whole body arrives again")
}

func TestASilentHTTP2ConnectionIsReplaced(t *testing.T) {
	sim := payoncetest.NewSimulator()
	client := faultyHTTP2(t, sim, func(io.Writer, uint32) {})
	// Four attempts end long before a ping would find the connection dead.
	policy := payonce.RetryPolicy{AttemptTimeout: time.Second, MaxAttempts: 4}
	require.NoError(t, withdraw(payout)(t.Context(), client, payonce.WithRetry(policy)))
	assert.Equal(t, 1, sim.Withdrawals())
}

func TestPingsFindASilentConnectionBeforeTheAttemptTimesOut(t *testing.T) {
	sim := payoncetest.NewSimulator()
	client := faultyHTTP2(t, sim, func(io.Writer, uint32) {}, func(transport *http.Transport) {
		pings := transport.HTTP2
		require.Positive(t, pings.SendPingTimeout)
		require.Less(t, pings.SendPingTimeout+pings.PingTimeout, 30*time.Second)
		pings.SendPingTimeout, pings.PingTimeout = pings.SendPingTimeout/10, pings.PingTimeout/10
	})
	w, err := client.Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.Equal(t, 2, w.Attempts, "after a timeout the dead connection would have had the second attempt too")
}

func TestAnHTTP2ProtocolErrorCausesNoHiddenResends(t *testing.T) {
	for name, call := range map[string]invocation{"POST": withdraw(payout), "DELETE": deleteLink("1")} {
		sim := payoncetest.NewSimulator()
		client := faultyHTTP2(t, sim, func(conn io.Writer, stream uint32) { writeFrame(conn, frameRSTStream, stream, 0, 0, 0, 1) })
		_ = requireKind(t, call(t.Context(), client, oneTry), payonce.ErrOutcomeUnknown)
		assert.Zero(t, sim.Requests(), name)
	}
}

func TestASlowConnectionSendsNothingAfterAHoldOrASendByTime(t *testing.T) {
	for _, stop := range []string{"hold", "send-by"} {
		t.Run(stop, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			server := s.sim.Listen()
			defer server.Close()
			transport, dialing, connect := payonce.NewTransport(), make(chan struct{}, 9), make(chan struct{})
			transport.Proxy = nil
			transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				dialing <- struct{}{}
				<-connect
				return new(net.Dialer).DialContext(ctx, network, addr)
			}
			cfg := server.Config()
			cfg.KeyStore, cfg.Transport = s.store, transport
			client, opts := newClient(t, cfg), []payonce.CallOption{key, oneTry}
			stopped := time.Now().Add(2 * time.Second)
			if stop == "send-by" {
				opts = append(opts, payonce.WithSendBy(stopped))
			}
			paid := make(chan error)
			go func() { paid <- withdraw(payout)(t.Context(), client, opts...) }()
			want := payonce.ErrNotExecuted
			if <-dialing; stop == "hold" {
				require.NoError(t, s.Operations.Hold(t.Context(), s.op("k").RecordID, onCall))
				want = payonce.ErrHeld
			}
			time.Sleep(time.Until(stopped))
			time.Sleep(time.Second)
			close(connect)
			_ = requireKind(t, <-paid, want)
			assert.Zero(t, s.sim.Requests())
		})
	}
}
