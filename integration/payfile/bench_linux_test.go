package payfile

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

// BenchmarkFile pays a file on SQLite, and reports the command's peak memory.
func BenchmarkFile(b *testing.B) {
	for _, rows := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				s := newShop(b, manyOrders(rows))
				b.StartTimer()
				p := s.pay()
				b.ReportMetric(peakMiB(p.cmd.Process.Pid), "MiB")
				p.exits(0)
				b.ReportMetric((p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
				require.Equal(b, rows, s.sim.Withdrawals())
			}
		})
	}
}

// peakMiB watches a process until it ends. Its rusage would not do, since that
// starts from the size of the process that started it.
func peakMiB(pid int) (peak float64) {
	highWater := regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	for ; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		match := highWater.FindSubmatch(status)
		if match == nil {
			return peak
		}
		kiB, _ := strconv.ParseFloat(string(match[1]), 64)
		peak = kiB / 1024
	}
}

// BenchmarkLimit reports how much of a limit of 100 requests a second a whole run
// uses, when answers take 200 ms.
func BenchmarkLimit(b *testing.B) {
	const rows, limit = 3000, 100
	for _, rate := range []int{limit, 0} {
		b.Run(fmt.Sprint("rate=", rate), func(b *testing.B) {
			for b.Loop() {
				s := newShop(b, manyOrders(rows))
				s.sim.SetLatency(200 * time.Millisecond)
				s.sim.SetRateLimit(payoncetest.RateLimit{PerSecond: limit, RetryAfter: time.Second})
				began := time.Now()
				s.pay(fmt.Sprint("--rate=", rate)).exits(0)
				b.ReportMetric(100*rows/time.Since(began).Seconds()/limit, "%-of-limit")
				b.ReportMetric(float64(s.sim.RateLimited()), "429s")
			}
		})
	}
}
