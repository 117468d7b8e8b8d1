package main

import (
	"testing"
	"time"

	"github.com/payonce/payonce/payoncetest"
)

func losingAnswers(callsEach int, connect func(*testing.T, *network) link) scenario {
	return scenario{callers: 64, callsEach: callsEach, connect: connect, faults: func(sim *payoncetest.Simulator) {
		sim.RandomFaults(1, 0.05, payoncetest.AnswerLost)
	}}
}

func benchLost(t *testing.T, r *report) {
	impatient := settings{firstWait: 10 * time.Millisecond}
	contenders := lineup(append(tuned("no wait", impatient, peers[0]), tuned("first wait 10 ms", impatient, peers[1:]...)...)...)
	var amiss, p99 []figure
	for _, way := range []struct {
		name, note string
		connect    func(*testing.T, *network) link
		limit      float64
	}{
		{"5% of answers lost", "Each loss reaches the client's own retry loop, as when an HTTP/2 stream breaks.", direct, 0.38},
		{"5% of answers lost by closing an HTTP/1.1 connection", "If the connection was a reused one, net/http sends a peer's request again by itself, at once.", piped, 1},
	} {
		tab := r.table(way.name, "64 callers, 20 ms round trip, virtual time. "+way.note,
			"Client", "Calls", "Failed", "Effects", "Duplicates", "Requests a call", "p50", "p99", "Slowest")
		var results []tally
		for _, c := range contenders {
			o := losingAnswers(sized(300, 30), way.connect).play(t, c)
			results = append(results, o)
			tab.row(o.name, count(o.calls), count(o.calls-o.succeeded), count(o.effects), count(o.duplicate), number(o.requestsPerCall()),
				nanos(o.percentile(50)), nanos(o.percentile(99)), nanos(o.percentile(100)))
		}
		best := results[peersAt].percentile(99)
		for i := range peers {
			best = min(best, results[peersAt+i].percentile(99))
		}
		amiss = append(amiss, results[sdkAt].amiss())
		p99 = append(p99, figure{way.limit, hundredths(float64(results[sdkAt].percentile(99)) / float64(best))})
	}
	const name = "5% of answers lost, in flight / by a closed HTTP/1.1 connection"
	r.atMost(name, "%s calls failed or paid twice", amiss...)
	r.atMost(name, "%s × the best default peer's p99", p99...)
}
