package faults_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
)

func TestStoreDownBeforeTheSend(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		db, setDown := openUnreliable(t, d)
		s := newShop(t, d, db)
		s.paysOnce("earlier")
		setDown(true)

		for _, key := range []string{"earlier", "later"} {
			_, err := s.pay(key)
			requireStoreError(t, err, key)
		}
		_, err := s.client.Withdrawals.Create(t.Context(), payout)
		assert.ErrorIs(t, err, payonce.ErrNotExecuted, "nobody else can have sent a generated key")
		_, err = s.client.Operations.Find(t.Context(), "earlier")
		assert.ErrorContains(t, err, "KeyStore")
		_, err = s.client.Operations.List(t.Context(), payonce.ListParams{})
		assert.ErrorContains(t, err, "KeyStore")
		assert.ErrorContains(t, s.client.Operations.Recover(t.Context(), ignoreRecovered), "KeyStore")
		assert.Equal(t, 1, s.sim.Requests())

		setDown(false)
		s.paysOnce("earlier")
		s.paysOnce("later")
		assert.Equal(t, 2, s.sim.Requests())
	})
}

func TestStoreDownAfterASuccess(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		db, setDown := openUnreliable(t, d)
		s := newShop(t, d, db)
		s.afterAttempt = func() { setDown(true) }
		w, err := s.pay("order")
		require.NoError(t, err)
		assert.ErrorContains(t, s.storeErr, "KeyStore")

		s.afterAttempt = nil
		setDown(false)
		assert.Equal(t, payonce.StateOpen, s.operation("order").State)
		assert.Equal(t, w.ID, s.paysOnce("order").ID)
	})
}

func TestStoreDownAfterARefusal(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		db, setDown := openUnreliable(t, d)
		s := newShop(t, d, db)
		s.sim.RevokeKey(s.config.Aeses.APIKey)
		_, err := s.pay("recorded")
		require.ErrorIs(t, err, payonce.ErrNotExecuted)

		// The same refusal proves nothing if its record stays open, for Recover to send.
		s.afterAttempt = func() { setDown(true) }
		_, err = s.pay("unrecorded")
		requireStoreError(t, err, "401")
		setDown(false)
		assert.Equal(t, payonce.StateOpen, s.operation("unrecorded").State)
	})
}

var errCommitUnheard = errors.New("the answer to the commit was lost")

// doubtfulStore commits every write, but reports that one of them failed.
type doubtfulStore struct {
	payonce.KeyStore
	version int64 // of the write to misreport
}

func (s doubtfulStore) Insert(ctx context.Context, r payonce.Record) (bool, error) {
	return s.write(ctx, r, s.KeyStore.Insert)
}

func (s doubtfulStore) Swap(ctx context.Context, r payonce.Record) (bool, error) {
	return s.write(ctx, r, s.KeyStore.Swap)
}

func (s doubtfulStore) write(ctx context.Context, r payonce.Record, commit func(context.Context, payonce.Record) (bool, error)) (bool, error) {
	won, err := commit(ctx, r)
	if won && r.Version == s.version {
		return false, errCommitUnheard
	}
	return won, err
}

func TestWriteThatFailsButCommits(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		store := s.config.KeyStore

		s.use(doubtfulStore{store, 1})
		_, err := s.pay("registering")
		requireStoreError(t, err, errCommitUnheard.Error())
		assert.Zero(t, s.sim.Requests())
		assert.Equal(t, payonce.StateOpen, s.operation("registering").State)
		s.paysOnce("registering")

		s.use(doubtfulStore{store, 2})
		s.paysOnce("recording")
		assert.ErrorIs(t, s.storeErr, errCommitUnheard)
		assert.Zero(t, s.paysOnce("recording").Attempts)
	})
}
