package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

// compared has the comparison's columns, and then River's other retention.
var compared = []engine{payonceEngine, stripeEngine, dbosEngine, riverEngine, riverDefaultEngine}

// mishap is what befalls one order.
type mishap struct {
	name   string
	fault  payoncetest.Fault // of the first request
	kill   bool              // once the provider has paid, and before it answers
	gap    time.Duration     // then passes before the merchant restarts and catches up
	repeat string            // the amount with which the order is then repeated, if it is
}

var mishaps = []mishap{
	{name: "The answer is lost", fault: payoncetest.AnswerLost},
	{name: "A repeat with another amount", repeat: "999.00"},
	// Two hours, since River by default rescues a dead worker's job after one.
	{name: "A crash, and a restart 2 hours later", kill: true, gap: 2 * time.Hour, repeat: "125.50"},
	{name: "A repeat after 25 hours", gap: 25 * time.Hour, repeat: "125.50"},
	{name: "A crash, and a restart 25 hours later", kill: true, gap: 25 * time.Hour, repeat: "125.50"},
}

// aftermath is what came of a mishap. The counts are the simulator's.
type aftermath struct {
	withdrawals int
	resent      bool   // by the engine itself, after the restart
	told        string // what the last call gave its caller
}

func benchMishaps(t *testing.T, r *report) {
	testdb.New(t, sqlstore.Postgres) // skips the section if there is no server
	tab := r.table("Mishaps", "Separate processes on PostgreSQL, and the simulator on a socket. A crash is a SIGKILL after the provider has paid and before it answers.",
		"Mishap", "Client", "Withdrawals", "Sent again by itself after the restart", "The last call")
	for _, m := range mishaps {
		results := make([]aftermath, len(compared))
		require.NoError(t, together(len(compared), func(i int) error {
			if !t.Run(compared[i].name, func(t *testing.T) { results[i] = m.befall(t, compared[i]) }) {
				return fmt.Errorf("%s failed: %s", compared[i].name, m.name)
			}
			return nil
		}))
		cells := []string{m.name}
		for i, a := range results {
			tab.row(m.name, compared[i].name, count(a.withdrawals), fmt.Sprint(a.resent), a.told)
			cells = append(cells, m.describe(a))
		}
		cells, byDefault := cells[:len(compared)], cells[len(compared)]
		if river := &cells[len(cells)-1]; *river != byDefault {
			*river += ". With the default retention: " + byDefault
		}
		r.comparison.row(cells...)
	}
}

func (m mishap) describe(a aftermath) string {
	switch {
	case a.withdrawals != 1:
		return fmt.Sprintf("**%d payouts**", a.withdrawals)
	case m.kill && a.resent:
		return "1 payout, finished by itself"
	case m.kill && a.told == gaveThePayout:
		return "1 payout, finished if you repeat it"
	case m.repeat == "" && a.told == gaveThePayout:
		return "1 payout"
	}
	return "1 payout; the repeat " + a.told
}

const gaveThePayout = "returns the payout, with no error"

func (m mishap) befall(t *testing.T, e engine) (a aftermath) {
	provider, d, o := newForgetfulProvider(t), testdb.New(t, sqlstore.Postgres), orderFor(savedKey)
	run := func(job errand) string {
		var said strings.Builder
		cmd := job.command(t)
		cmd.Stderr = &said
		told, err := cmd.Output()
		require.NoError(t, err, "%s", &said)
		return string(told)
	}
	restart := errand{Engine: e.name, DSN: d.DSN, URL: provider.url}
	first := restart
	first.Order = &o
	if e.age == "" {
		first.Behind = m.gap
	}

	sim := provider.current.Load()
	if m.kill {
		sim.Script(payoncetest.Slow(time.Hour))
		cmd := first.command(t)
		require.NoError(t, cmd.Start())
		require.Eventually(t, func() bool { return sim.Withdrawals() > 0 }, time.Minute, 10*time.Millisecond)
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait(), "the process ended before it was killed")
	} else {
		sim.Script(m.fault)
		a.told = run(first)
	}

	if m.gap > 0 {
		if e.age != "" {
			require.NoError(t, errOf(d.DB.Exec(e.age, m.gap)))
		}
		if m.gap > 24*time.Hour {
			provider.forget()
		}
		before := provider.current.Load().Requests()
		run(restart)
		a.resent = provider.current.Load().Requests() > before
	}
	if m.repeat != "" {
		o.Transfer.Amount, restart.Order = m.repeat, &o
		a.told = run(restart)
	}

	effects := provider.effects()
	a.withdrawals = len(effects)
	if slices.ContainsFunc(effects, func(effect payoncetest.Effect) bool { return effect.ID == a.told }) {
		a.told = gaveThePayout
	}
	return a
}

// forgetfulProvider is a simulator on a socket that can forget its keys, as
// Aeses does after 24 hours, by handing over to a new simulator.
type forgetfulProvider struct {
	url     string
	current atomic.Pointer[payoncetest.Simulator]
	all     []*payoncetest.Simulator
}

func newForgetfulProvider(t *testing.T) *forgetfulProvider {
	p := new(forgetfulProvider)
	p.forget()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { p.current.Load().ServeHTTP(w, req) }))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *forgetfulProvider) forget() {
	sim := payoncetest.NewSimulator()
	p.all = append(p.all, sim)
	p.current.Store(sim)
}

func (p *forgetfulProvider) effects() (effects []payoncetest.Effect) {
	for _, sim := range p.all {
		effects = append(effects, sim.AllEffects()...)
	}
	return effects
}
