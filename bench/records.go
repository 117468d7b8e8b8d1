package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
)

func benchRecords(t *testing.T, r *report) {
	tab := r.table("Stored records", "SQLite, WAL, `synchronous=FULL`, one run each. The heap is Go's, garbage included; SQLite's page cache is outside it.",
		"Table", "Work", "Records", "Time", "Time a record", "Allocated a record", "Peak heap")
	open, settled := sized(100_000, 2000), sized(1_000_000, 20_000)
	sweepTable(t, tab, 1000, 10_000, true)
	amongFew, _ := sweepTable(t, tab, open, 1000, false)
	amongMany, peak := sweepTable(t, tab, open, settled, true)

	name := "Recover " + count(open) + " open records among " + count(settled) + " settled"
	r.atMost(name, "%s MiB of heap", figure{100, peak / (1 << 20)})
	// The table is ten times as large, so time that followed it would show as 10.
	r.atMost(name, "%s × the time among 1,000 settled", figure{2, amongMany.nanos / amongFew.nanos})
}

// sweepTable times Recover on a new table and, if asked, List and Prune.
func sweepTable(t *testing.T, tab *table, open, settled int, listAndPrune bool) (recovery sample, recoveryPeak float64) {
	ctx, d := context.Background(), newSQLite(t)
	var sent atomic.Int64
	answer := paying()
	ops := inMemory(roundTripper(func(req *http.Request) (*http.Response, error) {
		sent.Add(1)
		return answer.RoundTrip(req)
	})).client(t, payonce.Config{KeyStore: d.Store(t)}).Operations
	fill(t, d, open, settled)

	step := func(name string, want int, do func() (int, error)) (s sample, peak float64) {
		peak = peakHeld(func() {
			s = cost(t, fmt.Sprintf("%s %d+%d", name, open, settled), func() error {
				got, err := do()
				return errors.Join(err, wantCount("records", got, want))
			})
		})
		cells := []string{count(open) + " open, " + count(settled) + " settled", name, count(want), nanos(s.nanos), "", "", memory(peak)}
		if want > 0 {
			cells[4], cells[5] = nanos(s.nanos/float64(want)), memory(s.bytes/float64(want))
		}
		tab.row(cells...)
		return s, peak
	}
	recoverAll := func() (int, error) {
		var heard atomic.Int64
		err := ops.Recover(ctx, func(_ context.Context, r payonce.Recovered) error {
			heard.Add(1)
			return r.Err
		})
		return int(heard.Load()), err
	}

	if listAndPrune {
		step("List all", open+settled, func() (int, error) { return listAll(ctx, ops, "") })
		step("List open", open, func() (int, error) { return listAll(ctx, ops, payonce.StateOpen) })
	}
	recovery, recoveryPeak = step("Recover", open, recoverAll)
	step("Recover again", 0, recoverAll)
	require.EqualValues(t, open, sent.Load(), "requests at the server")
	if listAndPrune {
		prune := func() (int, error) { return ops.Prune(ctx, 0) }
		step("Prune", open+settled, prune)
		step("Prune again", 0, prune)
	}
	return recovery, recoveryPeak
}

func listAll(ctx context.Context, ops payonce.Operations, state payonce.State) (n int, _ error) {
	params := payonce.ListParams{State: state, Limit: 1000}
	for {
		page, err := ops.List(ctx, params)
		if err != nil {
			return n, err
		}
		n += len(page.Operations)
		if params.After = page.Next; page.Next == "" {
			return n, nil
		}
	}
}

func wantCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%d %s, not %d", got, what, want)
	}
	return nil
}
