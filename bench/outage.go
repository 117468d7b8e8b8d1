package main

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

const outageLength = 20 * time.Second

func outage(spread time.Duration) scenario {
	return scenario{callers: 1000, callsEach: 1, spread: spread, connect: direct, faults: func(sim *payoncetest.Simulator) {
		sim.RandomFaults(1, 1, payoncetest.ErrorBefore)
		time.AfterFunc(outageLength, func() { sim.RandomFaults(1, 0) })
	}}
}

func benchOutage(t *testing.T, r *report) {
	tab := r.table("An outage", "A gateway answers 503 for the first 20 s. 1,000 calls, 20 ms round trip, virtual time.",
		"Calls start", "Client", "Failed", "Effects", "Duplicates", "Requests a call", "Last call ends")
	contenders := lineup(tuned("30 retries", settings{retries: 30}, peers...)...)
	var amiss, requests []figure
	for _, spread := range []time.Duration{outageLength, 0} {
		starts := "evenly"
		if spread == 0 {
			starts = "at once"
		}
		var results []tally
		for _, c := range contenders {
			o := outage(spread).play(t, c)
			results = append(results, o)
			tab.row(starts, o.name, count(o.calls-o.succeeded), count(o.effects), count(o.duplicate), number(o.requestsPerCall()), nanos(o.lastEnd))
		}
		amiss = append(amiss, results[sdkAt].amiss())
		requests = append(requests, figure{2.15, hundredths(results[sdkAt].requestsPerCall())})
		if spread > 0 && *chartDir != "" {
			require.NoError(t, drawOutage(filepath.Join(*chartDir, "outage.png"), results[sdkAt], results[peersAt:]))
		}
	}
	const name = "1,000 calls in a 20 s outage, starting evenly / at once"
	r.atMost(name, "%s calls failed or paid twice", amiss...)
	r.atMost(name, "%s requests a call", requests...)
}
