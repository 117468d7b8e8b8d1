package payfile

import (
	"encoding/json"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

func TestFiveThousandPayoutsThroughFaultsKillsAndAnEmptyBalance(t *testing.T) {
	t.Parallel()
	const orders, blockedEvery = 5000, 100
	s := newShopOn(t, testdb.New(t, sqlstore.Postgres).DSN, manyOrders(orders))
	for i := blockedEvery; i <= orders; i += blockedEvery {
		s.sim.SetCheckStatus(address(i), "sanctioned")
	}
	s.sim.SetBalance("350000") // about 70% of the file
	faults := []payoncetest.Fault{
		payoncetest.RequestLost, payoncetest.AnswerLost, payoncetest.CutOff, payoncetest.ErrorBefore, payoncetest.ErrorAfter,
		payoncetest.Replaced(499), payoncetest.RateLimited(0), payoncetest.Delayed(50 * time.Millisecond), payoncetest.SlowWork(50 * time.Millisecond),
	}
	s.sim.RandomFaults(1, 0.1, faults...)

	for _, paid := range []int{1000, 2200} {
		p := s.pay()
		s.waitFor(func() bool { return s.sim.Withdrawals() >= paid })
		require.NoError(t, p.cmd.Process.Kill())
		p.exits(-1)
	}
	s.pay().exits(2)
	s.reportMatchesEffects()
	short := s.states()
	require.Greater(t, short["rejected"], 1000)

	// A top-up alone pays nothing.
	s.sim.SetBalance("350000")
	s.pay().exits(2)
	require.Equal(t, short, s.states())

	// Aeses now also pays and then stores a 500, which only a person can settle.
	s.sim.RandomFaults(2, 0.1, append(faults, payoncetest.StoredErrorAfter)...)
	s.pay("--retry-rejected").exits(2)
	require.Positive(t, s.states()["review"])
	withdrawals := s.withdrawals()
	for _, row := range s.report() {
		if row["state"] == "review" {
			s.start("", "resolve", "payout:"+row["id"]+":withdrawal:2", "--ran", withdrawals[row["address"]]["withdrawal_id"],
				"--by", "on-call", "--reason", "asked Aeses", "--yes").exits(0)
		}
	}

	last := s.pay("--json")
	last.exits(2)
	s.reportMatchesEffects()
	assert.Equal(t, map[string]int{"paid": orders - orders/blockedEvery, "blocked": orders / blockedEvery}, s.states())

	var summary struct {
		After []struct{ State, Asset, Amount string }
	}
	require.NoError(t, json.Unmarshal([]byte(last.stdout.String()), &summary))
	made, shown := sums{}, sums{}
	for _, w := range s.withdrawals() {
		made.add(w["asset"], w["amount"])
	}
	for _, total := range summary.After {
		if total.State == "paid" {
			shown.add(total.Asset, total.Amount)
		}
	}
	assert.Len(t, made, 3)
	assert.Equal(t, made, shown)
	t.Logf("before the top-up %v; %d requests; paid %v", short, s.sim.Requests(), made)
}

// sums has an exact total for each asset.
type sums map[string]string

func (s sums) add(asset, amount string) {
	sum, _ := new(big.Rat).SetString("0" + s[asset])
	more, _ := new(big.Rat).SetString(amount)
	s[asset] = sum.Add(sum, more).FloatString(2)
}
