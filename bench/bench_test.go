package main

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

func TestMain(m *testing.M) {
	runIfMerchant()
	m.Run()
}

func TestContendersPayOnceWithTheSameBytes(t *testing.T) {
	body, err := json.Marshal(orderFor(savedKey).Transfer)
	require.NoError(t, err)
	for _, c := range lineup(durable(newSQLite(t)), handWritten(newSQLite(t))) {
		t.Run(c.name, func(t *testing.T) {
			sim := payoncetest.NewSimulator()
			call := c.connect(t, inMemory(sim))
			id, err := call(t.Context(), orderFor(savedKey))
			require.NoError(t, err)
			effects := sim.Effects(savedKey)
			require.Len(t, effects, 1)
			assert.Equal(t, []string{withdrawalPath, id, string(body)}, []string{effects[0].Path, effects[0].ID, string(effects[0].Body)})

			sim.SetBalance("0")
			assert.Error(t, errOf(call(t.Context(), orderFor("another-key"))), "a refusal must not count as a success")
		})
	}
}

func TestAScreenedPayoutChecksAndPays(t *testing.T) {
	sim := payoncetest.NewSimulator()
	require.NoError(t, errOf(screened(newSQLite(t)).connect(t, inMemory(sim))(t.Context(), orderFor(savedKey))))
	assert.Len(t, sim.AllEffects(), 2)
	assert.Equal(t, 1, sim.Withdrawals())
}

func TestContendersRetryUnderOneKey(t *testing.T) {
	for name, connect := range map[string]func(*testing.T, *network) link{"direct": direct, "piped": piped} {
		for _, c := range append([]contender{sdk}, peers...) {
			o := scenario{callers: 1, callsEach: 1, connect: connect, faults: func(sim *payoncetest.Simulator) {
				sim.Script(payoncetest.AnswerLost, payoncetest.ErrorBefore)
			}}.play(t, c)
			assert.Equal(t, []int{1, 1, 3}, []int{o.succeeded, o.effects, len(o.arrivals)}, "%s, %s: successes, effects, requests", c.name, name)
		}
	}
}

func TestEnginesPayOnceThroughALostAnswer(t *testing.T) {
	for _, e := range []engine{payonceEngine, stripeEngine, dbosEngine, riverEngine, riverBatchedEngine} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			sim := payoncetest.NewSimulator()
			sim.Script(payoncetest.AnswerLost)
			id, err := e.open(t, testdb.New(t, sqlstore.Postgres).DSN, new(wire), inMemory(sim)).pay(t.Context(), orderFor(savedKey))
			require.NoError(t, err)
			require.Len(t, sim.Effects(savedKey), 1)
			assert.Equal(t, sim.Effects(savedKey)[0].ID, id)
		})
	}
}

func TestALateRestartTellsEnginesApart(t *testing.T) {
	late := mishap{kill: true, gap: 25 * time.Hour, repeat: "125.50"}
	assert.Equal(t, aftermath{withdrawals: 1, told: "is left for review"}, late.befall(t, payonceEngine))
	assert.Equal(t, aftermath{withdrawals: 2, told: gaveThePayout}, late.befall(t, stripeEngine))
}

func TestRatioIsTheMedianOfRounds(t *testing.T) {
	ours, theirs := series{{nanos: 2}, {nanos: 30}, {nanos: 4}}, series{{nanos: 1}, {nanos: 10}, {nanos: 8}}
	assert.Equal(t, 2.0, ours.over(theirs))
}

func TestNearMissIsReportedAsAMiss(t *testing.T) {
	var r report
	r.atLeast("Work", "%s times", figure{0.85, 0.849}, figure{2, 2.5})
	assert.Contains(t, r.summary(), "| Work | at least 0.85 / 2 times | **0.8490** / 2.50 | **no** |")
}
