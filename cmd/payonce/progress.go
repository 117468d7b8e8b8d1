package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/mattn/go-isatty"
)

// progress tells how far long work has come, on standard error. A terminal gets
// one line that is rewritten, and a log a new line now and then. Quick work
// prints nothing. It is safe for concurrent use.
type progress struct {
	app      *app
	terminal bool

	mu    sync.Mutex
	due   time.Time
	width int // of the line on the terminal
}

func (a *app) newProgress() *progress {
	file, ok := a.errOut.(*os.File)
	return &progress{app: a, terminal: ok && isatty.IsTerminal(file.Fd()), due: time.Now().Add(time.Second)}
}

// update may be called for every step; it drops what comes too soon.
func (p *progress) update(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.due) {
		return
	}
	line := fmt.Sprintf(format, args...)
	if !p.terminal {
		p.app.notef("%s\n", line)
		p.due = time.Now().Add(5 * time.Second)
		return
	}
	p.width = max(p.width, len(line))
	p.app.notef("\r%s", fmt.Sprintf("%-*s", p.width, line))
	p.due = time.Now().Add(200 * time.Millisecond)
}

// clear wipes the line from a terminal. Call it before printing anything else.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.width > 0 {
		p.app.notef("\r%s\r", fmt.Sprintf("%*s", p.width, ""))
		p.width = 0
	}
}

func (p *progress) scanned(records int) { p.update("read %d records", records) }

// whileWaiting shows a status and the time spent, for work that does not count its
// own steps, until stop is called.
func (p *progress) whileWaiting(status func() string) (stop func()) {
	start, done := time.Now(), make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ticks:
				p.update("%s (%s)", status(), time.Since(start).Round(time.Second))
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
		p.clear()
	}
}
