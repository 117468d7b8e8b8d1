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
	for _, way := range []struct {
		name, note string
		connect    func(*testing.T, *network) link
	}{
		{"5% of answers lost", "Each loss reaches the client's own retry loop, as when an HTTP/2 connection breaks.", direct},
		{"5% of answers lost by closing an HTTP/1.1 connection", "If the connection was a reused one, net/http sends the request again by itself, " +
			"at once and uncounted. payonce switches that off, so that it knows of every send, and waits its first delay.", piped},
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
		r.exactlyOnce(way.name, results[sdkAt])
		r.atMost(way.name, "%v × the best default peer's p99", 0.5, float64(results[sdkAt].percentile(99))/float64(best))
	}
}
