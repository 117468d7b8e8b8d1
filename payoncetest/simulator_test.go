package payoncetest_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

func TestANewKeyOrNoKeyRunsAgain(t *testing.T) {
	onEachProvider(t, func(t *testing.T, w wire, c call) {
		for _, repeat := range []call{c, c.withKey("K"), c.withKey(), c.withKey()} {
			w.expect(201, repeat)
		}
		assert.Len(t, w.AllEffects(), 4)
		assert.Len(t, w.Effects(""), 2)
	})
}

func TestKeysExpire24HoursAfterTheFirstRequest(t *testing.T) {
	for _, calls := range [][2]call{
		{aWithdrawal, withdrawalOf("2")}, {aCheck, checkOf("other")}, {batchOf("a"), batchOf("other")},
	} {
		c, other := calls[0], calls[1]
		t.Run(c.path, func(t *testing.T) {
			inMemory(t, func(t *testing.T, w wire) {
				first := w.expect(201, c)
				advance(24*time.Hour - time.Nanosecond)
				assert.Equal(t, first.body, w.expect(201, c).body)
				advance(time.Nanosecond) // the replay did not extend it
				assert.NotEqual(t, first.body, w.expect(201, c).body)
				advance(24 * time.Hour)
				w.expect(201, other)
				assert.Len(t, w.Effects("k"), 3)
			})
		})
	}
}

func TestCredentialsAreCheckedBeforeTheKey(t *testing.T) {
	onEachProvider(t, func(t *testing.T, w wire, c call) {
		wrongHeader := c
		wrongHeader.aeses = !c.aeses
		w.expect(401, wrongHeader)
		w.expect(401, c.as(""))
		w.expect(201, c)

		w.RevokeKey(c.apiKey)
		r := w.expect(401, c)
		assert.False(t, r.replayed())
		assert.NotEmpty(t, r.field("error", "code"))
		assert.Len(t, w.AllEffects(), 1)
	})
}

func TestUnknownEndpointsAre404(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		for _, path := range []string{"/", "/v1/deposits/", "/v1/webhook-deliveries//replay", "/v1/webhook-deliveries/a/b/replay"} {
			w.expectError(404, "not_found", aesesPost(path, `{}`))
		}
		w.expectError(404, "NOT_FOUND", leeriCall("GET", "/v1/checks", ""))
		w.expectError(404, "NOT_FOUND", leeriCall("DELETE", "/v1/telegram/links/", ""))
		assert.Empty(t, w.AllEffects())
	})
}

func TestConcurrentDuplicatesHaveOneEffect(t *testing.T) {
	onEachProvider(t, func(t *testing.T, w wire, c call) {
		const callers, keys = 8, 20
		w.RandomFaults(1, 0.5, payoncetest.SlowWork(time.Millisecond), payoncetest.AnswerLost, payoncetest.ErrorAfter)
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for key := range keys {
					_, _ = w.try(t.Context(), c.withKey(strconv.Itoa(key)))
				}
			})
		}
		wg.Wait()
		assert.Equal(t, callers*keys, w.Requests())
		for key := range keys {
			assert.Len(t, w.Effects(strconv.Itoa(key)), 1)
		}
	})
}

func TestEffectsAreCopies(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.expect(201, aWithdrawal)
		w.Effects("k")[0].Body[0] = 'x'
		w.AllEffects()[0].Body[1] = 'x'
		assert.Equal(t, aWithdrawal.body, string(w.Effects("k")[0].Body))
	})
}

func TestAnEndedContextSendsNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := w.try(ctx, aWithdrawal)
		require.ErrorIs(t, err, context.Canceled)
		assert.Zero(t, w.Requests())
	})
}

func TestCloseDoesNotWaitForSlowRequests(t *testing.T) {
	w, srv := onSocket(t)
	w.Script(payoncetest.Slow(time.Hour), payoncetest.SlowWork(time.Hour))
	errs := make(chan error)
	for _, c := range []call{aWithdrawal, aCheck} {
		go func() {
			_, err := w.try(t.Context(), c)
			errs <- err
		}()
	}
	require.Eventually(t, func() bool { return w.Requests() == 2 }, time.Minute, time.Millisecond)
	srv.Close()
	require.Error(t, <-errs)
	require.Error(t, <-errs)
}

func BenchmarkSimulatorWithdrawal(b *testing.B) {
	benchmarkSimulator(b, aWithdrawal)
}

func BenchmarkSimulatorBatch(b *testing.B) {
	for _, items := range []int{100, 1000, 10_000} {
		b.Run(strconv.Itoa(items), func(b *testing.B) {
			benchmarkSimulator(b, batchOf(slices.Repeat([]string{strings.Repeat("a", 42)}, items)...))
		})
	}
}

func benchmarkSimulator(b *testing.B, c call) {
	w := wire{baseURL: "https://simulator.invalid", transport: payoncetest.NewSimulator()}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if r, err := w.try(b.Context(), c.withKey(strconv.Itoa(i))); err != nil || r.status != 201 {
			b.Fatal(r.status, err)
		}
	}
}
