package main

import (
	"cmp"
	"context"
	"errors"
	"path"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// work is one operation to be timed. It fails if its result is wrong.
type work struct {
	name   string
	do     func() error
	events *atomic.Int64 // if set, counted for each operation
}

func (w work) counting(events *atomic.Int64) work {
	w.events = events
	return w
}

// sample is what one operation cost, on average over a slice of time.
type sample struct{ nanos, allocs, bytes, events float64 }

// series has a sample for each round.
type series []sample

// trial says how to compare works.
type trial struct {
	callers, rounds int
	slice           time.Duration
}

// compare warms each work up, and then runs them in turns, starting each round
// with another so that none always follows a quiet moment.
func (tr trial) compare(t *testing.T, works ...work) []series {
	if *quick {
		tr.rounds, tr.slice = min(tr.rounds, 3), tr.slice/4
	}
	for _, w := range works {
		tr.run(t, w)
	}
	results := make([]series, len(works))
	for round := range tr.rounds {
		for turn := range works {
			i := (round + turn) % len(works)
			results[i] = append(results[i], tr.run(t, works[i]))
		}
	}
	return results
}

// run has each caller repeat the work for a slice of time, and at least once.
func (tr trial) run(t *testing.T, w work) sample {
	var stop atomic.Bool
	var done atomic.Int64
	if tr.callers > 1 {
		settle()
	}
	counter := cmp.Or(w.events, new(atomic.Int64))
	events := counter.Load()
	total := cost(t, w.name, func() error {
		time.AfterFunc(tr.slice, func() { stop.Store(true) })
		return together(tr.callers, func(int) (err error) {
			n := int64(0)
			for ; err == nil && (n == 0 || !stop.Load()); n++ {
				err = w.do()
			}
			done.Add(n)
			return err
		})
	})
	n := float64(done.Load())
	return sample{total.nanos / n, total.allocs / n, total.bytes / n, float64(counter.Load()-events) / n}
}

// settle waits for the process to stop allocating, so that one work does not pay
// for the handshakes that another left running.
func settle() {
	for range 200 {
		before := heap()
		if time.Sleep(10 * time.Millisecond); heap() == before {
			return
		}
	}
}

// cost runs f once. Allocations are those of the whole process.
func cost(t *testing.T, name string, f func() error) sample {
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	tag(t, name)
	start := time.Now()
	err := f()
	elapsed := time.Since(start)
	tag(t, "")
	runtime.ReadMemStats(&after)
	require.NoError(t, err, name)
	return sample{nanos: float64(elapsed), allocs: float64(after.Mallocs - before.Mallocs), bytes: float64(after.TotalAlloc - before.TotalAlloc)}
}

// tag names this goroutine, and those it starts, in the CPU profile.
func tag(t *testing.T, work string) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("section", path.Base(t.Name()), "work", work)))
}

// together runs f in n goroutines and waits for them all.
func together(n int, f func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = f(i) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// times calls f with each number below n, from many goroutines.
func times(n int, f func(i int) error) error {
	const callers = 512
	return together(callers, func(caller int) (err error) {
		for i := caller; i < n && err == nil; i += callers {
			err = f(i)
		}
		return err
	})
}

// heap is the size of the Go heap's objects, garbage included.
func heap() float64 { return metric("/memory/classes/heap/objects:bytes") }

// held is the heap and the goroutines' stacks.
func held() float64 { return heap() + metric("/memory/classes/heap/stacks:bytes") }

func metric(name string) float64 {
	read := []metrics.Sample{{Name: name}}
	metrics.Read(read)
	return float64(read[0].Value.Uint64())
}

// peakHeld is the most that the process held while f ran, above what it held before.
func peakHeld(f func()) float64 {
	runtime.GC()
	before, peak := held(), 0.0
	var stop atomic.Bool
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for last := false; !last; time.Sleep(2 * time.Millisecond) {
			last, peak = stop.Load(), max(peak, held())
		}
	})
	defer stop.Store(true) // also if f fails the test
	f()
	stop.Store(true)
	watcher.Wait()
	return peak - before
}

func (s series) median() sample {
	return sample{
		nanos:  s.medianOf(func(i int) float64 { return s[i].nanos }),
		allocs: s.medianOf(func(i int) float64 { return s[i].allocs }),
		bytes:  s.medianOf(func(i int) float64 { return s[i].bytes }),
		events: s.medianOf(func(i int) float64 { return s[i].events }),
	}
}

// over is the median, across the rounds, of s's time divided by other's.
func (s series) over(other series) float64 {
	return s.medianOf(func(i int) float64 { return s[i].nanos / other[i].nanos })
}

func (s series) perSecond() string { return number(1e9 / s.median().nanos) }

func (s series) medianOf(value func(round int) float64) float64 {
	values := make([]float64, len(s))
	for i := range values {
		values[i] = value(i)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
