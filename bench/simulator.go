package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

func benchSimulator(t *testing.T, r *report) {
	r.growthTable(t, "The simulator", "A new simulator each time, called by bare net/http.",
		growth{"Withdrawals in memory", "calls", []int{100, 1000, 10_000, 100_000}, simulatedAt(false)},
		growth{"Withdrawals on a socket", "calls", []int{100, 1000, 10_000}, simulatedAt(true)},
		growth{"One batch", "items", itemSizes, simulatedBatchAt})
}

func simulatedAt(onSocket bool) func(*testing.T, int) feature {
	return func(t *testing.T, n int) feature {
		return feature{ours: func() error {
			sim := payoncetest.NewSimulator()
			l := inMemory(sim)
			if onSocket {
				server := sim.Listen()
				defer server.Close()
				l = link{url: server.URL}
			}
			call := floor.connect(t, l)
			for i := range n {
				if err := errOf(call(context.Background(), strconv.Itoa(i))); err != nil {
					return err
				}
			}
			return wantCount("withdrawals", sim.Withdrawals(), n)
		}}
	}
}

func simulatedBatchAt(t *testing.T, n int) feature {
	body, err := json.Marshal(batchOf(n))
	require.NoError(t, err)
	return feature{ours: func() error {
		sim := payoncetest.NewSimulator()
		leeri := bare{nowhere, &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			req.Header.Set("Authorization", "Bearer "+apiKey)
			return sim.RoundTrip(req)
		})}}
		if err := errOf(leeri.send(context.Background(), http.MethodPost, "/v1/checks/batch", savedKey, body)); err != nil {
			return err
		}
		return wantCount("checks", len(sim.Effects(savedKey)), n)
	}}
}

func wantCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%d %s, not %d", got, what, want)
	}
	return nil
}
