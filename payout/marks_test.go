package payout_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func (s *shop) inNamespaces(aeses, leeri string) (*payonce.Client, *payout.Payer) {
	cfg := s.sim.Config()
	cfg.KeyStore = s.store
	cfg.Aeses.Namespace, cfg.Leeri.Namespace = aeses, leeri
	return newPayer(s.T, cfg, policy)
}

func TestACallObeysTheNamespaceThatItsRecordNames(t *testing.T) {
	for _, how := range []string{"Pay on a freed key", "Do on an open key", "Recover after a reuse", "control Resume"} {
		t.Run(how, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx := s.Context()
				s.client, s.payer = s.inNamespaces("pay", "screen")
				_, holder := s.inNamespaces("screen", "screen") // payonce hold --order --namespace screen
				worker, payer := s.inNamespaces("pay", "pay")   // payonce pay --namespace pay
				switch how {
				case "Pay on a freed key":
					s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				case "Recover after a reuse":
					s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
					s.sim.Break(withdrawals, payoncetest.RequestLost)
					_, _ = payer.Pay(ctx, order)
					s.sim.Break(withdrawals, payoncetest.None)
				default:
					s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
				}
				require.NoError(s, holder.Hold(ctx, order.ID, note))
				time.Sleep(time.Hour)
				require.True(s, s.record().Held)
				w, err := worker.Operations.Get(ctx, s.record().Withdrawals[0].RecordID)
				require.NoError(s, err)
				assert.True(s, w.GroupHeld)

				switch how {
				case "Pay on a freed key":
					_, _ = payer.Pay(ctx, order)
				case "Do on an open key":
					_, _ = worker.Do(ctx, w.Request, payonce.WithKey(w.Key), payonce.WithGroup(w.Group))
				case "Recover after a reuse":
					require.NoError(s, worker.Operations.Recover(ctx, func(context.Context, payonce.Recovered) error { return nil }))
				default:
					_, _ = worker.Operations.Resume(ctx, w.RecordID)
				}
				assert.Zero(s, s.sim.Withdrawals(), "paid an hour into a hold")
			})
		})
	}
}

func TestResolveHeedsARestoreInEitherNamespace(t *testing.T) {
	for _, declaredIn := range []string{"pay", "screen"} { // "pay" is the control
		t.Run(declaredIn, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx := s.Context()
				s.client, s.payer = s.inNamespaces("pay", "screen")
				command, _ := s.inNamespaces(declaredIn, declaredIn)
				s.payThrough(withdrawals, payoncetest.RequestLost, 1, 0)
				time.Sleep(time.Hour)
				askedAt := time.Now() // Aeses rightly says that it has not run
				failOver := s.replica()
				time.Sleep(time.Minute)
				s.pay(payout.Paid, 1, 1)
				failOver()
				require.NoError(s, command.Operations.Restored(ctx, note))
				s.pay(payout.Review, 1, 1) // the program obeys that restore

				err := s.client.Operations.Resolve(ctx, s.record().Withdrawals[0].RecordID, payonce.NotRun(askedAt).With(note))
				assert.ErrorIs(s, err, payonce.ErrSenderLive, "closed a key that paid")
				require.NoError(s, command.Operations.EndRestored(ctx, note))
				_, _ = s.payer.Retry(ctx, order)
				assert.Equal(s, 1, s.sim.Withdrawals(), "paid twice")
			})
		})
	}
}

func TestASenderThatOutlastsARestoreDoesNotPay(t *testing.T) {
	for _, when := range []string{"begun as it is declared", "admitted after it", "control"} {
		t.Run(when, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				s.payThrough(withdrawals, payoncetest.Refused, 1, 0)
				failOver := s.replica()
				s.status("sanctioned")
				_, err := s.payer.Rescreen(ctx, order, note)
				require.NoError(s, err)
				failOver()

				switch when {
				case "begun as it is declared":
					s.sim.ScriptPath(withdrawals, payoncetest.RateLimited(60*time.Second))
					s.before("Swap", payonce.KindWithdrawal, func() { assert.NoError(s, ops.Restored(ctx, note)) })
				case "admitted after it":
					s.before("Get", "/group/", func() {
						time.Sleep(time.Millisecond)
						assert.NoError(s, ops.Restored(ctx, note))
						time.Sleep(40 * time.Second)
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
				status, err := ops.RestoredStatus(ctx)
				require.NoError(s, err)
				require.True(s, status.InForce)
				require.Zero(s, s.sim.Withdrawals())
				require.NoError(s, ops.EndRestored(ctx, note))
				wg.Wait()
				_, _ = s.payer.Pay(ctx, order)
				assert.Zero(s, s.sim.Withdrawals(), "paid a sanctioned address after a restore, with no confirming check")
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
