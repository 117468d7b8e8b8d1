package integration

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
)

func TestStoreCallsOutliveARestartOfPostgres(t *testing.T) {
	t.Parallel()
	server := testdb.StartPostgres(t)
	// The first recovery flushes every file, which a busy machine may take long over.
	server.Crash()
	server.Start()
	sim := payoncetest.NewSimulator()
	sim.SetLatency(20 * time.Millisecond)
	client := storeClient(t, sim, server.Store(t))

	var (
		callers  sync.WaitGroup
		orders   atomic.Int64
		finished atomic.Bool
	)
	finish := func() {
		finished.Store(true)
		callers.Wait()
	}
	defer finish()
	for range 100 {
		callers.Go(func() {
			for !finished.Load() {
				assert.NoError(t, storePay(t, client, int(orders.Add(1))))
			}
		})
	}
	awaitMoreOrders := func() {
		want := orders.Load() + 500
		require.Eventually(t, func() bool { return orders.Load() >= want }, time.Minute, time.Millisecond)
	}
	for _, stop := range []func(){server.Stop, server.Crash} {
		awaitMoreOrders()
		stop()
		server.Start()
	}
	awaitMoreOrders()
	finish()

	assert.EqualValues(t, orders.Load(), sim.Withdrawals())
	assert.EqualValues(t, orders.Load(), storeRows(t, server.Open(t)))
	stats, err := client.Operations.Stats(t.Context())
	require.NoError(t, err)
	assert.Zero(t, stats.Open.Count)
}
