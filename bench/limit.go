package main

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// provision is a provider's rate limit and how long it takes to answer.
type provision struct {
	perSecond   int
	latency     time.Duration
	fixedWindow bool
}

var provisions = []provision{
	{5, time.Second, false},
	{20, 300 * time.Millisecond, false},
	{20, 300 * time.Millisecond, true},
	{100, 50 * time.Millisecond, false},
}

// overload starts calls at three times the limit, for a length of time.
func (p provision) overload(retryAfter, length time.Duration) scenario {
	return scenario{callers: 3 * p.perSecond * int(length.Seconds()), callsEach: 1, spread: length, connect: direct, faults: func(sim *payoncetest.Simulator) {
		sim.SetRateLimit(payoncetest.RateLimit{PerSecond: p.perSecond, RetryAfter: retryAfter, FixedWindow: p.fixedWindow})
		sim.SetLatency(p.latency - roundTrip)
	}}
}

// client has a KeyStore, without which no caller's key is provably not executed.
func (p provision) client(limiter bool) contender {
	name, config := "payonce", payonce.Config{KeyStore: payoncetest.NewMemoryStore()}
	if limiter {
		name, config.Aeses.Limiter = "payonce, with a limiter", rate.NewLimiter(rate.Limit(p.perSecond), 1)
	}
	return contender{name: name, build: func(t *testing.T, l link, _ settings) withdraw { return withdrawWith(l.client(t, config)) }}
}

func benchLimit(t *testing.T, r *report) {
	length := sized(5*time.Minute, 100*time.Second) // longer than a call may take
	tab := r.table("Three times a rate limit", fmt.Sprintf("Calls start evenly for %s of virtual time. The limit's use is the successes over what it allowed until the last call ended.", length),
		"Limit", "Latency", "Retry-After", "Client", "Calls", "Succeeded", "Unknown", "429s", "Limit used")

	// worst plays every provision, and gives the worst of each measure.
	worst := func(limiter bool, retryAfter time.Duration) (unknown, used, limited float64) {
		used = math.Inf(1)
		for _, p := range provisions {
			o := p.overload(retryAfter, length).play(t, p.client(limiter))
			share := 100 * float64(o.succeeded) / (float64(p.perSecond) * o.lastEnd.Seconds())
			unknown, used, limited = max(unknown, 100*float64(o.unknown)/float64(o.calls)), min(used, share), max(limited, float64(o.limited))

			limit := count(p.perSecond) + " a second"
			if p.fixedWindow {
				limit += ", fixed window"
			}
			tab.row(limit, p.latency.String(), retryAfter.String(), o.name, count(o.calls), count(o.succeeded), count(o.unknown), count(o.limited), number(share)+"%")
			require.Zero(t, o.duplicate)
		}
		return unknown, used, limited
	}

	unknownTold, usedTold, _ := worst(false, time.Second)
	unknownUntold, usedUntold, _ := worst(false, 0)
	const name = "Three times a rate limit, with / without `Retry-After`"
	r.atMost(name, "%s%% of calls unknown", figure{0.1, unknownTold}, figure{0.1, unknownUntold})
	r.atLeast(name, "%s%% of the limit used", figure{90, usedTold}, figure{90, usedUntold})
	unknown, used, limited := worst(true, time.Second)
	const paced = "The same with `Account.Limiter` at the limit"
	r.atMost(paced, "%s answered 429 / unknown", figure{0, limited}, figure{0, unknown})
	r.atLeast(paced, "%s%% of the limit used", figure{90, used})
}
