package main

import (
	"math"
	"testing"
	"time"
)

const maxAllocations = 45

// callLineup adds the rows that show where the time of one call goes.
func callLineup() []contender {
	return lineup(
		contender{name: "stripe-go, typed params sent as a form", build: newStripeForm},
		contender{name: "stripe-go, no timeout", build: newStripe, settings: settings{noTimeout: true}},
		floor.withDeadline(),
	)
}

func benchCall(t *testing.T, r *report) {
	var works []work
	for _, c := range callLineup() {
		works = append(works, c.work(t, inMemory(paying()), sameKey))
	}
	results := trial{callers: 1, rounds: 31, slice: 40 * time.Millisecond}.compare(t, works...)

	const name = "One withdrawal in memory"
	tab := r.table(name, "", "Client", "Time", "× net/http's time", "× payonce's time", "Allocations", "Allocated")
	for i, s := range results {
		m := s.median()
		tab.row(works[i].name, nanos(m.nanos), number(s.over(results[floorAt])), number(s.over(results[sdkAt])), count(int(math.Round(m.allocs))), memory(m.bytes))
	}
	r.atMost(name, "%v × net/http's time", 1.2, results[sdkAt].over(results[floorAt]))
	r.atLeast(name, "%v × stripe-go's speed", 2, results[peersAt].over(results[sdkAt]))
	r.atMost(name, "%v allocations", maxAllocations, math.Round(results[sdkAt].median().allocs))
}
