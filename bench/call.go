package main

import (
	"math"
	"testing"
	"time"
)

func benchCall(t *testing.T, r *report) {
	var works []work
	for _, c := range lineup(contender{name: "stripe-go, no timeout", build: newStripe, settings: settings{noTimeout: true}}) {
		works = append(works, c.work(t, inMemory(paying()), sameKey))
	}
	results := trial{callers: 1, rounds: 31, slice: 40 * time.Millisecond}.compare(t, works...)

	const name = "One withdrawal in memory"
	tab := r.table(name, "", "Client", "Time", "× net/http's time", "× payonce's time", "Allocations", "Allocated")
	for i, s := range results {
		m := s.median()
		tab.row(works[i].name, nanos(m.nanos), number(s.over(results[floorAt])), number(s.over(results[sdkAt])), count(int(math.Round(m.allocs))), memory(m.bytes))
	}
	r.atMost(name, "%s × net/http's time", figure{1.5, results[sdkAt].over(results[floorAt])})
	r.atLeast(name, "%s × stripe-go's speed", figure{1.5, results[peersAt].over(results[sdkAt])})
}
