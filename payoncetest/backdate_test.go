package payoncetest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestBackdateAgesAnOperationAndItsHistory(t *testing.T) {
	sim, store := payoncetest.NewSimulator(), payoncetest.NewMemoryStore()
	config := sim.Config()
	config.KeyStore, config.Retry.MaxAttempts = store, 1
	client, err := payonce.New(config)
	require.NoError(t, err)
	require.NoError(t, client.Operations.Register(t.Context()))
	check := func() error {
		_, err := client.Checks.Create(t.Context(), payonce.CheckParams{Subject: "address", Asset: "BTC", Address: "bc1q"}, payonce.WithKey("k"))
		return err
	}
	sim.Script(payoncetest.AnswerLost)
	require.ErrorIs(t, check(), payonce.ErrOutcomeUnknown)

	require.NoError(t, store.Backdate(25*time.Hour))
	op, err := client.Operations.Lookup(t.Context(), payonce.KindCheck, "k")
	require.NoError(t, err)
	for _, at := range []time.Time{op.FirstSend, op.Updated, op.History.Attempts[0].Time} {
		assert.WithinDuration(t, time.Now().Add(-25*time.Hour), at, 10*time.Minute)
	}
	assert.Zero(t, op.SendBy)
	require.ErrorIs(t, check(), payonce.ErrKeyExpired)
}
