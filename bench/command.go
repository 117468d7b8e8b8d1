package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

// command is the payonce command, with the simulator's accounts.
type command struct{ path, db, url string }

// buildCommand builds it from the checkout.
func buildCommand(t *testing.T) command {
	if runtime.GOOS != "linux" {
		t.Skip("a process's peak memory is read from /proc")
	}
	path := filepath.Join(t.TempDir(), "payonce")
	said, err := exec.CommandContext(t.Context(), "go", "-C", "../cmd/payonce", "build", "-o", path, ".").CombinedOutput()
	require.NoError(t, err, "run the benchmark with go -C bench run .\n%s", said)
	return command{path: path, url: nowhere}
}

// run is how a run of the command went.
type run struct {
	time   time.Duration
	peak   float64 // resident bytes
	output string
}

// run requires the exit status. The time includes starting and opening the database.
func (c command) run(t *testing.T, status int, args ...string) run {
	accounts := payoncetest.Config(c.url)
	cmd := exec.CommandContext(t.Context(), c.path, args...)
	cmd.Env = []string{
		"PAYONCE_DB=" + c.db, "PAYONCE_NAMESPACE=" + accounts.Aeses.Namespace,
		"AESES_API_KEY=" + accounts.Aeses.APIKey, "AESES_BASE_URL=" + c.url,
		"LEERI_API_KEY=" + accounts.Leeri.APIKey, "LEERI_BASE_URL=" + c.url,
	}
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	start := time.Now()
	require.NoError(t, cmd.Start())
	peak := make(chan float64)
	go func() { peak <- peakResident(cmd.Process.Pid) }()
	_ = cmd.Wait() // the status is checked below
	done := run{time.Since(start), <-peak, output.String()}
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "payonce %v:\n%s", args, done.output)
	return done
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakResident watches a process until it ends. Its rusage would not do, since
// that starts from the peak of the process that started it.
func peakResident(pid int) (peak float64) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		match := highWaterMark.FindSubmatch(status)
		if match == nil {
			return peak
		}
		kibibytes, _ := strconv.ParseFloat(string(match[1]), 64) // all digits
		peak = 1024 * kibibytes
	}
}
