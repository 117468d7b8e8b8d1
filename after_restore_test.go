package payonce_test

import (
	"testing"
	"time"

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
		_ = requireKind(t, err, payonce.ErrOutcomeUnknown)
	})
}

// A retry may have paid since the provider was asked, in a commit that the store lost.
func TestNotRunFromBeforeARestore(t *testing.T) {
	bubble(t, "on a freed key", func(t *testing.T) {
		cfg := configWith(coded(401, "unauthorized"))
		cfg.KeyStore = payoncetest.NewMemoryStore()
		client := newClient(t, cfg)
		ops, note := client.Operations, payonce.Note{By: "on-call"}
		_, err := client.Withdrawals.Create(t.Context(), payout, key)
		id, asked := requireKind(t, err, payonce.ErrNotExecuted).RecordID, time.Now()

		time.Sleep(time.Hour)
		require.NoError(t, ops.Restored(t.Context(), note))
		time.Sleep(time.Hour)
		require.ErrorIs(t, ops.Resolve(t.Context(), id, payonce.NotRun(asked)), payonce.ErrSenderLive)
		require.NoError(t, ops.EndRestored(t.Context(), note))
		require.ErrorIs(t, ops.Resolve(t.Context(), id, payonce.NotRun(asked)), payonce.ErrSenderLive)
		require.NoError(t, ops.Resolve(t.Context(), id, payonce.NotRun(time.Now())))
	})
}
