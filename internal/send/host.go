// Package send makes a call's attempts: the request, the waits between them, and
// the pacing that an endpoint's calls share.
package send

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/payonce/payonce/internal/op"
)

// maxConnecting is how many attempts may be waiting for an HTTP/2 connection. net/http
// dials for each of them, though one connection would serve a hundred.
const maxConnecting = 2

// Host is one provider's server, and the state that the calls to it share.
type Host struct {
	Base      url.URL
	Transport http.RoundTripper
	Limiter   interface{ Wait(context.Context) error }
	// Header has what every request carries, except the API key.
	Header http.Header

	pacers map[string]*pacer // by the endpoint's kind

	// protocol is the HTTP major version that the host speaks, or 0 if not yet known.
	protocol   atomic.Int32
	connecting chan struct{}
	// underWay counts attempts, and served is the most that the connections have carried.
	underWay, served atomic.Int32
	// handshook is made once, since every attempt's trace has it.
	handshook func(tls.ConnectionState, error)
	// standard: the transport is net/http's own.
	standard bool
	// traced: the transport is known to report when it has a connection.
	traced atomic.Bool
}

// Init readies a host whose exported fields are set.
func (h *Host) Init(p *op.Provider) {
	h.pacers = map[string]*pacer{p.Endpoint(op.Request{}).Kind: {}}
	for _, e := range op.Endpoints {
		if e.Provider == p {
			h.pacers[e.Kind] = new(pacer)
		}
	}
	h.connecting = make(chan struct{}, maxConnecting)
	_, h.standard = h.Transport.(*http.Transport)
	h.traced.Store(h.standard)
	if h.Base.Scheme == "http" {
		h.protocol.Store(1)
	}
	h.handshook = func(state tls.ConnectionState, err error) {
		switch {
		case err != nil:
		case state.NegotiatedProtocol == "h2":
			h.protocol.Store(2)
			h.traced.Store(true)
		default:
			h.protocol.Store(1)
		}
	}
}

// slot is the right to ask for a connection, held until there is one.
type slot struct {
	from chan struct{}
	held atomic.Bool
}

func (s *slot) release() {
	if s.held.Swap(false) {
		<-s.from
	}
}

// gated reports whether an attempt must take a slot: it may need a new HTTP/2 connection.
func (h *Host) gated() bool {
	return h.traced.Load() && h.protocol.Load() != 1 && h.underWay.Load() >= h.served.Load()
}

func (h *Host) attemptConnected() {
	if n := h.underWay.Load(); n > h.served.Load() {
		h.served.Store(n)
	}
}

func (h *Host) attemptEnded() {
	if h.underWay.Add(-1) == 0 {
		h.served.Store(0) // idle connections are closed in time
	}
}

// url joins the base URL and a canonical path.
func (h *Host) url(target string) *url.URL {
	escaped, query, _ := strings.Cut(target, "?")
	path, _ := url.PathUnescape(escaped) // a canonical path always unescapes
	u := h.Base
	u.Path += path
	u.RawPath += escaped
	u.RawQuery = query
	return &u
}

// URL is where a request goes, without its query.
func (h *Host) URL(req op.Request) string { return h.url(req.Route()).String() }
