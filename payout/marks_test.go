package payout_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// loseASanction leaves a cleared order with a freed key, in a store that has lost the newer
// check that blocked it.
func (s *shop) loseASanction() {
	s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
	s.patient()
	failOver := s.replica()
	s.status("sanctioned")
	_, err := s.payer.Rescreen(s.Context(), order, note)
	require.NoError(s, err)
	failOver()
}

func TestASenderThatOutlastsARestoreDoesNotPay(t *testing.T) {
	for _, when := range []string{"begun as it is declared", "admitted after it", "control"} {
		t.Run(when, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				s.loseASanction()

				switch when {
				case "begun as it is declared":
					s.sim.ScriptPath(withdrawals, payoncetest.RateLimited(25*time.Minute))
					s.before("Swap", payonce.KindWithdrawal, func() { assert.NoError(s, ops.Restored(ctx, note)) })
				case "admitted after it":
					s.before("Get", "/group/", func() {
						time.Sleep(time.Millisecond)
						assert.NoError(s, ops.Restored(ctx, note))
						time.Sleep(25 * time.Minute)
					})
				default:
					require.NoError(s, ops.Restored(ctx, note))
				}
				if when == "admitted after it" { // stall the admission's read, not Lookup's
					stall, reads := s.store.around, 0
					s.store.around = func(m, id string, do func() error) error {
						if m == "Get" && strings.Contains(id, "/group/") {
							if reads++; reads == 2 {
								return stall(m, id, do)
							}
						}
						return do()
					}
				}
				var wg sync.WaitGroup
				wg.Go(func() { _, _ = s.payer.Pay(ctx, order) })
				time.Sleep(30 * time.Second)
				synctest.Wait()
				status, err := ops.RestoredStatus(ctx)
				require.NoError(s, err)
				require.True(s, status.InForce)
				require.Zero(s, s.sim.Withdrawals())
				s.endRestore()
				wg.Wait()
				_, _ = s.payer.Pay(ctx, order)
				assert.Zero(s, s.sim.Withdrawals(), "paid a sanctioned address after a restore, with no new check")
			})
		})
	}
}

func TestAHoldOnABatchOfChecksHoldsItsGroup(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		group := payonce.WithGroup(payonce.Group{Name: "g"})
		s.sim.ScriptPath(checks+"/batch", payoncetest.Slow(20*time.Second))
		var wg sync.WaitGroup
		wg.Go(func() {
			_, err := s.client.Do(ctx, payonce.Request{Provider: payonce.Leeri, Method: "POST", Path: checks + "/batch",
				Body: []byte(`{"items":[{"subject":"address","asset":"USDT","address":"0xabc"}]}`)}, payonce.WithKey("c"), group)
			if assert.NoError(s, err) {
				_, _ = s.client.Withdrawals.Create(ctx, payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "1", Address: "0xabc"}, payonce.WithKey("w"), group)
			}
		})
		time.Sleep(5 * time.Second)
		found, err := ops.Find(ctx, "c")
		require.NoError(s, err)
		require.NoError(s, ops.Hold(ctx, found[0].RecordID, note))
		wg.Wait()
		assert.Zero(s, s.sim.Withdrawals(), "paid 15 s after the hold on its checks")
	})
}

func TestARestoreBetweenTheReadAndTheWithdrawalIsSeen(t *testing.T) {
	for _, stall := range []bool{true, false} { // false is the control
		t.Run(map[bool]string{true: "stalled", false: "control"}[stall], func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				s.loseASanction()
				restore := func() {
					require.NoError(s, ops.Restored(ctx, note))
					s.endRestore()
					time.Sleep(time.Millisecond)
				}
				if !stall {
					restore()
				} else {
					s.slowStatus(0, restore)
				}
				_, _ = s.payer.Pay(ctx, order)
				require.Nil(s, s.store.around)
				assert.Zero(s, s.sim.Withdrawals(), "paid a sanctioned address after a restore, with no new check")
			})
		})
	}
}

func TestAnOrderNeedsOneNamespaceForBothProviders(t *testing.T) {
	withShop(t, func(s *shop) {
		cfg := s.sim.Config()
		cfg.KeyStore, cfg.Leeri.Namespace = s.store, "screen"
		_, s.payer = newPayer(s.T, cfg, policy)
		assert.ErrorContains(s, s.pay(payout.Review, 0, 0).Err, "share a Namespace")
	})
}
