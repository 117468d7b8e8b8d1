package payoncetest

import (
	"encoding/json"
	"math/big"
	"net/http"
	"strings"
)

// payment is a deposit, a withdrawal or a charge.
type payment struct {
	ID      string `json:"id"`
	Asset   string `json:"asset"`
	Chain   string `json:"chain"`
	Amount  string `json:"amount,omitempty"`
	Address string `json:"address"`
	Status  string `json:"status"`
}

// paymentKind says which fields a request has besides asset and chain.
type paymentKind struct{ amount, address bool }

// parse returns the payment that body asks for, or what is wrong with it.
func (k paymentKind) parse(body []byte) (p payment, problem string) {
	// A field that this kind lacks is unknown to it, and may be of any type.
	var in struct{ Asset, Chain, Amount, Address any }
	if json.Unmarshal(body, &in) != nil {
		return p, "The body is not a JSON object."
	}
	p.Asset, _ = in.Asset.(string)
	p.Chain, _ = in.Chain.(string)
	if k.amount {
		p.Amount, _ = in.Amount.(string)
	}
	if k.address {
		p.Address, _ = in.Address.(string)
	}
	switch {
	case p.Asset == "":
		problem = "asset is required."
	case p.Chain == "":
		problem = "chain is required."
	case k.amount && (!isDecimal(p.Amount) || strings.Trim(p.Amount, "0.") == ""):
		problem = "amount must be a positive decimal in a string."
	case k.address && p.Address == "":
		problem = "address is required."
	}
	return p, problem
}

func isDecimal(s string) bool {
	digits := func(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
	whole, fraction, hasPoint := strings.Cut(s, ".")
	return digits(whole) && (!hasPoint || digits(fraction))
}

func (s *Simulator) createDeposit(r *request) answer {
	return s.createPayment(r, "dep", paymentKind{})
}

func (s *Simulator) createCharge(r *request) answer {
	return s.createPayment(r, "ch", paymentKind{amount: true})
}

func (s *Simulator) createWithdrawal(r *request) answer {
	return s.createPayment(r, "wd", paymentKind{amount: true, address: true})
}

func (s *Simulator) createPayment(r *request, idPrefix string, kind paymentKind) answer {
	p, problem := kind.parse(r.body)
	switch {
	case problem != "":
		return r.refuse(http.StatusBadRequest, "invalid_parameter", problem)
	case !kind.address: // money comes in, to a new address
		p.Address = s.newID("addr")
	case !s.withdraw(p.Amount):
		return r.refuse(http.StatusPaymentRequired, "insufficient_funds", "The balance does not cover this withdrawal.")
	}
	p.ID, p.Status = s.newID(idPrefix), "pending"
	s.effects.add(r, p.ID)
	return r.reply(http.StatusCreated, p)
}

// withdraw takes amount from the balance, and reports whether it was there.
func (s *Simulator) withdraw(amount string) bool {
	if s.balance != nil {
		debit, ok := new(big.Rat).SetString(amount)
		if !ok || debit.Cmp(s.balance) > 0 {
			return false
		}
		s.balance.Sub(s.balance, debit)
	}
	s.effects.withdrawals++
	return true
}

func (s *Simulator) replayDelivery(r *request) answer {
	s.effects.add(r, r.pathID)
	return r.reply(http.StatusOK, map[string]string{"id": r.pathID, "status": "pending"})
}
