package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// growth is a feature at several sizes.
type growth struct {
	name, unit string
	sizes      []int
	at         func(t *testing.T, n int) feature
}

// growthTable shows costs for each unit, which stay level if growth is linear.
func (r *report) growthTable(t *testing.T, title, note string, all ...growth) {
	tab := r.table(title, note, "Work", "Size", "Time", "Time a unit", "Allocated a unit", "× net/http's time")
	for _, g := range all {
		for _, n := range g.sizes[:sized(len(g.sizes), len(g.sizes)-1)] {
			f := g.at(t, n)
			f.name = fmt.Sprintf("%s %d", g.name, n)
			m, ratio := f.measure(t)
			tab.row(g.name+" ("+g.unit+")", count(n), nanos(m.nanos), nanos(m.nanos/float64(n)), memory(m.bytes/float64(n)), ratio)
		}
	}
}

var (
	bodySizes = []int{100, 1000, 10_000, 100_000, 1 << 20, 16 << 20}
	fewSizes  = []int{1000, 100_000, 1 << 20, 16 << 20}
	itemSizes = []int{1, 10, 100, 1000, 10_000}

	growths = []growth{
		{"Do", "bytes", bodySizes, doAt},
		{"Do recorded in SQLite", "bytes", fewSizes, recordedDoAt},
		{"Do repeated from memory", "bytes", fewSizes, repeatedDoAt("")},
		{"Do repeated from memory, respelled", "bytes", fewSizes, repeatedDoAt(" ")},
		{"Checks.CreateBatch", "items", itemSizes, batchAt},
		{"Extra", "fields", itemSizes, extraAt},
	}
)

func benchSizes(t *testing.T, r *report) {
	r.growthTable(t, "Sizes", "One call in memory. `Do` sends and receives a body of the size given, and net/http checks both with `json.Valid`.", growths...)
}

// document is a JSON object of exactly size bytes, mostly small records.
func document(size int) string {
	const head, item, tail = `{"items":[`, checkAnswer + ",", `""]}`
	room := size - len(head) - len(tail)
	return head + strings.Repeat(item, room/len(item)) + `"` + strings.Repeat("x", room%len(item)) + tail[1:]
}

func doRequest(body string) payonce.Request {
	return payonce.Request{Provider: payonce.Aeses, Method: http.MethodPost, Path: "/v1/reports", Body: []byte(body)}
}

func doAt(t *testing.T, size int) feature {
	ctx, req, server := context.Background(), doRequest(document(size)), inMemory(answering(http.StatusOK, document(size)))
	client, b := server.client(t, payonce.Config{}), server.bare(t, settings{})
	return feature{
		ours: func() error { return errOf(client.Do(ctx, req, withKey)) },
		bare: func() error {
			answer, err := b.send(ctx, req.Method, req.Path, savedKey, req.Body)
			if err == nil && (!json.Valid(req.Body) || !json.Valid(answer)) {
				err = errors.New("not JSON")
			}
			return err
		},
	}
}

func recordedDoAt(t *testing.T, size int) feature {
	req := doRequest(document(size))
	client := inMemory(answering(http.StatusOK, document(size))).client(t, payonce.Config{KeyStore: newSQLite(t).Store(t)})
	return feature{ours: func() error { return errOf(client.Do(context.Background(), req, payonce.WithKey(payonce.NewKey()))) }}
}

// repeatedDoAt repeats a stored request with the padding before its body.
func repeatedDoAt(padding string) func(*testing.T, int) feature {
	return func(t *testing.T, size int) feature {
		ctx, body := context.Background(), document(size-len(padding))
		client := inMemory(answering(http.StatusOK, body)).client(t, payonce.Config{KeyStore: payoncetest.NewMemoryStore()})
		require.NoError(t, errOf(client.Do(ctx, doRequest(body), withKey)))
		again := doRequest(padding + body)
		return feature{ours: func() error {
			resp, err := client.Do(ctx, again, withKey)
			if err != nil {
				return err
			}
			return wantStored(resp)
		}}
	}
}

type batchIn struct {
	Items []checkIn `json:"items"`
}

func batchOf(n int) *batchIn { return &batchIn{slices.Repeat([]checkIn{theCheck}, n)} }

func batchAt(t *testing.T, n int) feature {
	answer := `{"items":[` + strings.Repeat(checkAnswer+",", n-1) + checkAnswer + `]}`
	return typed[struct{ Items []checkOut }](t, "", route{http.MethodPost, "/v1/checks/batch", batchOf(n), answer},
		payonce.CheckBatchParams{Items: slices.Repeat([]payonce.CheckParams{theCheckParams}, n)},
		func(c *payonce.Client) method[payonce.CheckBatchParams, payonce.CheckBatch] {
			return c.Checks.CreateBatch
		})
}

func extraAt(t *testing.T, n int) feature {
	params := theParams
	params.Extra = map[string]any{}
	in := map[string]any{"asset": thePayout.Asset, "chain": thePayout.Chain, "amount": thePayout.Amount, "address": address}
	for i := range n {
		name := fmt.Sprintf("field_%05d", i)
		params.Extra[name], in[name] = "a value", "a value"
	}
	return typed[receipt](t, "", route{http.MethodPost, withdrawalPath, in, theReceipt}, params, withdrawals)
}
