package payout_test

import (
	"context"
	"errors"
	"fmt"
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

// slowStatus delays the answer of the first read of the restore mark made after n effects.
func (s *shop) slowStatus(n int, meanwhile func()) {
	s.store.around = func(m, id string, do func() error) error {
		err := do()
		if m == "Get" && strings.Contains(id, "restored") && len(s.sim.AllEffects()) >= n {
			s.store.around = nil
			meanwhile()
		}
		return err
	}
}

// Two restores are told apart whatever the clocks say, and though the second lost the first's mark.
func TestASecondRestoreEndsAClearance(t *testing.T) {
	for _, ahead := range []time.Duration{0, 5 * time.Minute} {
		for _, losesMark := range []bool{false, true} {
			t.Run(fmt.Sprint(ahead, losesMark), func(t *testing.T) {
				store := payoncetest.NewMemoryStore()
				synctest.Test(t, func(t *testing.T) { // a machine whose clock may be ahead
					time.Sleep(time.Hour + ahead)
					cfg := payoncetest.NewSimulator().Config()
					cfg.KeyStore = store
					c, _ := newPayer(t, cfg, policy)
					require.NoError(t, c.Operations.Restored(t.Context(), note))
					endRestore(t, c)
				})
				withShop(t, func(s *shop) {
					ctx, ops := s.Context(), s.client.Operations
					s.patient()
					failOver := s.replica()
					s.store.KeyStore = store
					time.Sleep(time.Hour + time.Minute)
					s.slowStatus(1, func() { // after the check
						if !losesMark {
							failOver = s.replica()
						}
						s.status("sanctioned")
						s.rescreen(payout.Blocked)
						failOver()
						require.NoError(s, ops.Restored(ctx, note))
						s.endRestore()
					})
					res, _ := s.payer.Pay(ctx, order)
					require.Nil(s, s.store.around)
					assert.Zero(s, s.sim.Withdrawals(), "paid across a restore with no new check: %v", res.State)
				})
			})
		}
	}
}

// interrupter runs call, and meanwhile at one of its steps. It reports whether that step came.
type interrupter func(call, meanwhile func()) bool

// eachStep runs test once for each moment just before or just after a store call.
func eachStep(t *testing.T, test func(*shop, interrupter)) {
	step := 0
	for came := true; came; step++ {
		came = false
		t.Run(fmt.Sprint("step=", step), func(t *testing.T) {
			withShop(t, func(s *shop) {
				test(s, func(call, meanwhile func()) bool {
					left := step
					reach := func() {
						if left--; left == -1 {
							s.store.around, came = nil, true
							meanwhile()
						}
					}
					s.store.around = func(_, _ string, next func() error) error {
						reach()
						defer reach()
						return next()
					}
					call()
					s.store.around = nil
					return came
				})
			})
		})
	}
	require.Greater(t, step, 10)
}

func TestANewCheckStopsAPayAtEveryStep(t *testing.T) {
	starts := map[string]func(*shop){
		"new":     func(*shop) {},
		"cleared": func(s *shop) { s.rescreen(payout.Pending) },
		"freed":   func(s *shop) { s.payThrough(withdrawals, payoncetest.Refused, 1, 0) },
		"open":    func(s *shop) { s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0) },
	}
	for name, start := range starts {
		for _, stall := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprint(name, " ", stall), func(t *testing.T) {
				eachStep(t, func(s *shop, interrupt interrupter) {
					start(s)
					var told payout.State
					var paidByThen int
					if !interrupt(func() { _, _ = s.payer.Pay(s.Context(), order) }, func() {
						s.status("sanctioned")
						res, _ := s.payer.Rescreen(s.Context(), order, note)
						time.Sleep(stall)
						told, paidByThen = res.State, s.sim.Withdrawals()
					}) {
						return
					}
					s.recover()
					_, _ = s.payer.Retry(s.Context(), order)
					if told == payout.Blocked {
						assert.Zero(s, s.sim.Withdrawals(), "paid though it was said to be blocked")
					} else if stall > 0 {
						assert.Equal(s, paidByThen, s.sim.Withdrawals(), "paid a second after the new check")
					}
				})
			})
		}
	}
}

func TestARestoreStopsARetryAtEveryStep(t *testing.T) {
	eachStep(t, func(s *shop, interrupt interrupter) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		first := s.record().Withdrawals[0].RecordID
		time.Sleep(time.Hour)
		failOver := s.replica()
		require.NoError(s, ops.Resolve(ctx, first, payonce.NotRun(time.Now())))
		s.patient()
		interrupt(func() { _, _ = s.payer.Retry(ctx, order) }, func() {
			failOver()
			require.NoError(s, ops.Restored(ctx, note))
			for _, paid := range s.sim.Effects("payout:order-1:withdrawal:2") {
				require.NoError(s, s.payer.MarkPaid(ctx, order, paid.ID, note))
			}
			require.NoError(s, ops.Release(ctx, first, note))
			s.endRestore()
			_, _ = s.payer.Pay(ctx, order)
		})
		assert.Equal(s, 1, s.sim.Withdrawals())
	})
}

