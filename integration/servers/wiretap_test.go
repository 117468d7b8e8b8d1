//go:build unix

package servers_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"testing/iotest"
)

// exchange is one attempt, as it looked on the wire.
type exchange struct {
	reused bool  // it went out on a connection that had been used before
	err    error // no whole answer came

	status   int
	protocol string
	header   http.Header
	body     string
}

// wiretap notes what passes through a transport, so that a test can show that
// its fault really occurred.
type wiretap struct {
	transport http.RoundTripper

	mu        sync.Mutex
	exchanges []exchange
}

func (w *wiretap) RoundTrip(req *http.Request) (*http.Response, error) {
	var reused atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused.Store(info.Reused) }}
	resp, err := w.transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))

	e := exchange{reused: reused.Load(), err: err}
	if err == nil {
		var body []byte
		body, e.err = io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		e.status, e.protocol, e.header, e.body = resp.StatusCode, resp.Proto, resp.Header, string(body)
		var again io.Reader = bytes.NewReader(body)
		if e.err != nil {
			again = io.MultiReader(again, iotest.ErrReader(e.err))
		}
		resp.Body = io.NopCloser(again)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.exchanges = append(w.exchanges, e)
	return resp, err
}

// take returns the exchanges since it was last called.
func (w *wiretap) take() []exchange {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.exchanges
	w.exchanges = nil
	return taken
}

// distinct counts the values that a header has had since take was last called.
func (w *wiretap) distinct(header string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	values := map[string]bool{}
	for _, e := range w.exchanges {
		if e.header != nil {
			values[e.header.Get(header)] = true
		}
	}
	return len(values)
}

// sawBreak reports whether an exchange has failed since take was last called.
func (w *wiretap) sawBreak() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.exchanges, func(e exchange) bool { return e.err != nil })
}
