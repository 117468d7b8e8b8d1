package main

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
)

func benchSoak(t *testing.T, r *report) {
	tab := r.table("Soak", "64 callers on loopback sockets. 2% of requests are dropped before or after their effect, cut off, "+
		"answered 503 or 429, or left to time out. The heap is client and server together, after a collection.",
		"Calls", "Requests", "Faults", "Effects", "Time", "Live heap", "Goroutines", "Connections")
	handler := &flaky{answer: paying(), dice: rand.New(rand.NewPCG(1, 1))}
	server := httptest.NewServer(handler)
	defer server.Close()
	var transport *http.Transport
	var connections atomic.Int64
	call := withdrawWith(link{url: server.URL, adjust: func(tr *http.Transport) {
		transport, tr.DialContext = tr, countOpen(tr.DialContext, &connections)
	}}.client(t, payonce.Config{Retry: payonce.RetryPolicy{AttemptTimeout: 500 * time.Millisecond}}))

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	start, calls := time.Now(), 0
	note := func(label string) float64 {
		runtime.GC()
		runtime.GC() // empties the sync.Pools
		requests, faults, effects := handler.counts()
		require.Equal(t, calls, effects, "effects at the server")
		live := heap()
		tab.row(label, count(requests), count(faults), count(effects), time.Since(start).Round(time.Second/10).String(),
			memory(live), count(runtime.NumGoroutine()), count(int(connections.Load())))
		return live
	}
	settle()
	note("0")
	goroutines := runtime.NumGoroutine()

	const stages = 5
	each := sized(1_000_000, 32_000) / stages / soakCallers
	var heaps []float64
	for stage := range stages {
		require.NoError(t, together(soakCallers, func(caller int) (err error) {
			for i := 1; i <= each && err == nil; i++ {
				err = wantID(call(ctx, flakyKey(caller, stage*each+i)))
			}
			return err
		}))
		calls += each * soakCallers
		heaps = append(heaps, note(count(calls)))
	}

	// Idle connections would close by themselves within a minute. One that is
	// stuck in use would not, and this leaves it open.
	transport.CloseIdleConnections()
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end) && runtime.NumGoroutine() > goroutines; {
		time.Sleep(10 * time.Millisecond)
	}
	note("idle pool closed")

	name := "Soak of " + count(calls) + " calls with faults"
	r.atMost(name, "%v MiB of heap gained after the first fifth", 1, max(heaps[stages-1]-heaps[0], 0)/(1<<20))
	left, open := max(runtime.NumGoroutine()-goroutines, 0), int(connections.Load())
	r.target(name, "no goroutines or connections left", count(left)+" and "+count(open), left == 0 && open == 0)
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// countOpen counts the connections that have been dialled and not yet closed.
func countOpen(dial dialFunc, open *atomic.Int64) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return watchedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
}

type watchedConn struct {
	net.Conn
	closed func()
}

func (c watchedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
