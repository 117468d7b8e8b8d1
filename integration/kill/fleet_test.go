//go:build unix

package kill_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fleet starts and kills worker processes.
type fleet struct {
	t         *testing.T
	job       job
	note      func(report)
	random    *rand.Rand
	afterKill func()

	kills       int
	interrupted map[role]int // kills of a worker that had an order in hand
}

type process struct {
	role   role
	cmd    *exec.Cmd
	stderr bytes.Buffer
	// working is closed at its first report, and silent after its last.
	working, silent chan struct{}
	inHand          int // orders; read it once silent
}

// run starts a worker for each role, kills and replaces one at random that many
// times, and then kills them all at once.
func (f *fleet) run(replacements int, roles ...role) {
	workers := make([]*process, len(roles))
	for i, r := range roles {
		workers[i] = f.start(r)
	}
	for range replacements {
		i := f.random.IntN(len(workers))
		f.killSoon(workers[i])
		workers[i] = f.start(roles[i])
	}
	f.killSoon(workers...)
}

func (f *fleet) start(r role) *process {
	f.job.Role = r
	encoded, err := json.Marshal(f.job)
	require.NoError(f.t, err)
	self, err := os.Executable()
	require.NoError(f.t, err)

	p := &process{role: r, cmd: exec.CommandContext(f.t.Context(), self), working: make(chan struct{}), silent: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded), "GORACE=halt_on_error=1")
	p.cmd.Stderr = &p.stderr
	_, err = p.cmd.StdinPipe() // the worker exits when this closes, so none outlives the test
	require.NoError(f.t, err)
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(f.t, err)
	require.NoError(f.t, p.cmd.Start())

	go func() {
		defer close(p.silent)
		markWorking := sync.OnceFunc(func() { close(p.working) })
		for reports := json.NewDecoder(stdout); ; {
			news := report{role: r, pid: p.cmd.Process.Pid}
			if reports.Decode(&news) != nil {
				return
			}
			markWorking()
			switch news.Step {
			case began:
				p.inHand++
			case ended:
				p.inHand--
			}
			f.note(news)
		}
	}()
	return p
}

// killSoon sends SIGKILL at a random moment after the victims have begun to work.
func (f *fleet) killSoon(victims ...*process) {
	for _, p := range victims {
		select {
		case <-p.working:
		case <-p.silent:
		}
	}
	time.Sleep(time.Duration(f.random.Int64N(int64(150 * time.Millisecond))))
	for _, p := range victims {
		require.NoError(f.t, p.cmd.Process.Signal(syscall.SIGKILL))
	}
	for _, p := range victims {
		<-p.silent
		require.EqualError(f.t, p.cmd.Wait(), "signal: killed", "a %s ended by itself: %s", p.role, &p.stderr)
		f.kills++
		if p.inHand > 0 {
			f.interrupted[p.role]++
		}
	}
	f.afterKill()
}
