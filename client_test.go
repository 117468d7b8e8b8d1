package payonce_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestNewNamesTheFieldAtFault(t *testing.T) {
	ok := payonce.Account{APIKey: "sk_test_1"}
	base := func(url string) payonce.Config {
		return payonce.Config{Leeri: payonce.Account{APIKey: "k", BaseURL: url}}
	}
	withHeader := func(name, value string) payonce.Config {
		return payonce.Config{Aeses: payonce.Account{APIKey: "k", Header: http.Header{name: {value}}}}
	}
	for _, tt := range []struct {
		field string
		cfg   payonce.Config
	}{
		{"Aeses.APIKey", payonce.Config{}},
		{"Leeri.APIKey", payonce.Config{Aeses: ok, Leeri: payonce.Account{Namespace: "shop"}}},
		{"Aeses.APIKey", payonce.Config{Aeses: payonce.Account{APIKey: "hunter2\nhunter2"}}},
		{"Aeses.Namespace", payonce.Config{Aeses: ok, KeyStore: payoncetest.NewMemoryStore()}},
		{"Leeri.BaseURL", base("provider.invalid")},
		{"Leeri.BaseURL", base("ftp://provider.invalid")},
		{"Leeri.BaseURL", base("https://user:hunter2@provider.invalid")},
		{"Leeri.BaseURL", base("https://provider.invalid?x=1")},
		{"Leeri.BaseURL", base("https://")},
		{"Aeses.APIKey and APIKeys", payonce.Config{Aeses: payonce.Account{APIKey: "k", APIKeys: apiKeys("k")}}},
		{"Aeses.Header has X-Api-Key", withHeader("x-api-key", "hunter2")},
		{"Aeses.Header has Idempotency-Key", withHeader("idempotency-key", "k")},
		{"Aeses.Header has the invalid name", withHeader("X Team", "a")},
		{`Aeses.Header["X-Team"]`, withHeader("X-Team", "hunter2\r\nX-Other: b")},
		{"Retry.MaxElapsed", payonce.Config{Aeses: ok, Retry: payonce.RetryPolicy{MaxElapsed: -1}}},
		{"Retry.InitialDelay", payonce.Config{Aeses: ok, Retry: payonce.RetryPolicy{InitialDelay: time.Hour, MaxDelay: time.Second}}},
	} {
		_, err := payonce.New(tt.cfg)
		require.ErrorContains(t, err, tt.field)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEachProviderGetsItsOwnURLAndCredential(t *testing.T) {
	tp := &tape{replies: []reply{created}}
	cfg := payonce.Config{Aeses: payonce.Account{APIKey: "aeses-key\n"}, Leeri: payonce.Account{APIKey: "\ufeffleeri-key\r\n"}, Transport: tp}
	client := newClient(t, cfg)
	require.NoError(t, withdraw(payout)(t.Context(), client))
	require.NoError(t, screen(screening)(t.Context(), client))
	cfg.Leeri.BaseURL = "https://gateway.invalid/a%2Fb/\n"
	require.NoError(t, deleteLink("c/d")(t.Context(), newClient(t, cfg)))

	credentials := func(h http.Header) []string { return []string{h.Get("X-Api-Key"), h.Get("Authorization")} }
	assert.Equal(t, "https://api.aeses.io/v1/withdrawals", tp.sent[0].URL.String())
	assert.Equal(t, []string{"aeses-key", ""}, credentials(tp.sent[0].Header))
	assert.Equal(t, "application/json", tp.sent[0].Header.Get("Content-Type"))
	assert.Equal(t, "https://api.leeri.ai/v1/checks", tp.sent[1].URL.String())
	assert.Equal(t, []string{"", "Bearer leeri-key"}, credentials(tp.sent[1].Header))
	assert.Equal(t, "https://gateway.invalid/a%2Fb/v1/telegram/links/c%2Fd", tp.sent[2].URL.String())
}

func TestAnAccountsHeadersGoToItAlone(t *testing.T) {
	tp := &tape{replies: []reply{created}}
	cfg := configWith(tp)
	cfg.Aeses.Header = http.Header{"x-gateway-token": {"hunter2hunter2\n"}}
	client := newClient(t, cfg)
	assertNoSecret(t, printed(cfg, client, *client))
	clear(cfg.Aeses.Header)

	require.NoError(t, withdraw(payout)(t.Context(), client))
	require.NoError(t, screen(screening)(t.Context(), client))
	assert.Equal(t, "hunter2hunter2", tp.sent[0].Header.Get("X-Gateway-Token"))
	assert.Empty(t, tp.sent[1].Header.Get("X-Gateway-Token"))
}

func TestUnkeyedCallsAreRetriedButClaimNothing(t *testing.T) {
	for name, call := range map[string]invocation{
		"GET":          do(payonce.Leeri, "GET", "/v1/checks/1?token=hunter2", ""),
		"Aeses DELETE": do(payonce.Aeses, "DELETE", "/v1/things/1", ""),
	} {
		bubble(t, name, func(t *testing.T) {
			s, tp := newShop(t), &tape{replies: []reply{lost, created, coded(400, "bad")}}
			s.store.fail("insert", false)
			client := s.client(func(cfg *payonce.Config) { cfg.Transport = tp })

			require.NoError(t, call(t.Context(), client, key))
			err := call(t.Context(), client)
			assert.Empty(t, requireKind(t, err, nil).Key)
			assert.Equal(t, "bad", apiError(t, err).Code)
			assert.NotContains(t, err.Error(), "hunter2")
			require.Len(t, tp.sent, 3)
			assert.NotContains(t, tp.sent[0].Header, "Idempotency-Key")
		})
	}
}
