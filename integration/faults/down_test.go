package faults_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
)

// outageTest is a test whose database can be taken away.
type outageTest func(t *testing.T, s *shop, setDown func(bool))

// The SDK tries a failing store for ten seconds, so these all wait side by side.
func TestStoreDown(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	defer running.Wait()
	for name, test := range map[string]outageTest{
		"before the send": downBeforeTheSend,
		"after a success": downAfterASuccess,
		"after a refusal": downAfterARefusal,
		"briefly":         downBriefly,
	} {
		for _, dialect := range testdb.Dialects {
			running.Go(func() {
				t.Run(name+"/"+dialect.String(), func(t *testing.T) {
					d := testdb.New(t, dialect)
					db, setDown := openUnreliable(t, d)
					test(t, newShop(t, d, db), setDown)
				})
			})
		}
	}
}

func downBeforeTheSend(t *testing.T, s *shop, setDown func(bool)) {
	s.paysOnce("earlier")
	setDown(true)

	brief := payonce.WithRetry(payonce.RetryPolicy{MaxElapsed: 500 * time.Millisecond})
	for _, key := range []string{"earlier", "later"} {
		_, err := s.pay(key, brief)
		requireStoreError(t, err, key)
	}
	_, err := s.client.Withdrawals.Create(t.Context(), payout, brief)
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
}

func downAfterASuccess(t *testing.T, s *shop, setDown func(bool)) {
	s.afterAttempt = func() { setDown(true) }
	w, err := s.pay("order")
	require.NoError(t, err)
	assert.ErrorContains(t, s.storeErr, "KeyStore")

	s.afterAttempt = nil
	setDown(false)
	assert.Equal(t, payonce.StateOpen, s.operation("order").State)
	assert.Equal(t, w.ID, s.paysOnce("order").ID)
}

func downAfterARefusal(t *testing.T, s *shop, setDown func(bool)) {
	s.sim.RevokeKey(s.config.Aeses.APIKey)
	_, err := s.pay("recorded")
	require.ErrorIs(t, err, payonce.ErrNotExecuted)

	// The same refusal proves nothing if its record stays open, for Recover to send.
	s.afterAttempt = func() { setDown(true) }
	_, err = s.pay("unrecorded")
	requireStoreError(t, err, "401")
	setDown(false)
	assert.Equal(t, payonce.StateOpen, s.operation("unrecorded").State)
}

func downBriefly(t *testing.T, s *shop, setDown func(bool)) {
	var outages sync.WaitGroup
	defer outages.Wait()
	s.afterAttempt = func() {
		setDown(true)
		outages.Go(func() {
			time.Sleep(500 * time.Millisecond)
			setDown(false)
		})
	}
	s.afterAttempt() // before the send as well
	s.paysOnce("order")
	assert.NoError(t, s.storeErr)
	assert.Equal(t, 1, s.sim.Requests())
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

		for version, key := range map[int64]string{1: "registering", 2: "recording"} {
			s.use(doubtfulStore{store, version})
			assert.Equal(t, 1, s.paysOnce(key).Attempts)
			assert.NoError(t, s.storeErr)
			assert.Zero(t, s.paysOnce(key).Attempts)
		}
	})
}
