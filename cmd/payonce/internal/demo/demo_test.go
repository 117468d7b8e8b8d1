package demo_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/cmd/payonce/internal/demo"
)

func TestTheDemoHasEveryStateAndManyAges(t *testing.T) {
	client, err := demo.Client(t.Context())
	require.NoError(t, err)

	states, parkedAges := map[payonce.State]int{}, map[time.Duration]bool{}
	for op, err := range client.Operations.All(t.Context(), payonce.Filter{}) {
		require.NoError(t, err)
		states[op.State]++
		if op.State == payonce.StateParked {
			parkedAges[time.Since(op.FirstSend).Truncate(time.Hour)] = true
		}
	}
	assert.Len(t, states, 6, states)
	assert.NotContains(t, states, payonce.State(""))
	assert.GreaterOrEqual(t, len(parkedAges), 4)

	stats, err := client.Operations.Stats(t.Context())
	require.NoError(t, err)
	assert.Positive(t, stats.Held.Count)
	assert.Equal(t, 2, stats.HeldGroups.Count)
	assert.InDelta(t, 9*24, stats.Parked.Oldest.Hours(), 1)
}
