package payout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// In these tests a restore begins or ends between one step of a call and the next.

func TestNotRunSeesARestoreThatOvertakesIt(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
		id, failOver := s.record().Withdrawals[0].RecordID, s.replica()
		time.Sleep(time.Hour)
		asked := time.Now()
		s.pay(payout.Paid, 1, 1)
		s.slowStatus(0, func() {
			failOver()
			time.Sleep(2 * time.Second)
			require.NoError(s, ops.Restored(ctx, note))
		})
		assert.Error(s, ops.Resolve(ctx, id, payonce.NotRun(asked)))
	})
}

// reads are the ways to ask how a withdrawal stands.
var reads = map[string]func(*shop, string) error{
	"Get": func(s *shop, id string) error {
		op, err := s.client.Operations.Get(s.Context(), id)
		require.NoError(s, err)
		return op.Err
	},
	"Resume": func(s *shop, id string) error {
		_, err := s.client.Operations.Resume(s.Context(), id)
		return err
	},
	"List": func(s *shop, _ string) error {
		page, err := s.client.Operations.List(s.Context(), payonce.ListParams{})
		require.NoError(s, err)
		return page.Operations[0].Err
	},
}

func TestARestoreThatEndsDuringAReadLeavesNoFalseDenial(t *testing.T) {
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			withShop(t, func(s *shop) {
				s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				id, failOver := s.record().Withdrawals[0].RecordID, s.replica()
				s.pay(payout.Paid, 1, 1)
				failOver()
				require.NoError(s, s.client.Operations.Restored(s.Context(), note))
				time.Sleep(time.Hour)
				s.before("Get", "restored", func() {
					require.NoError(s, s.payer.MarkPaid(s.Context(), order, "wd_1", note))
					require.NoError(s, s.client.Operations.EndRestored(s.Context(), time.Now(), note))
				})
				assert.NotErrorIs(s, read(s, id), payonce.ErrNotExecuted)
			})
		})
	}
}

// A restored store gives a version that it has lost to another write.
func TestAWriteOnASlowReadDoesNotOverwriteAPayment(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
		id, failOver := s.record().Withdrawals[0].RecordID, s.replica()
		time.Sleep(time.Hour)
		s.slowStatus(0, func() {
			s.pay(payout.Paid, 1, 1)
			failOver()
			time.Sleep(2 * time.Second)
			require.NoError(s, ops.Restored(ctx, note))
		})
		assert.ErrorIs(s, ops.Resolve(ctx, id, payonce.NotRun(time.Now())), payonce.ErrSenderLive)
	})
}

func TestARestoreAtAnyStepOfAReadLeavesNoFalseDenial(t *testing.T) {
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			eachStep(t, func(s *shop, interrupt interrupter) {
				require.NoError(s, s.client.Operations.Restored(s.Context(), note))
				s.endRestore()
				s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				id, failOver := s.record().Withdrawals[0].RecordID, s.replica()
				s.pay(payout.Paid, 1, 1)
				interrupt(func() {
					for range 6 {
						assert.NotErrorIs(s, read(s, id), payonce.ErrNotExecuted)
					}
				}, func() {
					failOver()
					time.Sleep(2 * time.Second)
					require.NoError(s, s.client.Operations.Restored(s.Context(), note))
				})
			})
		})
	}
}

func TestRecoversReportDoesNotOverwriteAPayment(t *testing.T) {
	for _, wait := range []time.Duration{2 * time.Second, 16 * time.Minute} {
		t.Run(wait.String(), func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				id := s.record().Withdrawals[0].RecordID
				require.NoError(s, ops.Hold(ctx, id, note))
				failOver := s.replica()
				require.NoError(s, ops.Release(ctx, id, note))
				s.slowStatus(0, func() {
					paid := s.pay(payout.Paid, 1, 1)
					failOver()
					require.NoError(s, ops.Restored(ctx, note))
					time.Sleep(wait)
					require.NoError(s, s.payer.MarkPaid(ctx, order, paid.Withdrawal.ID, note))
					require.Equal(s, payonce.StateSucceeded, s.record().Withdrawals[0].State)
				})
				s.recover()
				require.Nil(s, s.store.around)
				s.endRestore()
				assert.NotErrorIs(s, s.record().Withdrawals[0].Err, payonce.ErrNotExecuted)
				time.Sleep(25 * time.Hour)
				_, _ = s.payer.Pay(ctx, order)
				assert.Equal(s, 1, s.sim.Withdrawals(), "paid twice")
			})
		})
	}
}

