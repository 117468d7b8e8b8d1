// Package servers_test runs the client against servers that share no code with
// it: Fiber's idempotency middleware, and nginx in front of the simulator.
package servers_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

var payout = payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}

func newClient(t *testing.T, config payonce.Config) *payonce.Client {
	t.Helper()
	client, err := payonce.New(config)
	require.NoError(t, err)
	return client
}

// fiberServer makes withdrawals behind Fiber's middleware, which differs from
// both providers. It takes only keys of 36 characters, holds a duplicate until
// the first request ends, compares no bodies and marks no replays. It stores
// any answer that a handler writes, but not an error that a handler returns.
type fiberServer struct {
	keyHeader   string // default: the one that the client sends
	lostAnswers int32  // how many connections to break in place of the answer
	// gather holds the handler until that many requests have arrived.
	gather int32
	// handle replaces the handler.
	handle fiber.Handler

	requests, replays, effects atomic.Int32
}

func (s *fiberServer) start(t *testing.T) payonce.Config {
	if s.keyHeader == "" {
		s.keyHeader = "Idempotency-Key"
	}
	if s.handle == nil {
		s.handle = s.withdraw
	}
	app := fiber.New()
	app.Use(s.network, idempotency.New(idempotency.Config{KeyHeader: s.keyHeader, Lifetime: 24 * time.Hour}))
	app.Post("/v1/withdrawals", func(c fiber.Ctx) error {
		for s.requests.Load() < s.gather && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		return s.handle(c)
	})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = app.Listener(listener, fiber.ListenConfig{DisableStartupMessage: true}) }()

	config := payoncetest.Config("http://" + listener.Addr().String())
	transport := payonce.NewTransport()
	config.Transport = transport
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		assert.NoError(t, app.Shutdown())
	})
	return config
}

// network stands between the client and the middleware.
func (s *fiberServer) network(c fiber.Ctx) error {
	n := s.requests.Add(1)
	err := c.Next()
	if idempotency.IsFromCache(c) {
		s.replays.Add(1)
	}
	if n <= s.lostAnswers {
		return c.Drop()
	}
	return err
}

func (s *fiberServer) withdraw(c fiber.Ctx) error {
	return c.Status(fiber.StatusCreated).JSON(fiber.Map{"id": fmt.Sprint("wd_", s.effects.Add(1))})
}

func TestFiberReplaysLostAnswers(t *testing.T) {
	server := &fiberServer{lostAnswers: 3}
	w, err := newClient(t, server.start(t)).Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.Equal(t, "wd_1", w.ID)
	assert.Equal(t, 4, w.Attempts)
	assert.EqualValues(t, 3, server.replays.Load())
	assert.EqualValues(t, 1, server.effects.Load())
}

// The promise rests on the server's honouring the key. This also shows that the
// other tests would see a second effect.
func TestFiberReadingAnotherHeaderPaysTwice(t *testing.T) {
	server := &fiberServer{lostAnswers: 1, keyHeader: idempotency.ConfigDefault.KeyHeader}
	_, err := newClient(t, server.start(t)).Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.EqualValues(t, 2, server.effects.Load())
}

func TestFiberOutlastsAttemptTimeouts(t *testing.T) {
	server := &fiberServer{gather: 3}
	config := server.start(t)
	config.Retry.AttemptTimeout = 200 * time.Millisecond
	timeouts := 0
	config.Hook = func(ctx context.Context, e payonce.Event) context.Context {
		if e.Retry && assert.ErrorIs(t, e.Err, context.DeadlineExceeded) {
			timeouts++
		}
		return ctx
	}

	w, err := newClient(t, config).Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.Equal(t, "wd_1", w.ID)
	assert.GreaterOrEqual(t, timeouts, 2)
	assert.EqualValues(t, 1, server.effects.Load())
}

func TestFiberFinishesWhatACallGaveUpOn(t *testing.T) {
	server := &fiberServer{gather: 2}
	client := newClient(t, server.start(t))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for server.requests.Load() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}()

	_, err := client.Withdrawals.Create(ctx, payout)
	require.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
	var failed *payonce.Error
	require.ErrorAs(t, err, &failed)

	w, err := client.Withdrawals.Create(t.Context(), payout, payonce.WithKey(failed.Key))
	require.NoError(t, err)
	assert.Equal(t, "wd_1", w.ID)
	assert.EqualValues(t, 1, server.effects.Load())
}

func TestFiberHoldsConcurrentDuplicates(t *testing.T) {
	const callers = 32
	server := &fiberServer{gather: callers, lostAnswers: callers / 2}
	config, key := server.start(t), payonce.NewKey()

	var calls sync.WaitGroup
	for range callers {
		client := newClient(t, config)
		calls.Go(func() {
			if w, err := client.Withdrawals.Create(t.Context(), payout, payonce.WithKey(key)); assert.NoError(t, err) {
				assert.Equal(t, "wd_1", w.ID)
			}
		})
	}
	calls.Wait()
	assert.EqualValues(t, callers+callers/2, server.requests.Load())
	assert.EqualValues(t, 1, server.effects.Load())
}

func TestFiberRunsAgainAfterAnUnstoredError(t *testing.T) {
	server := &fiberServer{}
	server.handle = func(c fiber.Ctx) error {
		if server.requests.Load() == 1 {
			return fiber.ErrServiceUnavailable
		}
		return server.withdraw(c)
	}
	w, err := newClient(t, server.start(t)).Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.Equal(t, 2, w.Attempts)
	assert.EqualValues(t, 1, server.effects.Load())
}

func TestFiberStoredErrorStaysUnknown(t *testing.T) {
	server := &fiberServer{}
	server.handle = func(c fiber.Ctx) error {
		server.effects.Add(1)
		return c.SendStatus(fiber.StatusInternalServerError)
	}
	_, err := newClient(t, server.start(t)).Withdrawals.Create(t.Context(), payout,
		payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 4}))
	require.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
	assert.EqualValues(t, 3, server.replays.Load())
	assert.EqualValues(t, 1, server.effects.Load())
}

// Fiber would answer a different request with the first one's success.
func TestKeyStoreFindsTheConflictThatFiberMisses(t *testing.T) {
	server := &fiberServer{}
	config := server.start(t)
	config.KeyStore = payoncetest.NewMemoryStore()
	client, key := newClient(t, config), payonce.WithKey(payonce.NewKey())
	_, err := client.Withdrawals.Create(t.Context(), payout, key)
	require.NoError(t, err)

	larger := payout
	larger.Amount = "9000"
	_, err = client.Withdrawals.Create(t.Context(), larger, key)
	require.ErrorIs(t, err, payonce.ErrKeyConflict)
	assert.EqualValues(t, 1, server.requests.Load())
}
