package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// startOldVersion does to the file what version 0.1.0 does as it starts.
func (s shop) startOldVersion() error {
	_, err := s.orders.db.Exec(`
		CREATE TABLE IF NOT EXISTS orders (id, asset, chain, amount, address, state, payout_key, withdrawal_id);
		CREATE INDEX IF NOT EXISTS orders_state ON orders (state)`)
	return err
}

// leaveOldOrders makes the file one of version 0.1.0, with an order for each ID in
// the given state.
func (s shop) leaveOldOrders(states map[string]string) {
	_, err := s.orders.db.Exec(`DROP VIEW IF EXISTS orders`)
	require.NoError(s, err)
	require.NoError(s, s.startOldVersion())
	for id, state := range states {
		_, err := s.orders.db.Exec(`INSERT INTO orders VALUES (?, 'USDT', 'ethereum', '12.50', '0xabc', ?, ?, 'wd_9')`, id, state, "old-"+id)
		require.NoError(s, err)
	}
}

func (s shop) sendOldKey(id string, fault payoncetest.Fault) {
	s.sim.Break(withdrawals, fault)
	defer s.sim.Break(withdrawals, payoncetest.None)
	params := payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "12.50", Address: address}
	_, err := s.client.Withdrawals.Create(s.Context(), params, payonce.WithKey("old-"+id))
	require.Equal(s, fault == payoncetest.None, err == nil, err)
}

func TestOrdersOfTheFirstReleaseAreNotPaidAgain(t *testing.T) {
	withShop(t, func(s shop) {
		s.leaveOldOrders(map[string]string{"o": "paid", "p": "paying", "q": "cancelled", "r": "rejected"})
		s.sendOldKey("p", payoncetest.None)

		require.NoError(s, s.upgrade(s.Context()))

		assert.Equal(s, "wd_9", s.pass().WithdrawalID)
		s.expect(s.post(), 200, payout.Paid, 1)
		s.expect(s.call("POST", "/orders", orderJSON("p")), 200, payout.Paid, 1)
		s.expect(s.call("POST", "/orders", orderJSON("q")), 202, payout.Review, 1)
		s.expect(s.call("POST", "/orders", orderJSON("r")), 202, payout.Review, 1)
		assert.Equal(s, 1, s.sim.Requests())

		require.NoError(s, s.payer.Release(s.Context(), "r", payonce.Note{By: "on-call"}))
		require.NoError(s, s.upgrade(s.Context())) // as at the next start
		s.expect(s.call("POST", "/orders", orderJSON("r")), 200, payout.Paid, 2)
	})
}

func TestAnUpgradeThatCouldPayTwiceIsRefusedWhole(t *testing.T) {
	withShop(t, func(s shop) {
		s.leaveOldOrders(map[string]string{"o": "paid", "007": "paid", "7": "rejected", "a": "screening", "b": "paying", "c": "review", "d": "cancelled"})
		s.sendOldKey("b", payoncetest.ErrorAfter)
		s.sendOldKey("d", payoncetest.ErrorAfter)

		err := s.upgrade(s.Context())

		for _, name := range []string{`"007"`, `"7"`, `"a"`, `"b"`, `"c"`, `"d"`} {
			assert.ErrorContains(s, err, name)
		}
		_, err = s.payer.Lookup(s.Context(), "o")
		assert.ErrorIs(s, err, payonce.ErrNoRecord)
		require.NoError(s, s.startOldVersion())
		var kept int
		require.NoError(s, s.orders.db.QueryRow(`SELECT count(*) FROM orders`).Scan(&kept))
		assert.Equal(s, 7, kept)
	})
}

func TestTheFirstReleaseCannotStartOnANewOrUpgradedFile(t *testing.T) {
	withShop(t, func(s shop) {
		assert.Error(s, s.startOldVersion())
		s.leaveOldOrders(map[string]string{"o": "paid"})
		require.NoError(s, s.upgrade(s.Context()))
		assert.Error(s, s.startOldVersion())
	})
}
