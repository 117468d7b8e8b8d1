package payonce_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

const (
	apiKey        = "sk_test_hunter2hunter2"
	webhookSecret = "whsec_swordfish"
)

// printed is values as fmt and slog show them, in every way.
func printed(values ...any) string {
	var out bytes.Buffer
	for _, v := range values {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb+"\n", v)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	}
	return out.String()
}

func assertNoSecret(t *testing.T, text string) {
	t.Helper()
	assert.NotContains(t, text, "unter2")
	assert.NotContains(t, text, "wordfish")
}

// watched returns a client with a store, and a buffer of all that it logs, hooks
// and stores.
func watched(t *testing.T, transport http.RoundTripper) (*payonce.Client, *bytes.Buffer) {
	seen := new(bytes.Buffer)
	cfg := configWith(transport)
	cfg.Aeses.APIKey, cfg.Leeri.APIKey = apiKey, apiKey
	cfg.Retry.MaxAttempts = 2
	cfg.Logger = slog.New(slog.NewJSONHandler(seen, nil))
	cfg.Hook = func(ctx context.Context, e payonce.Event) context.Context {
		seen.WriteString(printed(e))
		return ctx
	}
	cfg.KeyStore = &hookedStore{payoncetest.NewMemoryStore(), func(_ context.Context, _ string, r payonce.Record, do func() error) error {
		seen.Write(r.Data)
		return do()
	}}
	return newClient(t, cfg), seen
}

func TestPrintingAConfigOrClientShowsNoKey(t *testing.T) {
	cfg := payonce.Config{Aeses: payonce.Account{APIKey: apiKey, Namespace: "shop-live"}, Leeri: payonce.Account{APIKey: apiKey}}
	client := newClient(t, cfg)
	text := printed(cfg, &cfg, cfg.Aeses, &cfg.Aeses, []payonce.Config{cfg}, client, *client, client.Withdrawals, client.Operations)
	assertNoSecret(t, text)
	assert.Contains(t, text, "shop-live")
}

func TestAnEchoedKeyGoesNoFurther(t *testing.T) {
	escaped := strings.Replace(apiKey, "h", `\u0068`, 1)
	echo := func(status int, text string) reply {
		body := fmt.Sprintf(`{"id":"%s","error":{"code":"%[1]s","message":"bad key %[1]s","secret":"%s","parameter":"%[2]s"},"%[1]s":1}`, text, webhookSecret)
		return reply{status: status, body: body}.with("Request-Id", apiKey).with("X-Echo", "Bearer "+apiKey)
	}
	for name, transport := range map[string]http.RoundTripper{
		"error":           echo(500, apiKey),
		"escaped error":   echo(402, escaped),
		"success":         echo(201, apiKey),
		"escaped success": echo(201, escaped),
		"page":            reply{status: 502, body: "<p>" + apiKey},
		"cut-off secret":  reply{status: 201, body: `{"secret":"` + webhookSecret},
		"network":         transportFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New("malformed line " + apiKey) }),
	} {
		bubble(t, name, func(t *testing.T) {
			client, seen := watched(t, transport)
			err := withdraw(payout)(t.Context(), client)
			assertNoSecret(t, seen.String())
			if e := (*payonce.Error)(nil); errors.As(err, &e) {
				assertNoSecret(t, printed(e, *e, e.Unwrap()))
			}
			if e := (*payonce.APIError)(nil); errors.As(err, &e) {
				assertNoSecret(t, printed(e.Header, string(e.Body)))
			}
		})
	}
}

func TestAWebhookSecretIsOnlyGivenBySecret(t *testing.T) {
	body := `{"webhook_id":"wh_1","url":"https://shop.example/` + webhookSecret + `","secret":"` + webhookSecret + `","n":12345678901234567890}`
	client, seen := watched(t, reply{status: 201, body: body}.with("X-Echo", webhookSecret))
	params := payonce.WebhookParams{URL: "https://shop.example"}

	hook, err := client.Webhooks.Create(t.Context(), params, key)
	require.NoError(t, err)
	secret, err := hook.Secret()
	require.NoError(t, err)
	assert.Equal(t, webhookSecret, secret)
	assert.Equal(t, "wh_1", hook.ID)
	assert.False(t, hook.Replayed)
	assert.Contains(t, string(hook.Raw), "12345678901234567890")

	resp, err := client.Do(t.Context(), payonce.Request{Provider: payonce.Leeri, Method: "POST", Path: "/v1/webhooks/wh_1/rotate"})
	require.NoError(t, err)
	var rotated payonce.Webhook
	require.NoError(t, resp.Decode(&rotated))
	secret, err = rotated.Secret()
	require.NoError(t, err)
	assert.Equal(t, webhookSecret, secret)
	assertNoSecret(t, printed(hook, *hook, resp, rotated)+seen.String())

	again, err := client.Webhooks.Create(t.Context(), params, key)
	require.NoError(t, err)
	assert.Equal(t, "wh_1", again.ID)
	_, err = again.Secret()
	assert.ErrorIs(t, err, payonce.ErrSecretNotShown)
}

func TestNoShapeOfWebhookAnswerLeaks(t *testing.T) {
	plain := `{"id":"wh_1","secret":"` + webhookSecret + `"}`
	for _, body := range []string{
		plain, "\f" + plain, strings.Replace(plain, "secret", "Secret", 1), strings.Replace(plain, "secret", `s\u0065cret`, 1),
		`{"data":[` + plain + `]}`, `{"secret":{"value":"` + webhookSecret + `"}}`,
	} {
		answer := reply{status: 200, body: body}.with("X-Echo", apiKey)
		if body == plain {
			answer = answer.with("Request-Id", webhookSecret)
		}
		client, seen := watched(t, answer)
		rotated, rotateErr := client.Webhooks.Rotate(t.Context(), "wh_1")
		deleted, deleteErr := client.Webhooks.Delete(t.Context(), "wh_1")
		assertNoSecret(t, printed(rotated, rotateErr, deleted, deleteErr)+seen.String())
	}
}

func TestALostWebhookSecretIsReplacedByRotating(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		client := newClient(t, sim.Config())
		sim.Script(payoncetest.AnswerLost)
		hook, err := client.Webhooks.Create(t.Context(), payonce.WebhookParams{URL: "https://shop.example"})
		require.NoError(t, err)
		assert.True(t, hook.Replayed)
		_, err = hook.Secret()
		require.ErrorIs(t, err, payonce.ErrSecretNotShown)

		hook, err = client.Webhooks.Rotate(t.Context(), hook.ID)
		require.NoError(t, err)
		secret, err := hook.Secret()
		require.NoError(t, err)
		assert.NotEmpty(t, secret)

		sim.Script(payoncetest.AnswerLost)
		_, err = client.Webhooks.Delete(t.Context(), hook.ID)
		require.NoError(t, err, "the retry is replayed, not a 404")
		assert.Len(t, sim.AllEffects(), 3)
	})
}
