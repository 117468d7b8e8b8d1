package integration

import (
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
)

func TestStoreConformance(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		require.NoError(t, payoncetest.TestKeyStore(t.Context(), d.Store(t)))
	})
}
