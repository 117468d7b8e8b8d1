package payonce_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/google/uuid"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// BenchmarkWithdrawal sets a call beside a hand-written one that does the same
// JSON work. The bench module has the comparisons with other clients.
func BenchmarkWithdrawal(b *testing.B) {
	answer := reply{status: 201, body: `{"id":"wd_1","asset":"USDT","chain":"ethereum","amount":"125.50","address":"0xabc","status":"pending"}`}

	b.Run("payonce", func(b *testing.B) {
		client := newClient(b, configWith(answer))
		benchmark(b, func() error { return errOf(client.Withdrawals.Create(b.Context(), payout)) })
	})
	b.Run("payonce with MemoryStore", func(b *testing.B) {
		cfg := configWith(answer)
		cfg.KeyStore = payoncetest.NewMemoryStore()
		client := newClient(b, cfg)
		benchmark(b, func() error {
			return errOf(client.Withdrawals.Create(b.Context(), payout, payonce.WithKey(payonce.NewKey())))
		})
	})
	b.Run("net/http", func(b *testing.B) {
		type params struct {
			Asset   string `json:"asset"`
			Chain   string `json:"chain"`
			Amount  string `json:"amount"`
			Address string `json:"address"`
		}
		client := &http.Client{Transport: answer}
		benchmark(b, func() error {
			body, _ := json.Marshal(params{"USDT", "ethereum", "125.50", "0xabc"})
			req, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, "https://provider.invalid/v1/withdrawals", bytes.NewReader(body))
			req.Header.Set("X-Api-Key", apiKey)
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("Idempotency-Key", uuid.NewString())
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			defer func() { _ = resp.Body.Close() }()
			raw, _ := io.ReadAll(resp.Body)
			return json.Unmarshal(raw, new(struct {
				params
				ID     string `json:"id"`
				Status string `json:"status"`
			}))
		})
	})
}

func benchmark(b *testing.B, call func() error) {
	b.ReportAllocs()
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}
