package payoncetest

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/payonce/payonce"
)

const (
	storeRacers     = 16
	storeRaceRounds = 40
)

func (c storeCheck) racingInserts(ctx context.Context) error {
	for round := range storeRaceRounds {
		entry := func() payonce.Record { return c.record(fmt.Sprint(round)) }
		if _, err := c.race(ctx, c.insert(), entry); err != nil {
			return err
		}
	}
	return nil
}

func (c storeCheck) racingSwaps(ctx context.Context) error {
	r := c.record("a")
	err := c.put(ctx, c.insert(), r)
	for round := 0; err == nil && round < storeRaceRounds; round++ {
		r, err = c.race(ctx, c.swap(), func() payonce.Record { return successor(r) })
	}
	return err
}

// race makes rival writes to one ID at once. Exactly one must win, and every
// racer must see that one as soon as its own write returns.
func (c storeCheck) race(ctx context.Context, w storeWrite, entry func() payonce.Record) (payonce.Record, error) {
	var (
		entries, seen [storeRacers]payonce.Record
		won           [storeRacers]bool
		errs          [storeRacers]error
		racers        sync.WaitGroup
	)
	start := make(chan struct{})
	for i := range storeRacers {
		entries[i] = entry()
		racers.Go(func() {
			<-start
			if won[i], errs[i] = w.call(ctx, cloneRecord(entries[i])); errs[i] == nil {
				seen[i], _, errs[i] = c.store.Get(ctx, entries[i].ID)
			}
		})
	}
	close(start)
	racers.Wait()

	id := entries[0].ID
	if err := cmp.Or(errs[:]...); err != nil {
		return payonce.Record{}, fmt.Errorf("%s of %q in a race: %w", w.name, id, err)
	}
	var winners []payonce.Record
	for i, r := range entries {
		if won[i] {
			winners = append(winners, r)
		}
	}
	if len(winners) != 1 {
		return payonce.Record{}, fmt.Errorf("%s is not atomic: %d of %d rival calls on %q reported true", w.name, len(winners), storeRacers, id)
	}
	for _, r := range seen {
		if err := compareRecords(r, winners[0]); err != nil {
			return payonce.Record{}, fmt.Errorf("after a racing %s of %q, Get did not return the winner: %w", w.name, id, err)
		}
	}
	return winners[0], nil
}
