package payoncetest_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

type writeFunc = func(context.Context, payonce.Record) (bool, error)

// patchedStore is a KeyStore whose methods can be replaced one by one.
type patchedStore struct {
	insert, swap writeFunc
	get          func(context.Context, string) (payonce.Record, bool, error)
	list         func(context.Context, payonce.Query) ([]payonce.Record, error)
}

func newPatchedStore() *patchedStore {
	m := payoncetest.NewMemoryStore()
	return &patchedStore{m.Insert, m.Swap, m.Get, m.List}
}

func (s *patchedStore) Insert(ctx context.Context, r payonce.Record) (bool, error) {
	return s.insert(ctx, r)
}

func (s *patchedStore) Swap(ctx context.Context, r payonce.Record) (bool, error) {
	return s.swap(ctx, r)
}

func (s *patchedStore) Get(ctx context.Context, id string) (payonce.Record, bool, error) {
	return s.get(ctx, id)
}

func (s *patchedStore) List(ctx context.Context, q payonce.Query) ([]payonce.Record, error) {
	return s.list(ctx, q)
}

// aroundWrites wraps both Insert and Swap.
func aroundWrites(wrap func(context.Context, payonce.Record, writeFunc) (bool, error)) func(*patchedStore) {
	return func(s *patchedStore) {
		insert, swap := s.insert, s.swap
		s.insert = func(ctx context.Context, r payonce.Record) (bool, error) { return wrap(ctx, r, insert) }
		s.swap = func(ctx context.Context, r payonce.Record) (bool, error) { return wrap(ctx, r, swap) }
	}
}

func alterData(alter func([]byte) []byte) func(*patchedStore) {
	return aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
		r.Data = alter(r.Data)
		return write(ctx, r)
	})
}

// conflateIDs treats IDs with one canonical form as the same, as a collation does.
func conflateIDs(canonical func(string) string) func(*patchedStore) {
	return func(s *patchedStore) {
		var spellings sync.Map
		first := func(id string) string {
			stored, _ := spellings.LoadOrStore(canonical(id), id)
			return stored.(string)
		}
		get := s.get
		s.get = func(ctx context.Context, id string) (payonce.Record, bool, error) { return get(ctx, first(id)) }
		aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
			r.ID = first(r.ID)
			return write(ctx, r)
		})(s)
	}
}

func alterList(before func(*payonce.Query), after func([]payonce.Record)) func(*patchedStore) {
	return func(s *patchedStore) {
		list := s.list
		s.list = func(ctx context.Context, q payonce.Query) ([]payonce.Record, error) {
			before(&q)
			page, err := list(ctx, q)
			after(page)
			return page, err
		}
	}
}

func alterQuery(alter func(*payonce.Query)) func(*patchedStore) {
	return alterList(alter, func([]payonce.Record) {})
}

func alterPage(alter func([]payonce.Record)) func(*patchedStore) {
	return alterList(func(*payonce.Query) {}, alter)
}

// checkThenWrite decides from a read, and writes one round trip later.
func checkThenWrite(s *patchedStore, write writeFunc) writeFunc {
	return func(ctx context.Context, r payonce.Record) (bool, error) {
		old, found, err := s.get(ctx, r.ID)
		if err != nil || old.Version != r.Version-1 {
			return false, err
		}
		time.Sleep(time.Millisecond)
		if wrote, err := write(ctx, r); err != nil || wrote {
			return wrote, err
		}
		now, _, err := s.get(ctx, r.ID)
		return now.Version == r.Version && (found || r.Version == 1), err
	}
}

