package payoncetest_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestMemoryStoreConformsRepeatedlyInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := payoncetest.NewMemoryStore()
		for range 2 {
			require.NoError(t, payoncetest.TestKeyStore(t.Context(), store))
		}
	})
}

// The store is large enough for its index to split and then empty its chunks.
func TestMemoryStoreListsLikeASortedMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomID := func() string { return fmt.Sprint(random.IntN(1_000_000)) }
	store, model := payoncetest.NewMemoryStore(), map[string]payonce.Record{}
	compare := func() {
		ids := slices.Sorted(maps.Keys(model))
		for i := range 60 {
			q := payonce.Query{Label: []string{"", "open", "done"}[i%3], After: randomID(), Before: randomID(), Limit: 1 + random.IntN(2000)}
			var want []payonce.Record
			for _, id := range ids {
				if id > q.After && id < q.Before && (q.Label == "" || q.Label == model[id].Label) && len(want) < q.Limit {
					want = append(want, model[id])
				}
			}
			got, err := store.List(t.Context(), q)
			require.NoError(t, err)
			require.Equal(t, want, got, "%+v", q)
		}
	}

	for range 4000 {
		r := payonce.Record{ID: randomID(), Version: 1, Label: "open", Data: []byte("a")}
		_, err := store.Insert(t.Context(), r)
		require.NoError(t, err)
		model[r.ID] = r
	}
	for i, id := range slices.Sorted(maps.Keys(model)) {
		if i%1500 == 0 {
			compare()
		}
		model[id] = payonce.Record{ID: id, Version: 2, Label: "done", Data: []byte("b")}
		swapped, err := store.Swap(t.Context(), model[id])
		require.NoError(t, err)
		require.True(t, swapped)
	}
	compare()
}
