package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

func TestStoreBeforeMigrate(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		store := sqlstore.New(d.DB, d.Dialect)
		for _, err := range storeErrors(t.Context(), store) {
			assert.ErrorContains(t, err, "call Store.Migrate")
			assert.True(t, isPermanent(err))
		}
		d.Store(t) // as another process would
		storePut(t, store, storeRecord("a", 1, 1))

		storeExec(t, d.DB, `DROP TABLE payonce_operations`)
		for _, err := range storeErrors(t.Context(), store) {
			assert.True(t, isPermanent(err), "%v", err)
		}
	})
}

func TestStoreMigrateRepeatsOnOneConnection(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		d.DB.SetMaxOpenConns(1)
		store := d.Store(t)
		storePut(t, store, storeRecord("a", 1, 1))
		require.NoError(t, store.Migrate(t.Context()))
		storePut(t, d.Store(t), storeRecord("a", 2, 1))
	})
}

func TestStoreRefusesANewerSchema(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		running := d.Store(t)
		storeExec(t, d.DB, `INSERT INTO payonce_schema (version) VALUES (99)`)
		store := sqlstore.New(d.DB, d.Dialect)
		for _, err := range append(storeErrors(t.Context(), store), store.Migrate(t.Context()), running.Migrate(t.Context())) {
			assert.ErrorContains(t, err, "schema version 99, newer")
		}
		assert.Zero(t, storeRows(t, d.DB))
	})
}

func TestStoreAcceptsHandAppliedSQL(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		tool := d.DB
		if d.Dialect == sqlstore.MySQL {
			tool = d.Open(t, "multiStatements=true")
		}
		for _, script := range d.Dialect.Migrations() {
			storeExec(t, tool, script)
		}
		storePut(t, sqlstore.New(d.DB, d.Dialect), storeRecord("a", 1, 1))
		storePut(t, d.Store(t), storeRecord("a", 2, 1))
	})
}

func TestStoreMigrateFinishesWhatACrashLeft(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		statements := strings.Split(strings.TrimSuffix(strings.TrimSpace(d.Dialect.Migrations()[0]), ";"), ";")
		for done := 1; done < len(statements); done++ {
			for _, statement := range statements[:done] {
				storeExec(t, d.DB, statement)
			}
			assert.ErrorContains(t, storeErrors(t.Context(), sqlstore.New(d.DB, d.Dialect))[0], "call Store.Migrate")
			storePut(t, d.Store(t), storeRecord("a", 1, 1))
			storeExec(t, d.DB, `DROP TABLE payonce_operations`)
			storeExec(t, d.DB, `DROP TABLE payonce_schema`)
		}
	})
}
