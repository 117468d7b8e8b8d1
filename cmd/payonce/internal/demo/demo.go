// Package demo makes up a shop's last month, for "payonce console --demo". Every
// record comes from a real call to the simulator.
package demo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// Client returns a client whose store, in memory, has operations in every state.
func Client(ctx context.Context) (*payonce.Client, error) {
	s := &shop{ctx: ctx, sim: payoncetest.NewSimulator(), store: payoncetest.NewMemoryStore(), serial: 2200}
	if err := s.restart(); err != nil {
		return nil, err
	}
	for i, scene := range story {
		scene.play(s)
		var nextAge time.Duration
		if i+1 < len(story) {
			nextAge = story[i+1].age
		}
		s.check(s.store.Backdate(scene.age - nextAge))
		s.check(s.restart())
	}
	if err := errors.Join(ctx.Err(), s.err); err != nil {
		return nil, fmt.Errorf("making the demo: %w", err)
	}
	return s.client, nil
}

// shop plays the scenes. It drops the errors of calls, which the scenes provoke,
// and keeps any other.
type shop struct {
	ctx    context.Context
	sim    *payoncetest.Simulator
	store  *payoncetest.MemoryStore
	client *payonce.Client
	payer  *payout.Payer
	serial int
	err    error
}

func (s *shop) check(err error) { s.err = errors.Join(s.err, err) }

// restart makes a new client, which has forgotten the last scene's failures.
func (s *shop) restart() (err error) {
	config := s.sim.Config()
	config.KeyStore = s.store
	config.Aeses.Namespace, config.Leeri.Namespace = "demo", "demo"
	config.Retry = payonce.RetryPolicy{MaxAttempts: 3, InitialDelay: time.Millisecond, MaxDelay: time.Millisecond}
	if s.client, err = payonce.New(config); err != nil {
		return err
	}
	s.payer, err = payout.New(s.client, payout.Policy{Cleared: []string{"clear"}})
	return err
}

// nextOrder makes up an order that is the same on every run.
func (s *shop) nextOrder() payout.Order {
	s.serial++
	id := fmt.Sprint("order-", s.serial)
	seed := sha256.Sum256([]byte(id))
	order := payout.Order{
		ID: id, Asset: "USDT", Chain: "ethereum", Address: fmt.Sprintf("0x%x", seed[:20]),
		Amount: payonce.Amount(fmt.Sprintf("%d.%02d", 20+int(seed[20])*int(seed[21]%16), seed[22]%100)),
	}
	switch seed[23] % 4 {
	case 0:
		order.Asset, order.Chain = "USDC", "polygon"
	case 1:
		order.Asset, order.Amount = "ETH", payonce.Amount(fmt.Sprintf("%d.%04d", seed[20]%3, 1+int(seed[21])*37))
	}
	return order
}

// pay screens and pays an order, whose withdrawal meets the faults.
func (s *shop) pay(order payout.Order, faults ...payoncetest.Fault) payout.Order {
	s.sim.ScriptPath(withdrawals, faults...)
	_, _ = s.payer.Pay(s.ctx, order)
	return order
}

// refund makes a withdrawal that is no order, and returns its record's ID.
func (s *shop) refund(faults ...payoncetest.Fault) string {
	order := s.nextOrder()
	key := fmt.Sprint("refund-", s.serial)
	s.sim.ScriptPath(withdrawals, faults...)
	_, _ = s.client.Withdrawals.Create(s.ctx, payonce.WithdrawalParams{
		Asset: order.Asset, Chain: order.Chain, Amount: order.Amount, Address: order.Address,
	}, payonce.WithKey(key))
	op, err := s.client.Operations.Lookup(s.ctx, payonce.KindWithdrawal, key)
	if err != nil {
		s.check(err)
		return ""
	}
	return op.RecordID
}

// trade is a stretch in which nothing goes wrong.
func (s *shop) trade(orders int) {
	for range orders {
		s.pay(s.nextOrder())
	}
	sale := s.nextOrder()
	_, _ = s.client.Charges.Create(s.ctx, payonce.ChargeParams{Asset: sale.Asset, Chain: sale.Chain, Amount: sale.Amount},
		payonce.WithKey(fmt.Sprint("invoice-", s.serial)))
	_, _ = s.client.Deposits.Create(s.ctx, payonce.DepositParams{Asset: sale.Asset, Chain: sale.Chain},
		payonce.WithKey(fmt.Sprint("deposit-", s.serial)))
}
