package sqlstore

import "time"

// SQLite keeps no queue for its write lock: a connection with a busy_timeout
// polls, as seldom as every 100 ms, and can miss every gap between back-to-back
// commits. So a writer that leaves hardly any gaps now and then stands aside
// for longer than one poll, well within the usual timeout of five seconds.
const (
	courtesyAfter = 3 * time.Second
	courtesyPause = 110 * time.Millisecond
	// With idle time weighted so, a writer that is idle a fifth of the time never pauses.
	idleWeight = 4
)

// courtesy tracks how hard the store has been holding the write lock.
type courtesy struct {
	pressure time.Duration
	released time.Time
}

// held notes that the lock was held from start to end.
func (c *courtesy) held(start, end time.Time) {
	idle := min(start.Sub(c.released), courtesyAfter)
	c.pressure = max(c.pressure-idleWeight*idle, 0) + end.Sub(start)
	c.released = end
}

// due returns how long to stand aside before taking the lock again.
func (c *courtesy) due(now time.Time) time.Duration {
	if c.pressure < courtesyAfter {
		return 0
	}
	c.pressure = 0
	return courtesyPause - now.Sub(c.released)
}
