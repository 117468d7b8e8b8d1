package payonce_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
)

func TestOneLogLineForEachRetryAndOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		slow := reply{status: 429}.with("Retry-After", "3").with("Request-Id", "req_1")
		cfg := configWith(&tape{replies: []reply{slow, created.with("Request-Id", "req_2"), coded(402, `no\nfunds`)}})
		cfg.Logger = slog.New(slog.NewJSONHandler(&out, nil))
		client := newClient(t, cfg)
		require.NoError(t, withdraw(payout)(t.Context(), client, key))
		require.Error(t, withdraw(payout)(t.Context(), client, key, oneTry))

		type line struct {
			Level, Msg, Key string
			Attempt, Status int
			RequestID       string `json:"request_id"`
			Wait            time.Duration
		}
		var lines []line
		for text := range strings.Lines(out.String()) {
			var l line
			require.NoError(t, json.Unmarshal([]byte(text), &l))
			lines = append(lines, l)
		}
		require.Len(t, lines, 3)
		assert.InDelta(t, 3.3, lines[0].Wait.Seconds(), 0.3)
		assert.Equal(t, []line{
			{"WARN", "payonce: retrying", "k", 1, 429, "req_1", lines[0].Wait},
			{"INFO", "payonce: succeeded", "k", 2, 201, "req_2", 0},
			{"ERROR", "payonce: outcome unknown", "k", 1, 402, "", 0},
		}, lines)
	})
}

func TestTheHookSeesEveryStepInItsOwnContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type spanKey struct{}
		var events []payonce.Event
		s, tp := newShop(t), &tape{replies: []reply{lost, created}}
		client := s.client(func(cfg *payonce.Config) {
			cfg.Transport = tp
			cfg.Hook = func(ctx context.Context, e payonce.Event) context.Context {
				events = append(events, e)
				assert.Equal(t, e.Kind != payonce.EventStart, ctx.Value(spanKey{}) != nil)
				return context.WithValue(ctx, spanKey{}, true)
			}
		})
		s.store.fail("swap", false)
		require.NoError(t, deleteLink("l_1")(t.Context(), client, key))

		require.Len(t, events, 4)
		assert.Equal(t, payonce.Event{
			Kind: payonce.EventStart, Provider: payonce.Leeri, Method: "DELETE", Endpoint: "/v1/telegram/links/{id}", Path: "/v1/telegram/links/l_1", Key: "k",
		}, events[0])
		assert.True(t, events[1].Retry)
		assert.Error(t, events[1].Err)
		assert.False(t, events[2].Retry)
		assert.NoError(t, events[2].Err)
		assert.Equal(t, payonce.EventOutcome, events[3].Kind)
		assert.Equal(t, "https://simulator.invalid/v1/telegram/links/l_1", events[1].URL)
		assert.InDelta(t, 9.7, events[3].Duration.Seconds(), 0.5, "the store is tried for up to 10 s")
		assert.ErrorIs(t, events[3].StoreErr, errStoreDown)
		assert.NotNil(t, tp.sent[0].Context().Value(spanKey{}))
	})
}
