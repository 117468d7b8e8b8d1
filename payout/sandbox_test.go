package payout_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// Leeri does not publish the form of its keys, so neither of its keys here need say what it is for.
func TestASandboxCheckClearsNoLiveOrder(t *testing.T) {
	sandboxes := map[string]func(*payonce.Config){
		"test keys":        func(cfg *payonce.Config) { cfg.Leeri.APIKey = "lk_test_abcdef" },
		"an unmarked key":  func(cfg *payonce.Config) { cfg.Leeri.APIKey = "lk_abcdef" },
		"no Aeses key":     func(cfg *payonce.Config) { cfg.Aeses.APIKey = "" },
		"no Aeses account": func(cfg *payonce.Config) { cfg.Aeses = payonce.Account{} },
	}
	meddlings := map[string]func(*shop, *payonce.Client, *payout.Payer){
		"it recovers an open check": func(s *shop, box *payonce.Client, _ *payout.Payer) {
			s.payThrough(checks, payoncetest.RequestLost, 0, 0)
			err := box.Operations.Recover(s.Context(), func(context.Context, payonce.Recovered) error { return nil })
			assert.ErrorIs(s, err, payonce.ErrInvalidRequest)
		},
		"it repeats an open check": func(s *shop, _ *payonce.Client, box *payout.Payer) {
			s.payThrough(checks, payoncetest.RequestLost, 0, 0)
			_, _ = box.Pay(s.Context(), order)
		},
		"it screens first": func(s *shop, _ *payonce.Client, box *payout.Payer) {
			_, _ = box.Rescreen(s.Context(), order, note)
		},
		"it screens a blocked order": func(s *shop, _ *payonce.Client, box *payout.Payer) {
			s.pay(payout.Blocked, 1, 0)
			_, _ = box.Rescreen(s.Context(), order, note)
		},
		"it screens as the live check begins": func(s *shop, _ *payonce.Client, box *payout.Payer) {
			s.before("Insert", payonce.KindCheck, func() { _, _ = box.Rescreen(s.Context(), order, note) })
		},
	}
	for name, adjust := range sandboxes {
		for how, meddle := range meddlings {
			t.Run(name+", "+how, func(t *testing.T) {
				withShop(t, func(s *shop) {
					s.status("sanctioned")
					live := s.sim.Config()
					live.KeyStore, live.Aeses.APIKey, live.Leeri.APIKey = s.store, "sk_live_abcdef", "lk_fedcba"
					s.client, s.payer = newPayer(s.T, live, policy)
					sandbox := payoncetest.NewSimulator().Config() // which clears every address
					sandbox.KeyStore = s.store
					adjust(&sandbox)
					client, payer := newPayer(s.T, sandbox, policy)
					meddle(s, client, payer)

					res, err := s.payer.Pay(s.Context(), order)
					require.Zero(s, s.sim.Withdrawals(), "real money was paid on a sandbox's check")
					if res.State != payout.Blocked {
						assert.ErrorContains(s, err, "must not share a Namespace")
					}
				})
			})
		}
	}
}
