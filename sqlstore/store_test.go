package sqlstore

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
)

// The tests on real databases are in the integration module, which has the drivers.

func TestBadArgumentsGiveErrors(t *testing.T) {
	r := payonce.Record{ID: "a", Version: 1, Label: "open", Data: []byte("x")}
	for store, want := range map[*Store]string{
		nil:                  "no database",
		new(Store):           "no database",
		New(nil, SQLite):     "no database",
		New(new(sql.DB), 0):  "unknown dialect",
		New(new(sql.DB), 99): "unknown dialect",
	} {
		_, insertErr := store.Insert(t.Context(), r)
		_, swapErr := store.Swap(t.Context(), r)
		_, _, getErr := store.Get(t.Context(), r.ID)
		_, listErr := store.List(t.Context(), payonce.Query{Before: "z", Limit: 1})
		for _, err := range []error{store.Migrate(t.Context()), insertErr, swapErr, getErr, listErr} {
			assert.ErrorContains(t, err, want)
			assert.ErrorAs(t, err, new(permanentError))
		}
	}
	assert.Nil(t, Dialect(0).Migrations())
}

func TestDialectsHaveTheSameSchemaVersions(t *testing.T) {
	require.NotEmpty(t, SQLite.Migrations())
	for _, d := range []Dialect{Postgres, MySQL} {
		assert.Len(t, d.Migrations(), len(SQLite.Migrations()), d)
	}
}

func TestASCIIBoundDividesIDsAlike(t *testing.T) {
	for _, bound := range []string{"", "a", "a\x00", "a\x00z", "a b", "a\x7f", "a\x7fz", "a\xff", "aé", "\xff"} {
		for _, id := range []string{"!", "a", "a!", "ab", "a~", "a~~", "b", "~"} {
			assert.Equal(t, id < bound, id < asciiBound(bound), "%q < %q", id, bound)
			assert.Equal(t, id > bound, id > asciiBound(bound), "%q > %q", id, bound)
		}
	}
}

func TestOnlyARelentlessWriterYields(t *testing.T) {
	pausesInTenSeconds := func(held, idle time.Duration) (pauses int) {
		var y yielding
		start := time.Now()
		for now := start; now.Sub(start) < 10*time.Second; now = now.Add(held + idle) {
			if pause := y.due(now); pause > 0 {
				assert.Greater(t, pause, 100*time.Millisecond)
				pauses++
				now = now.Add(pause)
			}
			y.held(now, now.Add(held))
		}
		return pauses
	}
	assert.Equal(t, 3, pausesInTenSeconds(5*time.Millisecond, 0))
	assert.Zero(t, pausesInTenSeconds(4*time.Millisecond, time.Millisecond))
}
