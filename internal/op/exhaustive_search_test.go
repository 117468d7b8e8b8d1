package op_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/payonce/payonce/internal/op"
)

// model is one search: its bounds, and what it has learnt of the rules.
type model struct {
	bounds
	provider     *provider
	scope        op.Scope
	instantNames []string

	records    table[recordID, string, op.Record]
	tickets    table[ticketID, ticketKey, op.Ticket]
	evidence   table[evidenceID, evidenceKey, op.Evidence]
	mayHaveRun evidenceID
	results    map[change]result
	heard      map[hearing]evidenceID

	moves []move // those offered in the state at hand
}

// step is a move in words.
type step struct{ who, did, detail string }

type move struct {
	to   world
	step step
}

func newModel(b bounds, p *provider) *model {
	m := &model{
		bounds: b, provider: p, scope: op.NewScope(p.endpoint.Provider, "shop"),
		results: map[change]result{}, heard: map[hearing]evidenceID{},
	}
	for _, t := range b.instants {
		m.instantNames = append(m.instantNames, strings.TrimSpace(t.String()))
	}
	m.records.id("", op.Record{ID: m.scope.RecordID(key, m.request(0)), Provider: m.scope.Provider})
	m.evidenceID(op.Evidence{})
	m.mayHaveRun = m.evidenceID(op.Evidence{MayHaveRun: true})
	return m
}

// offer adds a move from the state at hand.
func (m *model) offer(to *world, s step) {
	next := *to
	// Which slot a call has means nothing.
	slices.SortFunc(next.calls[:], func(a, b call) int { return int(b.sender) - int(a.sender) })
	if n := len(m.moves); n == 0 || m.moves[n-1].to != next {
		m.moves = append(m.moves, move{next, s})
	}
}

func (m *model) movesFrom(w *world) []move {
	m.moves = m.moves[:0]
	m.steps(w)
	return m.moves
}

// visit is a state, and the visit that it was first reached from.
type visit struct {
	world world
	from  int32
}

// search visits every state, nearest first. It stops at the first that breaks a
// promise, and returns the way there.
func (m *model) search() (states int, trace string) {
	visits := []visit{{m.start(), -1}}
	seen := map[world]struct{}{m.start(): {}}
	for i := 0; i < len(visits); i++ {
		from := visits[i].world
		for _, move := range m.movesFrom(&from) {
			if move.to == from {
				continue
			}
			if seen[move.to] = struct{}{}; len(seen) == len(visits) {
				continue
			}
			if visits = append(visits, visit{move.to, int32(i)}); move.to.broken != 0 {
				return len(visits), m.trace(visits)
			}
		}
	}
	return len(visits), ""
}

// trace tells how the last visit was reached.
func (m *model) trace(visits []visit) string {
	last := visits[len(visits)-1]
	var lines []string
	for v := last; v.from >= 0; v = visits[v.from] {
		from := visits[v.from].world
		moves := m.movesFrom(&from)
		s := moves[slices.IndexFunc(moves, func(mv move) bool { return mv.to == v.world })].step
		line := strings.TrimSpace(fmt.Sprintf("%s %s %s", s.who, s.did, s.detail))
		if now := m.describe(v.world.stored); now != m.describe(from.stored) {
			line += " (the record is now " + now + ")"
		}
		lines = append(lines, fmt.Sprintf("  %v  %s", v.world.now, line))
	}
	slices.Reverse(lines)
	return fmt.Sprintf("violation: %v, in %d steps:\n%s", last.world.broken, len(lines), strings.Join(lines, "\n"))
}

func (m *model) describe(id recordID) string {
	if id == 0 {
		return "gone"
	}
	r := m.record(id)
	words := string(r.State)
	if r.Reason != "" {
		words += ": " + string(r.Reason)
	}
	if r.Held {
		words += ", held"
	}
	return words
}
