package op_test

import (
	"cmp"
	"testing"

	"github.com/payonce/payonce/internal/op"
)

// The exhaustive check runs the real rules through every ordering of the steps that
// can be taken on one key. Its files are:
//
//	exhaustive_test.go            the bounds
//	exhaustive_world_test.go      a state, time, and the promises
//	exhaustive_calls_test.go      what a call does, as packages ledger and send drive it
//	exhaustive_people_test.go     decisions and upkeep
//	exhaustive_providers_test.go  the providers and the network
//	exhaustive_store_test.go      the store
//	exhaustive_rules_test.go      the calls into package op
//	exhaustive_search_test.go     the search and its traces

// bounds says what can happen in one search. Attempts, decisions, and calls that are
// turned away are not limited in number.
type bounds struct {
	name string
	// instants are the times at which things happen. A call may send for two minutes.
	instants []minute
	calls    int // how many calls are admitted in all
	atOnce   int // how many of them are under way at one time
	doubts   int // how many writes fail and may commit all the same

	listed    int    // if not 0, the senders that a record has room for
	sendBy    minute // if not 0, a call may bring this send-by time
	recovery  bool   // Recover and Resume send
	resolve   bool
	holds     bool // Hold and Release
	group     bool // the group's hold and release
	prune     bool // Recover reports, and Prune
	otherBody bool // a call may bring a different request
	restore   bool // the store goes back to a backup once, and Restored is called
	rotation  bool // a call has the old API key, the new one, or both
}

const hour minute = 60

// All features at once would be too many states, so each search takes those that
// bear on each other. The last has nearly all, for fewer calls.
var searches = []bounds{
	{name: "rotation", instants: []minute{0, 13, 24 * hour}, calls: 3, atOnce: 2, rotation: true, resolve: true},
	{name: "restore", instants: []minute{0, 13}, calls: 3, atOnce: 1, restore: true, recovery: true, resolve: true, holds: true},
	{name: "old_backup", instants: []minute{0, 24*hour - 1, 24 * hour}, calls: 3, atOnce: 1, restore: true, resolve: true},
	{name: "reuse", instants: []minute{0, 13, 24 * hour}, calls: 3, atOnce: 2, otherBody: true, prune: true, recovery: true, resolve: true},
	{name: "expiry", instants: []minute{0, 23*hour - 1, 23 * hour, 24*hour - 1, 24 * hour}, calls: 3, atOnce: 2, resolve: true},
	{name: "holds", instants: []minute{0, 1, 13}, calls: 3, atOnce: 2, sendBy: 1, resolve: true, holds: true, group: true},
	{name: "crowd", instants: []minute{0, 1, 11, 13}, calls: 3, atOnce: 3, listed: 1, resolve: true},
	{name: "rivals", instants: []minute{0, 1, 11, 13}, calls: 3, atOnce: 3, resolve: true},
	{name: "doubts", instants: []minute{0, 13}, calls: 3, atOnce: 2, doubts: 2, resolve: true},
	{
		name: "together", instants: []minute{0, 24 * hour}, calls: 2, atOnce: 2, doubts: 1, listed: 1, sendBy: 1,
		recovery: true, resolve: true, holds: true, group: true, prune: true, otherBody: true, rotation: true,
	},
}

func TestExhaustive(t *testing.T) {
	var total int
	for _, b := range searches {
		if testing.Short() || raceDetector {
			b.calls--
		}
		for _, p := range []*provider{aeses, leeri} {
			t.Run(b.name+"/"+p.name, func(t *testing.T) {
				defer op.SetMaxSenders(cmp.Or(b.listed, maxCalls))()
				m := newModel(b, p)
				states, trace := m.search()
				if trace != "" {
					t.Fatal(trace)
				}
				t.Logf("%d states, %d records", states, len(m.records.values))
				total += states
			})
		}
	}
	t.Logf("%d states in all", total)
}
