package payoncetest

import (
	"bytes"
	"context"
	"sync"

	"github.com/payonce/payonce"
)

// MemoryStore is a [payonce.KeyStore] for tests. It is safe for concurrent use
// and works under testing/synctest. Nothing survives the process, so it is no
// protection in production.
type MemoryStore struct {
	mu      sync.RWMutex
	records map[string]payonce.Record
	all     idSet
	byLabel map[string]*idSet
}

var _ payonce.KeyStore = (*MemoryStore)(nil)

// NewMemoryStore returns an empty store.
func NewMemoryStore() *MemoryStore {
	return &MemoryStore{records: map[string]payonce.Record{}, byLabel: map[string]*idSet{}}
}

// Insert implements [payonce.KeyStore].
func (s *MemoryStore) Insert(ctx context.Context, r payonce.Record) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, exists := s.records[r.ID]; exists {
		return false, nil
	}
	s.records[r.ID] = cloneRecord(r)
	s.all.add(r.ID)
	s.addToLabel(r)
	return true, nil
}

// Get implements [payonce.KeyStore].
func (s *MemoryStore) Get(ctx context.Context, id string) (payonce.Record, bool, error) {
	if err := ctx.Err(); err != nil {
		return payonce.Record{}, false, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	r, exists := s.records[id]
	return cloneRecord(r), exists, nil
}

// Swap implements [payonce.KeyStore].
func (s *MemoryStore) Swap(ctx context.Context, r payonce.Record) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old, exists := s.records[r.ID]
	if !exists || old.Version != r.Version-1 {
		return false, nil
	}
	s.records[r.ID] = cloneRecord(r)
	if old.Label != r.Label {
		s.byLabel[old.Label].remove(r.ID)
		s.addToLabel(r)
	}
	return true, nil
}

// List implements [payonce.KeyStore]. It always includes Data.
func (s *MemoryStore) List(ctx context.Context, q payonce.Query) ([]payonce.Record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	ids := &s.all
	if q.Label != "" {
		if ids = s.byLabel[q.Label]; ids == nil {
			return nil, nil
		}
	}
	var page []payonce.Record
	for id := range ids.after(q.After) {
		if id >= q.Before || len(page) >= q.Limit {
			break
		}
		page = append(page, cloneRecord(s.records[id]))
	}
	return page, nil
}

func (s *MemoryStore) addToLabel(r payonce.Record) {
	if s.byLabel[r.Label] == nil {
		s.byLabel[r.Label] = new(idSet)
	}
	s.byLabel[r.Label].add(r.ID)
}

func cloneRecord(r payonce.Record) payonce.Record {
	r.Data = bytes.Clone(r.Data)
	return r
}
