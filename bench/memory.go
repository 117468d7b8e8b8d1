package main

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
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

func benchRecover(t *testing.T, r *report) {
	open, store := sized(100_000, 5000), storeOn(t, newSQLite(t))
	client := func(server http.RoundTripper, retry payonce.RetryPolicy) *payonce.Client {
		return inMemory(server).client(t, payonce.Config{KeyStore: store, Retry: retry})
	}
	tryOnce := withdrawWith(client(unavailable(), payonce.RetryPolicy{MaxAttempts: 1}))
	require.NoError(t, times(open, func(i int) error {
		return wantErr(errOf(tryOnce(t.Context(), orderFor(strconv.Itoa(i)))), payonce.ErrOutcomeUnknown)
	}))

	name := "`Recover` on " + count(open) + " open records"
	tab := r.table(name, "SQLite. Memory is what the pass added to Go's heap and stacks at its peak, garbage included.", "Provider", "Time", "Requests", "Finished", "Memory")
	pass := func(provider string, answer *canned, limit time.Duration) (finished int, peak figure, err error) {
		var requests, successes atomic.Int64
		ops := client(roundTripper(func(req *http.Request) (*http.Response, error) {
			requests.Add(1)
			return answer.RoundTrip(req)
		}), payonce.RetryPolicy{}).Operations
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		start := time.Now()
		bytes := peakHeld(func() {
			err = ops.Recover(ctx, func(_ context.Context, r payonce.Recovered) error {
				if r.Err == nil {
					successes.Add(1)
				}
				return nil
			})
		})
		tab.row(provider, nanos(time.Since(start)), count(int(requests.Load())), count(int(successes.Load())), memory(bytes))
		return int(successes.Load()), figure{100, bytes / mebibyte}, err
	}
	finished, down, _ := pass("down", unavailable(), sized(10*time.Second, time.Second)) // cut short
	require.Zero(t, finished)
	finished, up, err := pass("up", paying(), 5*time.Minute)
	require.NoError(t, err)
	require.Equal(t, open, finished)
	r.atMost(name+", provider down / up", "%s MiB", down, up)
}

// wantErr succeeds only if err is of that class.
func wantErr(err, class error) error {
	if errors.Is(err, class) {
		return nil
	}
	return errors.Join(errors.New("the call did not end with: "+class.Error()), err)
}