func TestKeyStoreCheckRejectsBrokenStores(t *testing.T) {
	for _, tc := range []struct {
		name, want string
		damage     func(*patchedStore)
	}{
		{"non-atomic insert", "Insert is not atomic", func(s *patchedStore) { s.insert = checkThenWrite(s, s.insert) }},
		{"non-atomic swap", "Swap is not atomic", func(s *patchedStore) { s.swap = checkThenWrite(s, s.swap) }},
		{"always true", "reported true, want false", aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
			_, err := write(ctx, r)
			return true, err
		})},
		{"an error for a lost write", "duplicate", aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
			if wrote, err := write(ctx, r); wrote || err != nil {
				return wrote, err
			}
			return false, errors.New("duplicate")
		})},
		{"swap ignores the version", `"swap"`, func(s *patchedStore) {
			swap := s.swap
			s.swap = func(ctx context.Context, r payonce.Record) (bool, error) {
				old, _, _ := s.get(ctx, r.ID)
				r.Version = old.Version + 1
				return swap(ctx, r)
			}
		}},
		{"stale reads", "got version 1, want 2", func(s *patchedStore) {
			var cache sync.Map
			get := s.get
			s.get = func(ctx context.Context, id string) (payonce.Record, bool, error) {
				r, found, err := get(ctx, id)
				if found {
					cached, _ := cache.LoadOrStore(id, r)
					r = cached.(payonce.Record)
				}
				return r, found, err
			}
		}},
		{"case-folded IDs", `"distinct IDs"`, conflateIDs(strings.ToLower)},
		{"IDs cut short", `"distinct IDs"`, conflateIDs(func(id string) string { return id[:min(len(id), 254)] })},
		{"IDs as paths", `"distinct IDs"`, conflateIDs(strings.NewReplacer("//", "/").Replace)},
		{"IDs unescaped", `"distinct IDs"`, conflateIDs(strings.NewReplacer(`\\`, `\`).Replace)},
		{"label cut short", "got label", aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
			r.Label = r.Label[:min(len(r.Label), 31)]
			return write(ctx, r)
		})},
		{"data as text", `"exact data"`, alterData(func(b []byte) []byte { return bytes.ToValidUTF8(b, []byte("?")) })},
		{"data trimmed", `"exact data"`, alterData(bytes.TrimSpace)},
		{"data cut short", `"exact data"`, alterData(func(b []byte) []byte { return b[:min(len(b), 1<<20)] })},
		{"data scrubbed", "changed the Data", aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
			defer clear(r.Data)
			return write(ctx, r)
		})},
		{"data kept", `"aliasing"`, func(s *patchedStore) {
			var kept sync.Map
			aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
				wrote, err := write(ctx, r)
				if wrote {
					kept.Store(r.ID, r.Data)
				}
				return wrote, err
			})(s)
			get := s.get
			s.get = func(ctx context.Context, id string) (payonce.Record, bool, error) {
				r, found, err := get(ctx, id)
				if data, ok := kept.Load(id); ok {
					r.Data = data.([]byte)
				}
				return r, found, err
			}
		}},
		{"order of a collation", `"list order"`, alterPage(func(page []payonce.Record) {
			slices.SortFunc(page, func(a, b payonce.Record) int {
				return strings.Compare(strings.ToLower(a.ID), strings.ToLower(b.ID))
			})
		})},
		{"reverse order", `"list order"`, alterPage(slices.Reverse)},
		{"listed data cut short", `"exact data"`, alterPage(func(page []payonce.Record) {
			for i, r := range page {
				page[i].Data = r.Data[:min(len(r.Data), 1<<16)]
			}
		})},
		{"label ignored", `"list filters"`, alterQuery(func(q *payonce.Query) { q.Label = "" })},
		{"limit ignored", `"list filters"`, alterQuery(func(q *payonce.Query) { q.Limit = 1000 })},
		{"inclusive Before", `"list filters"`, alterQuery(func(q *payonce.Query) { q.Before += " " })},
		{"inclusive After", `"list filters"`, alterQuery(func(q *payonce.Query) {
			if n := len(q.After) - 1; n >= 0 {
				q.After = q.After[:n] + string(rune(q.After[n]-1)) + "\x7f"
			}
		})},
		{"context ignored", `"ended context"`, aroundWrites(func(ctx context.Context, r payonce.Record, write writeFunc) (bool, error) {
			return write(context.WithoutCancel(ctx), r)
		})},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := newPatchedStore()
				tc.damage(store)
				require.ErrorContains(t, payoncetest.TestKeyStore(t.Context(), store), tc.want)
			})
		})
	}
}

func TestKeyStoreCheckAcceptsPagesWithoutLargeData(t *testing.T) {
	store := newPatchedStore()
	alterPage(func(page []payonce.Record) {
		for i, r := range page {
			if len(r.Data) > 100 {
				page[i].Data = nil
			}
		}
	})(store)
	require.NoError(t, payoncetest.TestKeyStore(t.Context(), store))
}

func TestKeyStoreCheckRefusesBadArguments(t *testing.T) {
	require.ErrorContains(t, payoncetest.TestKeyStore(t.Context(), nil), "needs a store")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, payoncetest.TestKeyStore(ended, payoncetest.NewMemoryStore()), context.Canceled)
}
