package main

import (
	"context"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// unavailable is a gateway's page in an outage.
func unavailable() *canned {
	return &canned{http.StatusServiceUnavailable, http.Header{"Content-Type": {"text/html"}}, []byte("<h1>503 Service Unavailable</h1>")}
}

func benchWaiting(t *testing.T, r *report) {
	calls := sized(100_000, 10_000)
	var total, stacks float64
	synctest.Test(t, func(t *testing.T) {
		call := sdk.connect(t, inMemory(unavailable()))
		ctx, cancel := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		var ended atomic.Int64
		runtime.GC()
		before := held()
		for i := range calls {
			callers.Go(func() {
				_, _ = call(ctx, orderFor(strconv.Itoa(i)))
				ended.Add(1)
			})
		}
		time.Sleep(10 * time.Second)
		runtime.GC()
		total, stacks = held()-before, held()-heap()
		early := ended.Load()
		cancel()
		callers.Wait()
		require.Zero(t, early, "calls that were not waiting")
	})
	r.table("Calls waiting in an outage", "Ten seconds of virtual time into the outage, after a collection.", "Calls", "Held", "Stacks", "Held a call").
		row(count(calls), memory(total), memory(stacks), memory(total/float64(calls)))
	r.atMost(count(calls)+" calls waiting in an outage", "%s GiB, stacks included", figure{sized(1.1, 0.11), total / (1 << 30)})
}
