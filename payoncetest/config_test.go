package payoncetest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestConfigWorksInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		sim.Script(payoncetest.DeadRequest) // holds Leeri's key for 30 s
		client, err := payonce.New(sim.Config())
		require.NoError(t, err)

		start := time.Now()
		_, err = client.Checks.Create(t.Context(), payonce.CheckParams{
			Subject: "address", Asset: "BTC", Address: "bc1q",
		}, payonce.WithKey("screen-2291"))
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(start), 30*time.Second)
		assert.Len(t, sim.Effects("screen-2291"), 1)
	})
}
