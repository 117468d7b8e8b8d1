package explain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func TestSearch(t *testing.T) {
	ctx, store := t.Context(), payoncetest.NewMemoryStore()
	cfg := payoncetest.NewSimulator().Config()
	cfg.KeyStore = store
	client, err := payonce.New(cfg)
	require.NoError(t, err)

	_, err = explain.Search(ctx, client, "2291", nil)
	require.ErrorIs(t, err, explain.ErrEmpty)

	own, err := client.Withdrawals.Create(ctx, payonce.WithdrawalParams{Asset: "USDT", Chain: "tron", Amount: "1", Address: "T1"}, payonce.WithKey("2291"))
	require.NoError(t, err)
	payer, err := payout.New(client, payout.Policy{Cleared: []string{"clear"}})
	require.NoError(t, err)
	_, err = payer.Pay(ctx, payout.Order{ID: "2291", Asset: "USDT", Chain: "tron", Amount: "2", Address: "T2"})
	require.NoError(t, err)

	for text, want := range map[string]int{
		own.RecordID: 1, own.ID: 1, " " + own.ID + "\u200b\n": 1,
		"2291":   3, // the key, and the order's check and withdrawal
		"002291": 2, "2292": 0, "no such\u202e thing": 0,
	} {
		found, err := explain.Search(ctx, client, text, nil)
		require.NoError(t, err, text)
		assert.Len(t, found, want, text)
	}

	_, err = store.Insert(ctx, payonce.Record{ID: own.RecordID + "-damaged", Version: 1, Data: []byte("wd_other?")})
	require.NoError(t, err)
	_, err = explain.Search(ctx, client, "wd_other", nil)
	assert.ErrorContains(t, err, "1 record could not be read")
}
