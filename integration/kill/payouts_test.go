//go:build unix

package kill_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// The policy's times are short, so that checks grow old during a run.
var policy = payout.Policy{Cleared: []string{"clear"}, MaxCheckAge: 3 * time.Second, RecheckAfter: 50 * time.Millisecond}

// lateness is how long after its start a request may have its effect, on a loaded
// machine.
const lateness = 3 * time.Second

// task is one call of Pay or Retry. The order's address is its ID.
type task struct {
	ID    string
	Retry bool
}

func (k task) order() payout.Order {
	return payout.Order{ID: k.ID, Asset: "USDT", Chain: "ethereum", Amount: "1.50", Address: k.ID}
}

func payForever(ctx context.Context, client *payonce.Client, url string) {
	payer, err := payout.New(client, policy)
	must(err)
	for {
		k, err := fetch[task](url + nextTaskPath)
		must(err)
		pay := payer.Pay
		if k.Retry {
			pay = payer.Retry
		}
		if res, _ := pay(ctx, k.order()); res.State == payout.Paid {
			emit(report{Step: paidOut, Key: k.ID, ID: res.Withdrawal.ID})
		}
	}
}

// screened is a payout order and what the test knows of it.
type screened struct {
	task
	held bool // from before its first call
	// Its address is cleared between these times. Zero is never.
	clearFrom, clearUntil time.Time
	toldIDs               []string
}

// payroll hands out payout orders, again and again, and changes their statuses.
type payroll struct {
	t      *testing.T
	sim    *payoncetest.Simulator
	payer  *payout.Payer
	mu     sync.Mutex
	random *rand.Rand
	orders []*screened
	byID   map[string]*screened
}

// heldOrders is how many of the first orders are held.
const heldOrders = 3

func newPayroll(t *testing.T, seed uint64, sim *payoncetest.Simulator, client *payonce.Client) *payroll {
	payer, err := payout.New(client, policy)
	require.NoError(t, err)
	p := &payroll{t: t, sim: sim, payer: payer, random: rand.New(rand.NewPCG(seed, 2)), byID: map[string]*screened{}}
	for range heldOrders {
		o := p.add()
		o.held = true
		require.NoError(t, payer.Hold(t.Context(), o.ID, payonce.Note{By: "on-call"}))
	}
	return p
}

func (p *payroll) add() *screened {
	o := &screened{task: task{ID: fmt.Sprint("payee-", len(p.orders))}}
	if p.random.IntN(4) == 0 {
		p.sim.SetCheckStatus(o.ID, "pending")
	} else {
		o.clearFrom = time.Now()
	}
	p.orders, p.byID[o.ID] = append(p.orders, o), o
	return o
}

// handOut gives a new order, a recent one that a rival may have in hand, or any.
func (p *payroll) handOut(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var o *screened
	switch n := len(p.orders); p.random.IntN(3) {
	case 0:
		o = p.add()
	case 1:
		o = p.orders[n-1-p.random.IntN(heldOrders)]
	default:
		o = p.orders[p.random.IntN(n)]
	}

	switch luck := p.random.IntN(10); {
	case !o.clearUntil.IsZero():
	case luck == 0:
		p.sim.SetCheckStatus(o.ID, "sanctioned")
		o.clearUntil = time.Now()
	case luck < 5 && o.clearFrom.IsZero():
		o.clearFrom = time.Now()
		p.sim.SetCheckStatus(o.ID, "clear")
	}
	_ = json.NewEncoder(w).Encode(task{ID: o.ID, Retry: p.random.IntN(2) == 0}) // the payer may have been killed
}

func (p *payroll) note(r report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o := p.byID[r.Key]; r.Step == paidOut && !slices.Contains(o.toldIDs, r.ID) {
		o.toldIDs = append(o.toldIDs, r.ID)
	}
}

// allowed reports whether a check cleared the order soon enough before a payout.
func (o *screened) allowed(check, withdrawal payoncetest.Effect) bool {
	age := withdrawal.Time.Sub(check.Time)
	return !o.clearFrom.IsZero() && !check.Time.Before(o.clearFrom) &&
		(o.clearUntil.IsZero() || !check.Time.After(o.clearUntil)) &&
		0 <= age && age < policy.MaxCheckAge+lateness
}

type payoutTotals struct {
	Orders, Payouts, PaidOnALaterKey, PaidOnALaterCheck int
	States                                              map[payout.State]int
}

// audit holds each order's state against the effects of its address.
func (p *payroll) audit(effects map[string][]payoncetest.Effect) payoutTotals {
	p.mu.Lock()
	defer p.mu.Unlock()
	sum := payoutTotals{Orders: len(p.orders), States: map[payout.State]int{}}
	for _, o := range p.orders {
		var checks, payouts []payoncetest.Effect
		for _, e := range effects[o.ID] {
			if e.Path == "/v1/checks" {
				checks = append(checks, e)
			} else {
				payouts = append(payouts, e)
			}
		}
		res, err := p.payer.Preview(p.t.Context(), o.order())
		require.NoError(p.t, err)
		sum.States[res.State]++
		if res.State == payout.Paid {
			o.toldIDs = append(o.toldIDs, res.Withdrawal.ID)
		}
		require.False(p.t, o.held && len(effects[o.ID]) > 0, "%s was sent while held", o.ID)
		if len(payouts) == 0 {
			require.Empty(p.t, o.toldIDs, "%s was said to be paid", o.ID)
			continue
		}

		require.Len(p.t, payouts, 1, "%s was paid more than once", o.ID)
		assert.Subset(p.t, []string{payouts[0].ID}, o.toldIDs, "%s was said to be paid by another withdrawal", o.ID)
		assert.Contains(p.t, []payout.State{payout.Paid, payout.Review}, res.State, "%s was paid: %v", o.ID, res.Err)
		assert.True(p.t, slices.ContainsFunc(checks, func(check payoncetest.Effect) bool { return o.allowed(check, payouts[0]) }),
			"%s was paid with no fresh cleared check", o.ID)
		sum.Payouts++
		if res.Try > 1 {
			sum.PaidOnALaterKey++
		}
		if len(checks) > 1 {
			sum.PaidOnALaterCheck++
		}
	}
	return sum
}
