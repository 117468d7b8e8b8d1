// Package testproc lets a test run its package's main as a real process.
package testproc

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const asMain = "PAYONCE_TEST_RUN_MAIN"

// Main is the body of a TestMain. It runs main in a process made by [Start], and
// the tests otherwise.
func Main(m *testing.M, main func()) {
	if os.Getenv(asMain) != "" {
		main()
		return
	}
	m.Run()
}

// Process is a running main. It is killed when its test ends.
type Process struct {
	*os.Process
	output string
	done   chan struct{}
	err    error
}

// Start runs main with args and without the providers' API keys.
func Start(t *testing.T, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), asMain+"=1", "AESES_API_KEY=", "LEERI_API_KEY=")
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(t, cmd.Start())
	require.NoError(t, output.Close())

	p := &Process{Process: cmd.Process, output: output.Name(), done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() {
		_ = p.Kill()
		<-p.done
		if t.Failed() {
			t.Logf("output of %q:\n%.8000s", args, p.Output())
		}
	})
	return p
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.output)
	return string(text)
}

// Exit waits for the process to end, and returns nil if it succeeded.
func (p *Process) Exit(t *testing.T) error {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(3 * time.Minute):
		require.FailNow(t, "the process did not end")
	}
	return p.err
}
