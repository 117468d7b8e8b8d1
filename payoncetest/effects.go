package payoncetest

import (
	"bytes"
	"time"
)

// Effect is something that really happened at a provider: a withdrawal made, an
// address checked, a webhook deleted. A replay or a refusal is not an effect.
type Effect struct {
	// Method and Path are the request's. Path is escaped, as it was sent.
	Method, Path string
	// Key is the request's Idempotency-Key, or empty if it had none.
	Key string
	// ID names the resource that was made or changed.
	ID string
	// Body is the request's body or, in a batch, the item's part of it.
	Body []byte
	// Position is an item's index in its batch, and 0 outside one. Each item is
	// an effect of its own under the batch's key.
	Position int
	// Time is when it happened.
	Time time.Time
}

type effectLog struct {
	all         []*Effect
	byKey       map[string][]*Effect
	withdrawals int
}

func (l *effectLog) add(r *request, id string) {
	e := &Effect{Method: r.method, Path: r.path, Key: r.key, ID: id, Body: r.body, Position: r.position, Time: time.Now()}
	l.all = append(l.all, e)
	l.byKey[r.key] = append(l.byKey[r.key], e)
}

// Effects returns what has happened under an idempotency key, at either
// provider, oldest first. Effects stay listed after their key expires.
func (s *Simulator) Effects(key string) []Effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	return copyEffects(s.effects.byKey[key])
}

// AllEffects returns everything that has happened, oldest first.
func (s *Simulator) AllEffects() []Effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	return copyEffects(s.effects.all)
}

// Withdrawals returns how many withdrawals have been made.
func (s *Simulator) Withdrawals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.effects.withdrawals
}

func copyEffects(effects []*Effect) []Effect {
	copies := make([]Effect, len(effects))
	for i, e := range effects {
		copies[i] = *e
		copies[i].Body = bytes.Clone(e.Body)
	}
	return copies
}
