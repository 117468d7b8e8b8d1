package sqlstore

import "time"

// SQLite keeps no queue for its write lock: a connection with a busy_timeout
// polls, as seldom as every 100 ms, and can miss every gap between back-to-back
// commits. So a writer that leaves hardly any gaps now and then stands aside
// for longer than one poll, well within the usual timeout of five seconds.
const (
	yieldAfter = 3 * time.Second
	yieldPause = 110 * time.Millisecond
	// With idle time weighted so, a writer that is idle a fifth of the time never pauses.
	idleWeight = 4
)

// yielding decides when the store leaves the write lock to others.
type yielding struct {
	pressure time.Duration
	released time.Time
}

// held notes that the lock was held from start to end.
func (y *yielding) held(start, end time.Time) {
	idle := min(start.Sub(y.released), yieldAfter)
	y.pressure = max(y.pressure-idleWeight*idle, 0) + end.Sub(start)
	y.released = end
}

// due returns how long to stand aside before taking the lock again.
func (y *yielding) due(now time.Time) time.Duration {
	if y.pressure < yieldAfter {
		return 0
	}
	y.pressure = 0
	return yieldPause - now.Sub(y.released)
}
