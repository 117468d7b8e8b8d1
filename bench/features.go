package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// feature is a use of the public API and, where it has one, its bare equal.
type feature struct {
	name       string
	ours, bare func() error
}

// measure gives the feature's cost and its time as a multiple of the bare one's.
func (f feature) measure(t *testing.T) (ours sample, ratio string) {
	tr := trial{callers: 1, rounds: 7, slice: 40 * time.Millisecond}
	if f.bare == nil {
		return tr.compare(t, work{f.name, f.ours})[0].median(), ""
	}
	results := tr.compare(t, work{f.name, f.ours}, work{"bare: " + f.name, f.bare})
	return results[0].median(), number(results[0].over(results[1]))
}

func benchFeatures(t *testing.T, r *report) {
	tab := r.table("Features", "One call in memory.", "Work", "Time", "× net/http's time", "Allocations", "Allocated")
	for _, f := range allFeatures(t) {
		m, ratio := f.measure(t)
		tab.row(f.name, nanos(m.nanos), ratio, count(int(math.Round(m.allocs))), memory(m.bytes))
	}
}

func allFeatures(t *testing.T) []feature {
	all := append(endpointFeatures(t), optionFeatures(t)...)
	all = append(all, errorFeatures(t)...)
	all = append(all, storeFeatures(t, "memory", payoncetest.NewMemoryStore())...)
	return append(all, storeFeatures(t, "SQLite", newSQLite(t).Store(t))...)
}

var withKey = payonce.WithKey(savedKey)

func errOf[T any](_ T, err error) error { return err }

// wantErr succeeds only if err matches class.
func wantErr(err, class error) error {
	if errors.Is(err, class) {
		return nil
	}
	return errors.Join(fmt.Errorf("the call did not fail with: %w", class), err)
}

func optionFeatures(t *testing.T) []feature {
	ctx, server := context.Background(), inMemory(paying())
	with := func(name, key string, config payonce.Config) feature {
		call := withdrawWith(server.client(t, config))
		keys := sameKey
		if key == "" {
			keys = payonce.NewKey
		}
		return feature{name, func() error { return wantID(call(ctx, key)) }, floor.work(t, server, keys).do}
	}
	return []feature{
		with("Withdrawal, generated key", "", payonce.Config{}),
		with("Withdrawal, JSON logger", savedKey, payonce.Config{Logger: slog.New(slog.NewJSONHandler(io.Discard, &slog.HandlerOptions{Level: slog.LevelDebug}))}),
		with("Withdrawal, Hook", savedKey, payonce.Config{Hook: func(ctx context.Context, _ payonce.Event) context.Context { return ctx }}),
		{name: "New", ours: func() error { return errOf(payonce.New(payoncetest.Config(nowhere))) }},
	}
}

func errorFeatures(t *testing.T) []feature {
	ctx := context.Background()
	failing := func(name string, class error, status int, code string) feature {
		body := `{"error":{"type":"api_error","code":"` + code + `","message":"The request could not be carried out."}}`
		client := inMemory(answering(status, body)).client(t, payonce.Config{Retry: payonce.RetryPolicy{MaxAttempts: 1}})
		// net/http does the same work to decode an error as any other answer.
		type envelope struct {
			Error struct{ Type, Code, Message string }
		}
		b := inMemory(answering(http.StatusOK, body)).bare(t, settings{})
		return feature{
			name,
			func() error { return wantErr(errOf(client.Withdrawals.Create(ctx, theParams)), class) },
			func() error {
				return b.call(ctx, http.MethodPost, withdrawalPath, payonce.NewKey(), &thePayout, new(envelope))
			},
		}
	}
	client := inMemory(answering(http.StatusUnauthorized, `{"error":{"code":"invalid_api_key"}}`)).client(t, payonce.Config{})
	refused := errOf(client.Withdrawals.Create(ctx, theParams, withKey))
	require.Error(t, refused)
	return []feature{
		failing("Error: rejected, 402", payonce.ErrRejected, http.StatusPaymentRequired, "insufficient_funds"),
		failing("Error: key conflict, 409", payonce.ErrKeyConflict, http.StatusConflict, "idempotency_key_reused"),
		failing("Error: outcome unknown, 503", payonce.ErrOutcomeUnknown, http.StatusServiceUnavailable, "unavailable"),
		{name: "Error: invalid params", ours: func() error {
			return wantErr(errOf(client.Withdrawals.Create(ctx, payonce.WithdrawalParams{}, withKey)), payonce.ErrInvalidRequest)
		}},
		{name: "An error's text", ours: func() error { _ = refused.Error(); return nil }},
	}
}

func storeFeatures(t *testing.T, name string, store payonce.KeyStore) []feature {
	ctx := context.Background()
	client := inMemory(paying()).client(t, payonce.Config{KeyStore: store})
	first, err := client.Withdrawals.Create(ctx, theParams, withKey)
	require.NoError(t, err)
	return []feature{
		{name: "Repeat answered from " + name, ours: func() error {
			w, err := client.Withdrawals.Create(ctx, theParams, withKey)
			if err != nil {
				return err
			}
			return wantStored(&w.Response)
		}},
		{name: "Operations.Get from " + name, ours: func() error { return errOf(client.Operations.Get(ctx, first.RecordID)) }},
		{name: "Operations.Find from " + name, ours: func() error { return errOf(client.Operations.Find(ctx, savedKey)) }},
		{name: "New call recorded in " + name, ours: func() error { return wantID(withdrawWith(client)(ctx, payonce.NewKey())) }},
	}
}

func wantStored(resp *payonce.Response) error {
	if resp.Attempts > 0 {
		return errors.New("the repeat was sent")
	}
	return nil
}
