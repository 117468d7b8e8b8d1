package payonce_test

import (
	"context"
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// invocation is a call with its params chosen.
type invocation func(context.Context, *payonce.Client, ...payonce.CallOption) error

func withdraw(p payonce.WithdrawalParams) invocation {
	return func(ctx context.Context, c *payonce.Client, opts ...payonce.CallOption) error {
		return errOf(c.Withdrawals.Create(ctx, p, opts...))
	}
}

func screen(p payonce.CheckParams) invocation {
	return func(ctx context.Context, c *payonce.Client, opts ...payonce.CallOption) error {
		return errOf(c.Checks.Create(ctx, p, opts...))
	}
}

func screenAll(p payonce.CheckBatchParams) invocation {
	return func(ctx context.Context, c *payonce.Client, opts ...payonce.CallOption) error {
		return errOf(c.Checks.CreateBatch(ctx, p, opts...))
	}
}

func deleteLink(id string) invocation {
	return func(ctx context.Context, c *payonce.Client, opts ...payonce.CallOption) error {
		return errOf(c.Telegram.DeleteLink(ctx, id, opts...))
	}
}

func do(provider payonce.Provider, method, path, body string) invocation {
	return func(ctx context.Context, c *payonce.Client, opts ...payonce.CallOption) error {
		return errOf(c.Do(ctx, payonce.Request{Provider: provider, Method: method, Path: path, Body: []byte(body)}, opts...))
	}
}

func errOf[T any](_ *T, err error) error { return err }

func payoutWith(change func(*payonce.WithdrawalParams)) invocation {
	p := payout
	change(&p)
	return withdraw(p)
}

// The bodies here are a stored format. A retry may span a deploy, so a release
// that changes one turns that retry into a conflict: never edit them.
func TestEveryEndpointSendsItsGoldenBytesAndKeyOnEveryAttempt(t *testing.T) {
	ctx := context.Background()
	type client = *payonce.Client
	for _, tt := range []struct {
		line, body string
		call       func(client) error
	}{
		{"POST /v1/deposits", `{"asset":"USDT","chain":"ethereum"}`, func(c client) error {
			return errOf(c.Deposits.Create(ctx, payonce.DepositParams{Asset: "USDT", Chain: "ethereum"}, key))
		}},
		{"POST /v1/withdrawals", `{"asset":"USDT","chain":"ethereum","amount":"125.50","address":"0xabc"}`, func(c client) error {
			return errOf(c.Withdrawals.Create(ctx, payout, key))
		}},
		{"POST /v1/charges", `{"asset":"ETH","chain":"base","amount":"0.1"}`, func(c client) error {
			return errOf(c.Charges.Create(ctx, payonce.ChargeParams{Asset: "ETH", Chain: "base", Amount: "0.1"}, key))
		}},
		{"POST /v1/webhook-deliveries/d_1/replay", `{}`, func(c client) error { return errOf(c.WebhookDeliveries.Replay(ctx, "d_1", key)) }},
		{"POST /v1/checks", `{"subject":"address","asset":"BTC","address":"1abc"}`, func(c client) error {
			return errOf(c.Checks.Create(ctx, screening, key))
		}},
		{
			"POST /v1/checks/batch",
			`{"items":[{"subject":"address","asset":"BTC","address":"1abc"},{"subject":"address","asset":"BTC","address":"1def"}]}`,
			func(c client) error { return errOf(c.Checks.CreateBatch(ctx, batch, key)) },
		},
		{"POST /v1/webhooks", `{"url":"https://shop.example/h?a=1\u0026b=é"}`, func(c client) error {
			return errOf(c.Webhooks.Create(ctx, payonce.WebhookParams{URL: "https://shop.example/h?a=1&b=é"}, key))
		}},
		{"POST /v1/webhooks/wh_1/rotate", `{}`, func(c client) error { return errOf(c.Webhooks.Rotate(ctx, "wh_1", key)) }},
		{"DELETE /v1/webhooks/wh_1", ``, func(c client) error { return errOf(c.Webhooks.Delete(ctx, "wh_1", key)) }},
		{"POST /v1/telegram/link-codes", `{}`, func(c client) error { return errOf(c.Telegram.CreateLinkCode(ctx, payonce.LinkCodeParams{}, key)) }},
		{"DELETE /v1/telegram/links/l_1", ``, func(c client) error { return errOf(c.Telegram.DeleteLink(ctx, "l_1", key)) }},
		{"PATCH /v1/other?x=a%20b", `{ "as": "is" }`, func(c client) error {
			return errOf(c.Do(ctx, payonce.Request{
				Provider: payonce.Leeri, Method: "patch", Path: "/v1/other?x=a%20b", Body: []byte(`{ "as": "is" }`), HonoursKeys: true,
			}, key))
		}},
		{
			"POST /v1/withdrawals",
			`{"asset":"USDT","address":"a\"b\\c\n\b\f\u0001\u003c\u2028","amount":7,"memo":{"a":[1.5,true],"b":null}}`,
			func(c client) error {
				return payoutWith(func(p *payonce.WithdrawalParams) {
					p.Amount, p.Chain = "not checked", ""
					p.Extra = map[string]any{
						"memo": map[string]any{"b": nil, "a": []any{1.5, true}}, "amount": 7, "chain": nil, "address": "a\"b\\c\n\b\f\x01<\u2028",
					}
				})(ctx, c, key)
			},
		},
	} {
		bubble(t, tt.line, func(t *testing.T) {
			client, tp := taped(t, lost, reply{status: 503}, created)
			require.NoError(t, tt.call(client))
			require.Len(t, tp.sent, 3)
			for _, req := range tp.sent {
				assert.Equal(t, tt.line, req.Method+" "+req.URL.RequestURI())
				assert.Equal(t, tt.body, req.body)
				assert.EqualValues(t, len(tt.body), req.ContentLength)
				assert.Equal(t, "k", req.Header.Get("Idempotency-Key"))
				assert.Equal(t, "payonce-go/"+payonce.Version, req.UserAgent())
			}
		})
	}
}

func TestEveryResultIsDecoded(t *testing.T) {
	s, ctx := newShop(t), t.Context()

	deposit, err := s.Deposits.Create(ctx, payonce.DepositParams{Asset: "USDT", Chain: "tron"})
	require.NoError(t, err)
	assert.Equal(t, s.sim.Effects(deposit.Key)[0].ID, deposit.ID)
	assert.NotEmpty(t, deposit.Address)
	assert.NotEmpty(t, deposit.RequestID)
	assert.False(t, deposit.Replayed)

	charge, err := s.Charges.Create(ctx, payonce.ChargeParams{Asset: "ETH", Chain: "base", Amount: "0.123456789012345678"})
	require.NoError(t, err)
	assert.Equal(t, payonce.Amount("0.123456789012345678"), charge.Amount)
	assert.Contains(t, string(s.sim.Effects(charge.Key)[0].Body), `"0.123456789012345678"`)

	s.sim.SetCheckStatus("1def", "flagged")
	checks, err := s.Checks.CreateBatch(ctx, batch)
	require.NoError(t, err)
	require.Len(t, checks.Items, 2)
	assert.Equal(t, []string{"clear", "flagged"}, []string{checks.Items[0].Status, checks.Items[1].Status})

	code, err := s.Telegram.CreateLinkCode(ctx, payonce.LinkCodeParams{})
	require.NoError(t, err)
	assert.NotEmpty(t, code.Code)

	encoded, err := json.Marshal(code)
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":"`+code.ID+`","code":"`+code.Code+`"}`, string(encoded), "Response stays out of the JSON")
}

func TestUnexpectedFieldsNeverFailASuccess(t *testing.T) {
	body := `{"id":42,"status":"teleported","asset":{"code":"USDT"},"address":["x"],"novel":1,"amount":123456789.123456789012345678}`
	client, _ := taped(t, reply{status: 201, body: body})
	w, err := client.Withdrawals.Create(t.Context(), payout)
	require.NoError(t, err)
	assert.Equal(t, "42", w.ID)
	assert.Equal(t, "teleported", w.Status)
	assert.Equal(t, payonce.Amount("123456789.123456789012345678"), w.Amount)
	assert.Equal(t, body, string(w.Raw))

	var own struct{ Novel int }
	require.NoError(t, w.Decode(&own))
	assert.Equal(t, 1, own.Novel)

	embedding := struct {
		*payonce.Withdrawal
		Note string
	}{Note: "kept"}
	require.NoError(t, (&payonce.Response{Raw: []byte(`{"id":"wd_1"}`)}).Decode(&embedding))
	assert.Equal(t, []string{"wd_1", "kept"}, []string{embedding.ID, embedding.Note})
}

func TestValidateSaysWhatCreateWould(t *testing.T) {
	require.NoError(t, payout.Validate())
	bad := payout
	bad.Amount = "1,50"
	client, _ := taped(t, created)
	_ = requireKind(t, bad.Validate(), payonce.ErrInvalidRequest)
	assert.EqualError(t, bad.Validate(), withdraw(bad)(t.Context(), client).Error())
}

func TestAmountReadsStringsAndNumbers(t *testing.T) {
	for input, want := range map[string]payonce.Amount{
		`"1.50"`: "1.50", `1.50`: "1.50", `"\u0031"`: "1", `-2`: "-2", `1e-7`: "0.0000001", `1.5E+21`: "1500000000000000000000",
		`1e999999999`: "1e999999999", `null`: "", `{"value":1}`: "", `true`: "",
	} {
		var got payonce.Amount
		require.NoError(t, json.Unmarshal([]byte(input), &got))
		assert.Equal(t, want, got, input)
	}
}

func TestAmountFromMinor(t *testing.T) {
	wei, _ := new(big.Int).SetString("1234567890123456789012", 10)
	for want, got := range map[payonce.Amount]payonce.Amount{
		"125.500000":              payonce.AmountFromMinor(big.NewInt(125_500_000), 6),
		"0.00000001":              payonce.AmountFromMinor(big.NewInt(1), 8),
		"70":                      payonce.AmountFromMinor(big.NewInt(70), 0),
		"-0.05":                   payonce.AmountFromMinor(big.NewInt(-5), 2),
		"1234.567890123456789012": payonce.AmountFromMinor(wei, 18),
		"":                        payonce.AmountFromMinor(nil, 2) + payonce.AmountFromMinor(big.NewInt(1), -1),
	} {
		assert.Equal(t, want, got)
	}
}

func TestBadInputIsRefusedByNameWithNothingSent(t *testing.T) {
	type params = payonce.WithdrawalParams
	huge := strings.Repeat("x", 16<<20+1)
	type row struct {
		names string
		call  invocation
		opt   payonce.CallOption
	}
	rows := []row{
		{"Asset", payoutWith(func(p *params) { p.Asset = "" }), nil},
		{"Chain", payoutWith(func(p *params) { p.Chain = " \n" }), nil},
		{"Address", payoutWith(func(p *params) { p.Address = "a\xffb" }), nil},
		{"16 MiB", payoutWith(func(p *params) { p.Address = huge }), nil},
		{"16 MiB", payoutWith(func(p *params) { p.Extra = map[string]any{"memo": []string{huge}} }), nil},
		{`Extra["fee"]`, payoutWith(func(p *params) { p.Extra = map[string]any{"fee": math.NaN()} }), nil},
		{`Extra["memo"]`, payoutWith(func(p *params) { p.Extra = map[string]any{"memo": "\xff"} }), nil},
		{"Items", screenAll(payonce.CheckBatchParams{}), nil},
		{"Items[1], Subject", screenAll(payonce.CheckBatchParams{Items: []payonce.CheckParams{screening, {}}}), nil},
		{"ID", deleteLink(""), nil},
		{"ID", deleteLink("."), nil},
		{"ID", deleteLink(" .. "), nil},
		{"ID", deleteLink(huge), nil},
		{"Provider", do("other", "POST", "/v1/x", ""), nil},
		{"Method", do(payonce.Aeses, "PUT", "/v1/x", ""), nil},
		{"Method", do(payonce.Leeri, "", "/v1/x", ""), nil},
		{"Body", do(payonce.Leeri, "GET", "/v1/x", "{}"), nil},
		{"16 MiB", do(payonce.Leeri, "POST", "/v1/x", huge), nil},
		{"MaxAttempts", withdraw(payout), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: -1})},
		{"key", screen(screening), payonce.WithKey("a b")},
		{"key", screen(screening), payonce.WithKey("é")},
	}
	for _, amount := range []payonce.Amount{"", "1,50", "1e3", "-1", "+1", "0", "0.00", ".5", "5.", "1.2.3", "1 000", "1_000", "NaN", "١"} {
		rows = append(rows, row{"Amount", payoutWith(func(p *params) { p.Amount = amount }), nil})
	}
	for _, bad := range []string{"", " k", "k ", "a\r\nb", "a\tb", "a\x7f", "\xff", strings.Repeat("k", 256), huge} {
		rows = append(rows, row{"key", withdraw(payout), payonce.WithKey(bad)})
	}
	for _, path := range []string{"", "v1/x", "https://other.invalid/x", "//other.invalid/x", "@other.invalid", "/v1/../x", "/v1/%2e%2E/x", "/a b", "/a#b", "/%zz", "/a\n"} {
		rows = append(rows, row{"Path", do(payonce.Aeses, "GET", path, ""), nil})
	}

	s := newShop(t)
	s.store.hook = func(context.Context, string, payonce.Record, func() error) error { panic("the store was used") }
	for _, tt := range rows {
		err := tt.call(t.Context(), s.Client, tt.opt)
		_ = requireKind(t, err, payonce.ErrInvalidRequest)
		assert.ErrorContains(t, err, tt.names)
		assert.Less(t, len(err.Error()), 1000)
	}

	onlyLeeri := s.client(func(cfg *payonce.Config) { cfg.Aeses = payonce.Account{} })
	err := withdraw(payout)(t.Context(), onlyLeeri)
	_ = requireKind(t, err, payonce.ErrInvalidRequest)
	assert.ErrorContains(t, err, "Config.Aeses")
	assert.Zero(t, s.sim.Requests())
}

