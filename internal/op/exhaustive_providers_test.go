package op_test

import "github.com/payonce/payonce/internal/op"

// This file models the providers from their pages on idempotency, and shares no logic
// with the rules. Where a page is silent, the provider does what is worst for us.

type provider struct {
	name     string
	endpoint *op.Endpoint // how the rules know it

	// perAPIKey: each API key has idempotency keys of its own.
	perAPIKey bool
	// runs are the ways in which a request with an unknown key can end.
	runs []run
	// turnsAway are answers given before the key is looked up, with nothing done.
	turnsAway []*answer
	conflict  *answer
}

type run struct {
	effect bool
	answer *answer
	replay *answer // nil if the provider does not remember the run
}

type answer struct {
	op.Answer
	words string
}

const remembered = 24 * hour

func succeeds(words string) *answer { return &answer{created, words} }

func fails(status int, code, words string) *answer {
	return &answer{failure(status, code), words}
}

// stored is a run on Aeses, which replays its first answer whatever that was.
func stored(effect bool, first *answer) run {
	replay := &answer{replayed(first.Answer), "a replay of " + first.words}
	return run{effect, first, replay}
}

var aeses = &provider{
	name: "aeses", endpoint: op.CreateWithdrawal, perAPIKey: true,
	runs: []run{
		stored(true, succeeds("201, paid")),
		stored(false, fails(402, "insufficient_funds", "402, refused")),
		stored(false, fails(404, "not_found", "404, refused")),
		stored(false, fails(500, "api_error", "500, not paid")),
		stored(true, fails(500, "api_error", "500, but paid")),
	},
	turnsAway: []*answer{
		fails(401, "unauthorized", "401"),
		fails(429, "rate_limited", "429"),
		fails(400, "invalid_request", "400, from in front of the key's lookup"),
	},
	conflict: fails(409, "idempotency_key_reused", "409, key reused"),
}

// Leeri records only successes, and marks no replay. A request that holds the key's
// lease is one that has yet to land, so either 409 can come at any time.
var leeri = &provider{
	name: "leeri", endpoint: op.CreateCheck,
	runs: []run{
		{true, succeeds("201, checked"), succeeds("a replay of 201")},
		{false, fails(400, "VALIDATION_ERROR", "400, refused"), nil},
		{false, fails(500, "INTERNAL_ERROR", "500, not checked"), nil},
	},
	turnsAway: []*answer{
		fails(409, "IDEMPOTENCY_REQUEST_IN_FLIGHT", "409, in flight"),
		fails(409, "IDEMPOTENCY_LEASE_LOST", "409, lease lost"),
		fails(401, "UNAUTHORIZED", "401"),
		fails(429, "RATE_LIMITED", "429"),
		fails(402, "INSUFFICIENT_CREDITS", "402, from in front of the key's lookup"),
	},
	conflict: fails(422, "IDEMPOTENCY_KEY_CONFLICT", "422, key conflict"),
}

var (
	neverConnects = &answer{unconnected, "no connection"}
	noAnswer      = &answer{lost, "no answer"}

	// After one of these the request may land at once, later or never. An answer that
	// was lost or replaced after the request landed is the first of those.
	untrueAnswers = []*answer{
		noAnswer,
		fails(502, "", "a gateway's 502"),
		fails(499, "cancelled", "a gateway's 499"),
		fails(403, "", "a firewall's 403"),
		fails(400, "", "a gateway's 400"),
		{resent(failure(429, "")), "a 429 to the transport's second copy of the request"},
	}
)

// remote is what the provider has done and remembers.
type remote struct {
	memory  [2]memory
	ranAt   minute
	ran     bool
	ranBody bodyID
}

type memory struct {
	until minute // 0 if it is empty
	run   uint8
	body  bodyID
}

func (r *remote) forget(now minute) {
	for i, entry := range r.memory {
		if entry.until <= now {
			r.memory[i] = memory{}
		}
	}
}

// land gives each thing that the provider can do with a request.
func (m *model) land(w *world, body bodyID, apiKey uint8, then func(world, *answer)) {
	if !m.provider.perAPIKey {
		apiKey = 0
	}
	switch entry := w.remote.memory[apiKey]; {
	case entry.until != 0 && entry.body != body:
		then(*w, m.provider.conflict)
	case entry.until != 0:
		then(*w, m.provider.runs[entry.run].replay)
	default:
		for i, run := range m.provider.runs {
			next := *w
			if run.effect {
				next.takeEffect(body)
			}
			if run.replay != nil {
				next.remote.memory[apiKey] = memory{until: m.lastBefore(w.now+remembered) + 1, run: uint8(i), body: body}
			}
			then(next, run.answer)
		}
	}
}

// answers offers each way in which an attempt can end.
func (m *model) answers(w *world, slot int) {
	c := w.calls[slot]
	hear := func(next world, a *answer) {
		m.hear(&next.calls[slot], a)
		m.offer(&next, step{c.name(), "gets", a.words})
	}
	m.land(w, c.body, c.apiKey, hear)
	for _, a := range m.provider.turnsAway {
		hear(*w, a)
	}
	hear(*w, neverConnects)

	astray := *w
	m.stray(&astray, &c, w.now)
	for _, a := range untrueAnswers {
		hear(astray, a)
	}
}

// stray notes that the request of an attempt which ended at the given time may land.
func (m *model) stray(w *world, c *call, ended minute) {
	last := &w.strays[c.body][c.apiKey]
	*last = max(*last, m.lastBefore(ended+lateBy))
}

// strayLandings lands a stray request. It stays astray, since there may be more like it.
func (m *model) strayLandings(w *world) {
	for body := range w.strays {
		for apiKey, last := range w.strays[body] {
			if last != passed {
				m.land(w, bodyID(body), uint8(apiKey), func(next world, a *answer) {
					m.offer(&next, step{"a request", "that got no true answer lands:", a.words})
				})
			}
		}
	}
}
