package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

const roundTrip = 20 * time.Millisecond

// scenario is a run against the simulator, a round trip away, in virtual time.
type scenario struct {
	callers, callsEach int
	spread             time.Duration // the callers start evenly over this time
	faults             func(*payoncetest.Simulator)
	connect            func(*testing.T, *network) link
}

// tally is what a scenario came to. Requests and effects are the server's count.
type tally struct {
	name               string
	calls, succeeded   int
	unknown, limited   int // calls that ended so, and 429s
	effects, duplicate int
	latencies          []time.Duration // in order, of every call
	lastEnd            time.Duration
	arrivals           []time.Duration
}

func (s scenario) play(t *testing.T, c contender) tally {
	out := tally{name: c.name, calls: s.callers * s.callsEach}
	synctest.Test(t, func(t *testing.T) {
		n := &network{sim: payoncetest.NewSimulator(), start: time.Now()}
		s.faults(n.sim)
		call := c.connect(t, s.connect(t, n))

		ids, errs := make([]string, out.calls), make([]error, out.calls)
		out.latencies = make([]time.Duration, out.calls)
		_ = together(s.callers, func(caller int) error {
			time.Sleep(s.spread * time.Duration(caller) / time.Duration(s.callers))
			for i := caller; i < out.calls; i += s.callers {
				start := time.Now()
				ids[i], errs[i] = call(t.Context(), orderFor(strconv.Itoa(i)))
				out.latencies[i] = time.Since(start)
			}
			return nil
		})
		out.lastEnd, out.arrivals, out.effects = time.Since(n.start), n.arrivals, n.sim.Withdrawals()
		slices.Sort(out.latencies)
		out.limited = n.sim.RateLimited()

		out.duplicate = out.effects
		for i, id := range ids {
			effects := n.sim.Effects(strconv.Itoa(i))
			out.duplicate -= min(len(effects), 1)
			switch {
			case errors.Is(errs[i], payonce.ErrOutcomeUnknown):
				out.unknown++
			case errors.Is(errs[i], payonce.ErrNotExecuted):
				require.Empty(t, effects, "a withdrawal was reported as not executed")
			case errs[i] == nil:
				out.succeeded++
				require.NotEmpty(t, effects, "%s reported a withdrawal that never happened", c.name)
				require.Equal(t, effects[0].ID, id, c.name)
			}
		}
	})
	return out
}

func (o tally) percentile(p float64) time.Duration {
	return o.latencies[int(p/100*float64(o.calls-1))]
}

func (o tally) requestsPerCall() float64 { return float64(len(o.arrivals)) / float64(o.calls) }

// amiss counts the calls that failed and the effects that were repeated.
func (o tally) amiss() figure { return figure{0, float64(o.calls - o.succeeded + o.duplicate)} }

// network puts the simulator a round trip away, and notes when requests arrive.
type network struct {
	sim      *payoncetest.Simulator
	start    time.Time
	mu       sync.Mutex
	arrivals []time.Duration
}

func (n *network) carry(serve func()) {
	time.Sleep(roundTrip / 2)
	n.mu.Lock()
	n.arrivals = append(n.arrivals, time.Since(n.start))
	n.mu.Unlock()
	defer time.Sleep(roundTrip / 2) // also when serve panics to break the connection
	serve()
}

// direct replaces the client's transport, so every failure reaches its retry loop.
func direct(_ *testing.T, n *network) link {
	return inMemory(roundTripper(func(req *http.Request) (resp *http.Response, err error) {
		n.carry(func() { resp, err = n.sim.RoundTrip(req) }) //nolint:bodyclose // the client closes it
		return resp, err
	}))
}

// piped keeps the client's own transport, and speaks HTTP/1.1 over pipes that
// take no time to connect.
func piped(t *testing.T, n *network) link {
	listener := make(pipeListener)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		n.carry(func() { n.sim.ServeHTTP(w, req) })
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		synctest.Wait() // for dials that a request no longer needed
		_ = server.Close()
	})
	return link{url: "http://bench.invalid", adjust: func(tr *http.Transport) { tr.Proxy, tr.DialContext = nil, listener.dial }}
}

type pipeListener chan net.Conn

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }
