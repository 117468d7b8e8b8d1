package demo

import (
	"context"
	"slices"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

const (
	day         = 24 * time.Hour
	withdrawals = "/v1/withdrawals"
)

// thrice is a fault on every attempt of a call.
func thrice(f payoncetest.Fault) []payoncetest.Fault { return slices.Repeat([]payoncetest.Fault{f}, 3) }

// story is oldest first. Each scene ends up as old as it says.
var story = []struct {
	age  time.Duration
	play func(*shop)
}{
	{30 * day, func(s *shop) { s.trade(8) }},
	{12 * day, func(s *shop) {
		_, err := s.client.Operations.Prune(s.ctx, 14*day)
		s.check(err)
		s.trade(8)
		s.refund(payoncetest.StoredErrorAfter)
		s.refund(payoncetest.StoredErrorBefore)
	}},
	{11 * day, func(s *shop) {
		s.settleParked()
		s.check(s.client.Operations.Recover(s.ctx, func(context.Context, payonce.Recovered) error { return nil }))
	}},
	{9 * day, func(s *shop) { s.pay(s.nextOrder(), payoncetest.StoredErrorAfter) }},
	{4 * day, func(s *shop) {
		s.trade(6)
		s.pay(s.nextOrder(), payoncetest.StoredErrorBefore)
		s.refund(thrice(payoncetest.AnswerLost)...) // too old by now to be sent again
		blocked := s.nextOrder()
		s.sim.SetCheckStatus(blocked.Address, "sanctioned")
		s.pay(blocked)
	}},
	{30 * time.Hour, func(s *shop) {
		s.sim.SetBalance("0")
		topUp := s.pay(s.nextOrder())
		s.pay(s.nextOrder())
		s.sim.SetBalance("1000000")
		_, _ = s.payer.Retry(s.ctx, topUp)
		s.refund(payoncetest.StoredErrorAfter)
	}},
	{7 * time.Hour, func(s *shop) {
		s.trade(6)
		s.pay(s.nextOrder(), payoncetest.AnswerLost, payoncetest.ErrorBefore)
		s.pay(s.nextOrder(), payoncetest.StoredErrorAfter)
		s.refund(payoncetest.StoredErrorBefore)
		s.refund(thrice(payoncetest.Refused)...)
	}},
	{3 * time.Hour, func(s *shop) {
		hit := s.pay(s.nextOrder(), thrice(payoncetest.ErrorBefore)...)
		s.check(s.payer.Hold(s.ctx, hit.ID, payonce.Note{By: "compliance", Reason: "The address was added to a sanctions list"}))
		s.check(s.payer.Hold(s.ctx, s.nextOrder().ID, payonce.Note{By: "finance", Reason: "The invoice is disputed"}))
	}},
	{40 * time.Minute, func(s *shop) {
		disputed := s.refund(thrice(payoncetest.RequestLost)...)
		s.check(s.client.Operations.Hold(s.ctx, disputed, payonce.Note{By: "support", Reason: "The customer gave a wrong address"}))
		s.pay(s.nextOrder(), payoncetest.StoredErrorAfter)
		pending := s.nextOrder()
		pending.Address = payoncetest.PendingAddress
		s.pay(pending)
	}},
	{15 * time.Minute, func(s *shop) { s.pay(s.nextOrder(), thrice(payoncetest.ErrorAfter)...) }},
	{2 * time.Minute, func(s *shop) {
		s.trade(3)
		s.refund(thrice(payoncetest.AnswerLost)...)
	}},
}

// settleParked resolves each parked operation as the simulator says that it went.
func (s *shop) settleParked() {
	for op, err := range s.client.Operations.All(s.ctx, payonce.Filter{State: payonce.StateParked}) {
		s.check(err)
		finding := payonce.NotRun(time.Now())
		if effects := s.sim.Effects(op.Key); len(effects) > 0 {
			finding = payonce.Ran(effects[0].ID)
		}
		s.check(s.client.Operations.Resolve(s.ctx, op.RecordID, finding.With(payonce.Note{By: "on-call", Reason: "Asked Aeses, ticket 4471"})))
	}
}