func TestARestoreLeavesNoOlderCheckToOverruleANewer(t *testing.T) {
	eachStep(t, func(s *shop, interrupt interrupter) {
		s.rescreen(payout.Pending)
		failOver := s.replica()
		s.rescreen(payout.Pending)
		if !interrupt(func() { _, _ = s.payer.Rescreen(s.Context(), order, note) }, func() {
			failOver()
			require.NoError(s, s.client.Operations.Restored(s.Context(), note))
		}) {
			return
		}
		s.endRestore()
		s.status("sanctioned")
		res, err := s.payer.Rescreen(s.Context(), order, note)
		if errors.Is(err, payonce.ErrNotExecuted) { // its record filled a gap before an older check
			res = s.rescreen(payout.Blocked)
		}
		assert.Equal(s, "sanctioned", res.CheckStatus)
		_, _ = s.payer.Pay(s.Context(), order)
		assert.Zero(s, s.sim.Withdrawals())
	})
}

func TestACheckDecidedOnBeforeARestoreIsNotMade(t *testing.T) {
	eachStep(t, func(s *shop, interrupt interrupter) {
		s.patient()
		failOver := s.replica()
		s.rescreen(payout.Pending)
		s.rescreen(payout.Pending)
		var checkedByThen int
		if !interrupt(func() { _, _ = s.payer.Rescreen(s.Context(), order, note) }, func() {
			failOver()
			require.NoError(s, s.client.Operations.Restored(s.Context(), note))
			s.endRestore()
			s.rescreen(payout.Pending)
			s.status("sanctioned")
			checkedByThen = len(s.sim.AllEffects())
		}) {
			return
		}
		refused := len(s.sim.AllEffects()) > checkedByThen
		_, _ = s.payer.Pay(s.Context(), order)
		assert.False(s, refused && s.sim.Withdrawals() > 0, "paid though the last check said sanctioned")
	})
}

func TestRecoverMakesNoCheckThatANewerOneReplaced(t *testing.T) {
	withShop(t, func(s *shop) {
		s.payThrough(checks, payoncetest.RequestLost, 0, 0)
		s.rescreen(payout.Pending)
		s.recover()
		s.pay(payout.Paid, 1, 1)
	})
}

func TestARestoreMakesNoPaidOrderLookBlocked(t *testing.T) {
	eachStep(t, func(s *shop, interrupt interrupter) {
		s.status("sanctioned")
		s.pay(payout.Blocked, 1, 0)
		failOver := s.replica()
		s.status("clear")
		s.rescreen(payout.Pending)
		s.payThrough(withdrawals, payoncetest.AnswerLost, 2, 1)
		var res payout.Result
		var record *payout.Record
		interrupt(func() {
			res, _ = s.payer.Status(s.Context(), order.ID)
			record = s.record()
		}, func() {
			failOver()
			require.NoError(s, s.client.Operations.Restored(s.Context(), note))
		})
		assert.NotEqual(s, payout.Blocked, res.State)
		assert.True(s, record.Restored || len(record.Withdrawals) > 0)
	})
}

func TestOnlyANewClearanceLetsAnOpenWithdrawalGoOn(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx := s.Context()
		s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
		s.status("sanctioned")
		// As if the process died here, leaving the rest to Recover.
		s.before("Swap", payonce.KindCheck, func() {
			short, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			_ = s.client.Operations.Recover(short, func(context.Context, payonce.Recovered) error { return nil })
		})
		assert.Equal(s, "sanctioned", s.rescreen(payout.Review).CheckStatus)

		open := s.record().Withdrawals[0]
		assert.Equal(s, payonce.ReasonLapsed, open.Reason)
		s.recover()
		_, err := s.client.Operations.Resume(ctx, open.RecordID)
		assert.ErrorIs(s, err, payonce.ErrNeedsReview)
		_, err = s.client.Do(ctx, open.Request, payonce.WithKey(open.Key), payonce.WithGroup(open.Group))
		assert.ErrorIs(s, err, payonce.ErrNeedsReview)
		s.retry(payout.Review, 2, 0)

		s.status("clear")
		s.rescreen(payout.Pending)
		s.recover()
		s.payThrough(withdrawals, payoncetest.RequestLost, 3, 0)
		s.recover()
		assert.Equal(s, 1, s.sim.Withdrawals())
	})
}