func TestASignOffThatCommitsLateGivesItsOwnOutcome(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx, ops := s.Context(), s.client.Operations
		require.NoError(s, ops.Restored(ctx, note))
		time.Sleep(20 * time.Minute)
		withdraw := func(key string) error {
			_, err := s.client.Withdrawals.Create(ctx,
				payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}, payonce.WithKey(key))
			return err
		}
		var late func() error
		s.store.around = func(m, id string, do func() error) error {
			switch {
			case m == "Swap" && late == nil: // the sign-off, which leaves the record open
				late = do
				return errStoreDown
			case m == "Get" && late != nil && !strings.Contains(id, "restored"): // one slow read
				s.store.around = nil
				err := do()
				require.NoError(s, ops.EndRestored(ctx, time.Now(), note))
				time.Sleep(time.Second)
				require.NoError(s, late())
				return err
			}
			return do()
		}
		s.sim.Break(withdrawals, payoncetest.Refused)
		err := withdraw("k1")
		s.sim.Break(withdrawals, payoncetest.None)
		require.Nil(s, s.store.around)
		assert.ErrorIs(s, err, payonce.ErrOutcomeUnknown)
		s.recover()
		assert.Equal(s, 1, s.sim.Withdrawals(), "its record was left open")
	})
}

func TestARestoreThatEndsAndIsRepeatedDuringAReadLeavesNoFalseDenial(t *testing.T) {
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				id, failOver := s.record().Withdrawals[0].RecordID, s.replica()
				s.pay(payout.Paid, 1, 1)
				failOver()
				require.NoError(s, ops.Restored(ctx, note))
				time.Sleep(time.Hour)
				again, skip := s.replica(), 0
				if name == "Resume" {
					skip = 1
				}
				s.store.around = func(m, rid string, do func() error) error {
					if m != "Get" || !strings.Contains(rid, "restored") {
						return do()
					}
					if skip--; skip >= 0 {
						return do()
					}
					s.store.around = nil
					require.NoError(s, s.payer.MarkPaid(ctx, order, "wd_1", note))
					require.NoError(s, ops.EndRestored(ctx, time.Now(), note))
					err := do()
					again()
					time.Sleep(2 * time.Second)
					require.NoError(s, ops.Restored(ctx, note))
					return err
				}
				err := read(s, id)
				require.Nil(s, s.store.around)
				require.Equal(s, 1, s.sim.Withdrawals())
				assert.NotErrorIs(s, err, payonce.ErrNotExecuted)
			})
		})
	}
}

func TestASlowStoreTakesADecisionButNotOnAStalledRead(t *testing.T) {
	for _, stalls := range []bool{false, true} {
		withShop(t, func(s *shop) {
			ctx, ops := s.Context(), s.client.Operations
			s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
			id, failOver := s.record().Withdrawals[0].RecordID, s.replica()
			time.Sleep(time.Hour)
			marks := 0
			s.store.around = func(_, read string, do func() error) error {
				err := do()
				time.Sleep(2 * time.Second)
				if strings.Contains(read, "restored") {
					if marks++; marks == 2 && stalls {
						s.store.around = nil
						s.pay(payout.Paid, 1, 1)
						failOver()
						require.NoError(s, ops.Restored(ctx, note))
						time.Sleep(10 * time.Second)
					}
				}
				return err
			}
			err := ops.Resolve(ctx, id, payonce.NotRun(time.Now()))
			assert.Equal(s, stalls, err != nil, "%v", err)
		})
	}
}

func TestAVersionThatIsGivenOutTwiceLeavesNoFalseDenial(t *testing.T) {
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				id, restore, restoreAgain := s.record().Withdrawals[0].RecordID, s.replica(), s.replica()
				s.pay(payout.Paid, 1, 1)
				restore()
				require.NoError(s, ops.Restored(ctx, note))
				require.NoError(s, ops.Hold(ctx, id, note))
				require.NoError(s, ops.Release(ctx, id, note))
				s.patient()
				s.before("Get", "restored", func() {
					restoreAgain()
					require.NoError(s, ops.Restored(ctx, note))
					require.NoError(s, ops.Hold(ctx, id, note))
					require.NoError(s, s.payer.MarkPaid(ctx, order, "wd_1", note))
					s.endRestore()
				})
				assert.NotErrorIs(s, read(s, id), payonce.ErrNotExecuted)
			})
		})
	}
}
