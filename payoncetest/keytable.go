package payoncetest

import (
	"bytes"
	"container/list"
	"time"
)

// keyLifetime is how long both providers remember an idempotency key.
const keyLifetime = 24 * time.Hour

// keyScope is an idempotency key with all that its provider scopes it by.
type keyScope struct {
	key string

	apiKey string // Aeses

	live         bool // Leeri
	method, path string
	item         int // 1 and up for the keys derived from a batch's
}

// keyEntry is the request that holds a key.
type keyEntry struct {
	scope   keyScope
	path    string
	body    []byte
	started time.Time
	answer  *answer // nil while the request is running
	age     *list.Element
}

// matches reports whether r repeats the request. A scope that names a path or a
// route has settled that part already.
func (e *keyEntry) matches(r *request) bool {
	return (e.scope.path != "" || e.path == r.path) && bytes.Equal(e.body, r.body)
}

// keyTable holds the idempotency keys that the providers remember.
type keyTable struct {
	byScope map[keyScope]*keyEntry
	byAge   list.List // of *keyEntry, oldest first
}

// get returns the entry that holds a key, or nil. It first frees expired keys.
func (t *keyTable) get(scope keyScope) *keyEntry {
	for t.byAge.Len() > 0 {
		oldest := t.byAge.Front().Value.(*keyEntry)
		if time.Since(oldest.started) < keyLifetime {
			break
		}
		t.release(oldest.scope)
	}
	return t.byScope[scope]
}

// claim gives a key to r, taking it from any earlier holder.
func (t *keyTable) claim(scope keyScope, r *request) *keyEntry {
	t.release(scope)
	e := &keyEntry{scope: scope, path: r.path, body: r.body, started: time.Now()}
	e.age = t.byAge.PushBack(e)
	t.byScope[scope] = e
	return e
}

func (t *keyTable) release(scope keyScope) {
	if e := t.byScope[scope]; e != nil {
		t.byAge.Remove(e.age)
		delete(t.byScope, scope)
	}
}
