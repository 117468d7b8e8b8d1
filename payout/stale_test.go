package payout_test

import (
	"context"
	"fmt"
	"runtime/debug"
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

func TestASlowReadDoesNotPayAnOrderThatIsBlockedMeanwhile(t *testing.T) {
	withShop(t, func(s *shop) {
		ctx := s.Context()
		s.rescreen(payout.Pending) // cleared, not yet paid
		s.slowStatus(0, func() {
			s.status("sanctioned")
			s.rescreen(payout.Review)
			time.Sleep(3 * time.Second)
			require.NoError(s, s.payer.Release(ctx, order.ID, note))
			res, _ := s.payer.Status(ctx, order.ID)
			require.Equal(s, payout.Blocked, res.State)
			time.Sleep(4 * time.Second)
		})
		res, _ := s.payer.Pay(ctx, order)
		require.Nil(s, s.store.around)
		assert.Zero(s, s.sim.Withdrawals(), "paid an order that was Blocked: %v", res.State)
	})
}

func TestASecondRestoreCountsThoughItsClockIsBehind(t *testing.T) {
	for _, ahead := range []time.Duration{0, 5 * time.Minute} { // 0 is the control
		t.Run(fmt.Sprint(ahead), func(t *testing.T) {
			store := payoncetest.NewMemoryStore()
			synctest.Test(t, func(t *testing.T) { // a machine whose clock is ahead
				time.Sleep(ahead)
				cfg := payoncetest.NewSimulator().Config()
				cfg.KeyStore = store
				c, _ := newPayer(t, cfg, policy)
				require.NoError(t, c.Operations.Restored(t.Context(), note))
				require.NoError(t, c.Operations.EndRestored(t.Context(), note))
			})
			withShop(t, func(s *shop) {
				ctx, ops := s.Context(), s.client.Operations
				s.store.KeyStore = store
				time.Sleep(time.Minute)
				s.slowStatus(2, func() { // after the check and its confirmation
					failOver := s.replica()
					s.status("sanctioned")
					s.rescreen(payout.Review)
					failOver()
					require.NoError(s, ops.Restored(ctx, note))
					time.Sleep(6 * time.Second)
					require.NoError(s, ops.EndRestored(ctx, note))
				})
				res, _ := s.payer.Pay(ctx, order)
				require.Nil(s, s.store.around)
				assert.Zero(s, s.sim.Withdrawals(), "paid across a restore with no confirming check: %v", res.State)
			})
		})
	}
}

func TestASandboxCheckClearsNoLiveOrderWithoutAnAesesKey(t *testing.T) {
	for _, how := range []string{"control", "recovered by a client with only Leeri", "made by a client with a keyless Aeses"} {
		t.Run(how, func(t *testing.T) {
			withShop(t, func(s *shop) {
				ctx := s.Context()
				s.status("sanctioned")
				cfg := s.sim.Config()
				cfg.KeyStore, cfg.Aeses.APIKey, cfg.Leeri.APIKey = s.store, "sk_live_abcdef", "lk_live_abcdef"
				s.client, s.payer = newPayer(s.T, cfg, policy)
				box := payoncetest.NewSimulator().Config()
				box.KeyStore, box.Leeri.APIKey = s.store, "lk_test_abcdef"
				switch how {
				case "recovered by a client with only Leeri":
					s.payThrough(checks, payoncetest.RequestLost, 0, 0)
					box.Aeses = payonce.Account{}
					c, _ := newPayer(s.T, box, policy)
					assert.ErrorIs(s, c.Operations.Recover(ctx, func(context.Context, payonce.Recovered) error { return nil }), payonce.ErrInvalidRequest)
				case "made by a client with a keyless Aeses":
					box.Aeses = payonce.Account{Namespace: box.Aeses.Namespace}
					_, p := newPayer(s.T, box, policy)
					_, err := p.Rescreen(ctx, order, note)
					assert.ErrorIs(s, err, payonce.ErrInvalidRequest)
				}
				res, err := s.payer.Pay(ctx, order)
				assert.Equal(s, payout.Blocked, res.State, err)
				assert.Zero(s, s.sim.Withdrawals(), "live money paid on a sandbox's check")
			})
		})
	}
}

func TestARestoreCountsThoughItLostAnEarlierOnesMark(t *testing.T) {
	for _, ahead := range []time.Duration{0, 5 * time.Minute} { // 0 is the control
		t.Run(fmt.Sprint(ahead), func(t *testing.T) {
			store := payoncetest.NewMemoryStore()
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(ahead)
				cfg := payoncetest.NewSimulator().Config()
				cfg.KeyStore = store
				c, _ := newPayer(t, cfg, policy)
				require.NoError(t, c.Operations.Restored(t.Context(), note))
				require.NoError(t, c.Operations.EndRestored(t.Context(), note))
			})
			withShop(t, func(s *shop) {
				hook := s.slowKeys()
				ctx, ops := s.Context(), s.client.Operations
				failOver := s.replica() // from before the first restore's mark
				s.store.KeyStore = store
				time.Sleep(time.Minute)
				*hook = func() {
					s.status("sanctioned")
					s.rescreen(payout.Review)
					failOver()
					require.NoError(s, ops.Restored(ctx, note))
					time.Sleep(6 * time.Second)
					require.NoError(s, ops.EndRestored(ctx, note))
				}
				armed := *hook
				var wait func()
				wait = func() { // the sandbox guard asks for the key too
					if len(s.sim.AllEffects()) < 2 {
						*hook = wait
						return
					}
					armed()
				}
				*hook = wait
				res, _ := s.payer.Pay(ctx, order)
				require.Nil(s, *hook)
				assert.Zero(s, s.sim.Withdrawals(), "paid across a restore: %v", res.State)
			})
		})
	}
}

// slowKeys runs *meanwhile once, while the Aeses key is fetched for the withdrawal itself.
func (s *shop) slowKeys() (meanwhile *func()) {
	meanwhile = new(func())
	cfg := s.sim.Config()
	key := cfg.Aeses.APIKey
	cfg.KeyStore, cfg.Aeses.APIKey = s.store, ""
	cfg.Aeses.APIKeys = func(context.Context) ([]string, error) {
		if f := *meanwhile; f != nil && strings.Contains(string(debug.Stack()), "(*Client).Do(") {
			*meanwhile = nil
			f()
		}
		return []string{key}, nil
	}
	s.client, s.payer = newPayer(s.T, cfg, policy)
	return meanwhile
}
