package main

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/payonce/payonce"
)

func benchCrowd(t *testing.T, r *report) {
	sizes := []int{100, 1000, 10_000}
	r.growthTable(t, "Concurrent calls", "The in-memory server holds every answer until all the calls are in flight.",
		growth{"No store", "calls", sizes, func(t *testing.T, n int) feature {
			return feature{ours: crowd(t, sdk, n), bare: crowd(t, floor, n)}
		}},
		growth{"SQLite", "calls", sizes, func(t *testing.T, n int) feature {
			return feature{ours: crowd(t, durable(newSQLite(t)), n)}
		}})
}

// crowd has n calls in flight at once, each under a new key.
func crowd(t *testing.T, c contender, n int) func() error {
	var waitingFor atomic.Int64
	var everyone chan struct{}
	arrive := func() {
		if waitingFor.Add(-1) == 0 {
			close(everyone)
		}
	}
	answer := paying()
	call := c.connect(t, inMemory(roundTripper(func(req *http.Request) (*http.Response, error) {
		arrive()
		<-everyone
		return answer.RoundTrip(req)
	})))
	return func() error {
		waitingFor.Store(int64(n))
		everyone = make(chan struct{})
		return together(n, func(int) error {
			err := wantID(call(context.Background(), payonce.NewKey()))
			if err != nil {
				arrive() // it may never have been sent
			}
			return err
		})
	}
}
