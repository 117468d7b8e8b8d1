// Package faults_test runs the whole client on real databases that are down,
// locked, full or damaged, and at the limits of keys and bodies.
package faults_test

import (
	"context"
	"database/sql"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

var payout = payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}

// shop is a merchant with a database, and a simulator on a socket.
type shop struct {
	t      *testing.T
	sim    *payoncetest.Simulator
	config payonce.Config
	client *payonce.Client

	// afterAttempt, if set, runs between an answer and its recording.
	afterAttempt func()
	// storeErr is what the last call's outcome said of the store.
	storeErr error
}

// newShop migrates d, and then reaches it through db.
func newShop(t *testing.T, d *testdb.Database, db *sql.DB) *shop {
	d.Store(t)
	s := &shop{t: t, sim: payoncetest.NewSimulator()}
	server := s.sim.Listen()
	t.Cleanup(server.Close)
	s.config = server.Config()
	s.use(sqlstore.New(db, d.Dialect))
	return s
}

// use replaces the client with one on store, as after a restart.
func (s *shop) use(store payonce.KeyStore) {
	s.config.KeyStore = store
	s.config.Hook = func(ctx context.Context, e payonce.Event) context.Context {
		switch {
		case ctx.Value(s) == nil: // only pay marks its context; Recover's calls are concurrent
		case e.Kind == payonce.EventAttempt && s.afterAttempt != nil:
			s.afterAttempt()
		case e.Kind == payonce.EventOutcome:
			s.storeErr = e.StoreErr
		}
		return ctx
	}
	var err error
	s.client, err = payonce.New(s.config)
	require.NoError(s.t, err)
}

func (s *shop) pay(key string, opts ...payonce.CallOption) (*payonce.Withdrawal, error) {
	ctx := context.WithValue(s.t.Context(), s, true)
	return s.client.Withdrawals.Create(ctx, payout, append(opts, payonce.WithKey(key))...)
}

// paysOnce makes the call, and checks that the key then has one effect, which
// both the result and the record name.
func (s *shop) paysOnce(key string) *payonce.Withdrawal {
	s.t.Helper()
	w, err := s.pay(key)
	require.NoError(s.t, err)
	s.ranOnce(key, w.ID)
	return w
}

func (s *shop) ranOnce(key, id string) {
	s.t.Helper()
	effects := s.sim.Effects(key)
	require.Len(s.t, effects, 1)
	assert.Equal(s.t, effects[0].ID, id)
	op := s.operation(key)
	assert.Equal(s.t, payonce.StateSucceeded, op.State)
	assert.Equal(s.t, id, op.ResourceID)
	assert.Equal(s.t, key, op.Key)
}

func (s *shop) operation(key string) payonce.Operation {
	s.t.Helper()
	found, err := s.client.Operations.Find(s.t.Context(), key)
	require.NoError(s.t, err)
	require.Len(s.t, found, 1)
	return found[0]
}

// requireStoreError checks that a call under a caller's key blames the store,
// and claims nothing: another process may have sent that key.
func requireStoreError(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
	require.ErrorContains(t, err, "KeyStore")
	require.ErrorContains(t, err, cause)
	t.Log(err)
}

func ignoreRecovered(context.Context, payonce.Recovered) error { return nil }