func TestUnusualButValidInput(t *testing.T) {
	client, tp := taped(t, created)
	ctx := t.Context()

	require.NoError(t, withdraw(payout)(ctx, client, payonce.WithKey("pago nº 7")))
	require.NoError(t, withdraw(payout)(ctx, client, payonce.WithKey(strings.Repeat("é", 255))))
	require.NoError(t, payoutWith(func(p *payonce.WithdrawalParams) {
		p.Address, p.Asset, p.Extra = "\ufeff0xabc\r\n", " USDT", map[string]any{}
	})(ctx, client))
	assert.Equal(t, tp.sent[0].body, tp.sent[2].body, "pasted values give the clean bytes")

	require.NoError(t, deleteLink("../a b?c#d%é")(ctx, client))
	assert.Equal(t, "/v1/telegram/links/..%2Fa%20b%3Fc%23d%25%C3%A9", tp.sent[3].URL.RequestURI())

	require.NoError(t, do(payonce.Aeses, "POST", "/v1/x", strings.Repeat(" ", 16<<20))(ctx, client))
	require.NoError(t, screenAll(payonce.CheckBatchParams{Extra: map[string]any{"items": nil, "checks": []int{1}}})(ctx, client))
	assert.Equal(t, `{"checks":[1]}`, tp.sent[5].body)
}

func TestCallsShareNothingAndChangeNothing(t *testing.T) {
	sim := payoncetest.NewSimulator()
	client := newClient(t, sim.Config())
	params := payout
	params.Extra = map[string]any{"memo": "x"}
	shared := append(make([]payonce.CallOption, 0, 4), oneTry)

	keys := map[string]bool{}
	for _, opts := range [][]payonce.CallOption{append(shared, key), shared, shared} {
		w, err := client.Withdrawals.Create(t.Context(), params, opts...)
		require.NoError(t, err)
		keys[w.Key] = true
	}
	assert.Len(t, keys, 3)
	assert.Equal(t, 3, sim.Withdrawals())
	assert.Equal(t, map[string]any{"memo": "x"}, params.Extra)
	assert.Nil(t, shared[:3][2])
}
