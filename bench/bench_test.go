package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

func TestWithdrawalAllocations(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector adds allocations")
	}
	for name, key := range map[string]string{"saved key": savedKey, "generated key": ""} {
		w := sdk.work(t, inMemory(paying()), func() string { return key })
		var err error
		allocations := testing.AllocsPerRun(200, func() { err = w.do() })
		require.NoError(t, err)
		assert.LessOrEqual(t, allocations, float64(maxAllocations), name)
	}
}

func TestContendersPayOnceWithTheSameBytes(t *testing.T) {
	body, err := json.Marshal(thePayout)
	require.NoError(t, err)
	for _, c := range lineup(durable(newSQLite(t)), handWritten(newSQLite(t))) {
		t.Run(c.name, func(t *testing.T) {
			sim := payoncetest.NewSimulator()
			call := c.connect(t, inMemory(sim))
			id, err := call(t.Context(), savedKey)
			require.NoError(t, err)
			assert.Equal(t, []payoncetest.Effect{{Method: http.MethodPost, Path: withdrawalPath, Key: savedKey, ID: id, Body: body, Time: sim.AllEffects()[0].Time}}, sim.AllEffects())

			sim.SetBalance("0")
			assert.Error(t, errOf(call(t.Context(), "another-key")), "a refusal must not count as a success")
		})
	}
}

func TestStripeFormHasThePayout(t *testing.T) {
	var sent []byte
	server := inMemory(roundTripper(func(req *http.Request) (*http.Response, error) {
		sent, _ = io.ReadAll(req.Body)
		return paying().RoundTrip(req)
	}))
	require.NoError(t, contender{build: newStripeForm}.work(t, server, sameKey).do())
	form, err := url.ParseQuery(string(sent))
	require.NoError(t, err)
	assert.Equal(t, url.Values{"asset": {"USDT"}, "chain": {"ethereum"}, "amount": {"125.50"}, "address": {address}}, form)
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

func TestFeaturesDoTheirWork(t *testing.T) {
	features := append(allFeatures(t), feature{name: "crowd", ours: crowd(t, sdk, 10)}, simulatedAt(false)(t, 10), simulatedBatchAt(t, 10))
	for _, g := range growths {
		f := g.at(t, g.sizes[0])
		f.name = g.name
		features = append(features, f)
	}
	for _, f := range features {
		assert.NoError(t, f.ours(), f.name)
		if f.bare != nil {
			assert.NoError(t, f.bare(), "bare: "+f.name)
		}
	}
}

func TestDocumentHasItsSize(t *testing.T) {
	for _, size := range []int{100, 999, 1000} {
		assert.Len(t, document(size), size)
		assert.True(t, json.Valid([]byte(document(size))))
	}
}

func TestRatioIsTheMedianOfRounds(t *testing.T) {
	ours, theirs := series{{nanos: 2}, {nanos: 30}, {nanos: 4}}, series{{nanos: 1}, {nanos: 10}, {nanos: 8}}
	assert.Equal(t, 2.0, ours.over(theirs))
}

func TestNearMissIsReportedAsAMiss(t *testing.T) {
	var r report
	r.atLeast("Work", "%v times", 0.85, 0.849)
	assert.Contains(t, r.String(), "| Work | at least 0.85 times | 0.8490 | **no** |")
}
