package payout_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

const (
	checks      = "/v1/checks"
	withdrawals = "/v1/withdrawals"
)

var (
	policy = payout.Policy{Cleared: []string{"clear", "low_risk"}}
	order  = payout.Order{ID: "order-1", Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
	note   = payonce.Note{By: "on-call", Reason: "ticket 4471"}

	errStoreDown = errors.New("the store is down")
)

// shop is a payer on a simulator and a store in memory.
type shop struct {
	*testing.T
	sim    *payoncetest.Simulator
	store  *hookedStore
	client *payonce.Client
	payer  *payout.Payer
}

// withShop runs test in virtual time.
func withShop(t *testing.T, test func(*shop)) {
	synctest.Test(t, func(t *testing.T) {
		s := &shop{T: t, sim: payoncetest.NewSimulator(), store: &hookedStore{KeyStore: payoncetest.NewMemoryStore()}}
		s.use(policy)
		test(s)
		time.Sleep(time.Hour) // until the simulator's slow faults are over
	})
}

// use replaces the client and the payer, as a deploy does.
func (s *shop) use(policy payout.Policy) {
	cfg := s.sim.Config()
	cfg.KeyStore = s.store
	s.client, s.payer = newPayer(s.T, cfg, policy)
}

func newPayer(t *testing.T, cfg payonce.Config, policy payout.Policy) (*payonce.Client, *payout.Payer) {
	client, err := payonce.New(cfg)
	require.NoError(t, err)
	payer, err := payout.New(client, policy)
	require.NoError(t, err)
	return client, payer
}

// expect checks a result of Pay or Retry, and the effects so far.
func (s *shop) expect(res payout.Result, err error, want payout.State, checked, paid int) payout.Result {
	s.Helper()
	require.Equal(s, want, res.State, "%v", err)
	assert.Equal(s, res.Err, err)
	assert.Equal(s, want == payout.Paid, err == nil, "%v", err)
	assert.Equal(s, want == payout.Paid, res.Withdrawal != nil)
	assert.Equal(s, want == payout.Pending, res.RetryAfter > 0)
	assert.Equal(s, paid, s.sim.Withdrawals(), "withdrawals")
	assert.Equal(s, checked, len(s.sim.AllEffects())-s.sim.Withdrawals(), "checks")
	return res
}

func (s *shop) pay(want payout.State, checked, paid int) payout.Result {
	s.Helper()
	res, err := s.payer.Pay(s.Context(), order)
	return s.expect(res, err, want, checked, paid)
}

func (s *shop) retry(want payout.State, checked, paid int) payout.Result {
	s.Helper()
	res, err := s.payer.Retry(s.Context(), order)
	return s.expect(res, err, want, checked, paid)
}

func (s *shop) rescreen(want payout.State) payout.Result {
	s.Helper()
	res, err := s.payer.Rescreen(s.Context(), order, note)
	require.NoError(s, err)
	require.Equal(s, want, res.State, "%v", res.Err)
	return res
}

// payThrough makes a Pay that is left Pending by a fault on every request to path.
func (s *shop) payThrough(path string, fault payoncetest.Fault, checked, paid int) {
	s.Helper()
	s.sim.Break(path, fault)
	s.pay(payout.Pending, checked, paid)
	s.sim.Break(path, payoncetest.None)
}

func (s *shop) status(status string) { s.sim.SetCheckStatus(order.Address, status) }

func (s *shop) record() *payout.Record {
	s.Helper()
	r, err := s.payer.Lookup(s.Context(), order.ID)
	require.NoError(s, err)
	return r
}

func (s *shop) recover() {
	s.Helper()
	require.NoError(s, s.client.Operations.Recover(s.Context(), func(context.Context, payonce.Recovered) error { return nil }))
}

// endRestore waits for as long as it must.
func endRestore(t *testing.T, client *payonce.Client) {
	t.Helper()
	time.Sleep(20 * time.Minute) // with room for a clock that was ahead
	require.NoError(t, client.Operations.EndRestored(t.Context(), time.Now(), note))
}

func (s *shop) endRestore() {
	s.Helper()
	endRestore(s.T, s.client)
}

// patient gives calls time to outlast a restore.
func (s *shop) patient() {
	cfg := s.sim.Config()
	cfg.KeyStore, cfg.Retry.MaxElapsed = s.store, time.Hour
	s.client, s.payer = newPayer(s.T, cfg, policy)
}

func (s *shop) prune() {
	s.Helper()
	_, err := s.client.Operations.Prune(s.Context(), 0)
	require.NoError(s, err)
}

// hookedStore runs each read and write through around, if it is set.
type hookedStore struct {
	payonce.KeyStore
	around func(method, id string, do func() error) error
}

func (s *hookedStore) run(method, id string, do func() error) error {
	if s.around == nil {
		return do()
	}
	return s.around(method, id, do)
}

func (s *hookedStore) Get(ctx context.Context, id string) (r payonce.Record, found bool, _ error) {
	err := s.run("Get", id, func() (err error) { r, found, err = s.KeyStore.Get(ctx, id); return err })
	return r, found, err
}

func (s *hookedStore) Insert(ctx context.Context, r payonce.Record) (won bool, _ error) {
	err := s.run("Insert", r.ID, func() (err error) { won, err = s.KeyStore.Insert(ctx, r); return err })
	return won, err
}

func (s *hookedStore) Swap(ctx context.Context, r payonce.Record) (won bool, _ error) {
	err := s.run("Swap", r.ID, func() (err error) { won, err = s.KeyStore.Swap(ctx, r); return err })
	return won, err
}

func (s *hookedStore) List(ctx context.Context, q payonce.Query) (page []payonce.Record, _ error) {
	err := s.run("List", q.After, func() (err error) { page, err = s.KeyStore.List(ctx, q); return err })
	return page, err
}

// before runs do once, ahead of the first such store call on a record of that kind.
func (s *shop) before(method string, kind payonce.Kind, do func()) {
	s.store.around = func(m, id string, next func() error) error {
		if m == method && strings.Contains(id, string(kind)) {
			s.store.around = nil
			do()
		}
		return next()
	}
}
