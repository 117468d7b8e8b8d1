package payonce_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// A restored store does not know when Aeses stored a refusal, so Aeses may forget it
// before the request that got no answer lands.
func TestReplayedRefusalAfterARestore(t *testing.T) {
	bubble(t, "with a request astray", func(t *testing.T) {
		cfg := configWith(&tape{replies: []reply{lost, coded(402, "insufficient_funds").replayed()}})
		cfg.KeyStore = payoncetest.NewMemoryStore()
		client := newClient(t, cfg)
		require.NoError(t, client.Operations.Restored(t.Context(), payonce.Note{By: "on-call"}))

		_, err := client.Withdrawals.Create(t.Context(), payout, key)
		requireKind(t, err, payonce.ErrOutcomeUnknown)
	})
}
