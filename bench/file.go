package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

func benchFile(t *testing.T, r *report) {
	cmd := buildCommand(t)
	tab := r.table("`payonce pay`", "A new SQLite file each time, and the simulator on a socket. The time is the whole command's.",
		"Rows", "Provider", "Time", "Rows a second", "Peak resident memory", "429s")
	pay := func(rows int, provider string, sim *payoncetest.Simulator, flags ...string) run {
		done := cmd.payRows(t, rows, sim, flags...)
		tab.row(count(rows), provider, nanos(done.time), number(float64(rows)/done.time.Seconds()), memory(done.peak), count(sim.RateLimited()))
		return done
	}

	// The small file is paid before and after the large one, in case the machine's speed drifts.
	few := sized(10_000, 500)
	before := pay(few, "no delay", payoncetest.NewSimulator())
	large := pay(10*few, "no delay", payoncetest.NewSimulator())
	after := pay(few, "no delay", payoncetest.NewSimulator())
	name := "`payonce pay` on " + count(10*few) + " rows"
	r.atMost(name, "%s × the time for "+count(few), figure{12, 2 * large.time.Seconds() / (before.time + after.time).Seconds()})
	r.atMost(name, "%s MiB", figure{256, large.peak / mebibyte})

	const limit = 100
	rows, slow := sized(2000, 1000), payoncetest.NewSimulator()
	slow.SetLatency(200 * time.Millisecond)
	slow.SetRateLimit(payoncetest.RateLimit{PerSecond: limit, RetryAfter: time.Second})
	limited := pay(rows, "200 ms, 100 a second", slow, "--rate", fmt.Sprint(limit))
	r.atLeast("`payonce pay --rate 100`, with 200 ms answers", "%s%% of the limit used", figure{90, 100 * float64(rows) / (limit * limited.time.Seconds())})
}

// payRows pays a file of new orders, each to its own address.
func (c command) payRows(t *testing.T, rows int, sim *payoncetest.Simulator, flags ...string) run {
	server, dir := sim.Listen(), t.TempDir()
	defer server.Close()
	c.db, c.url = filepath.Join(dir, "payonce.db"), server.URL
	c.run(t, 0, "migrate")

	var csv strings.Builder
	csv.WriteString("id,asset,chain,amount,address\n")
	for i := range rows {
		fmt.Fprintf(&csv, "order-%d,USDT,ethereum,%d.50,0x%040x\n", i, 1+i%900, i+1)
	}
	file := filepath.Join(dir, "orders.csv")
	require.NoError(t, os.WriteFile(file, []byte(csv.String()), 0o600))

	done := c.run(t, 0, append([]string{"pay", file, "--cleared", "clear", "--yes", "--report", filepath.Join(dir, "report.csv")}, flags...)...)
	require.Equal(t, rows, sim.Withdrawals())
	return done
}
