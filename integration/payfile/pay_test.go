package payfile

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

const three = header + "007,USDT,ethereum,125.50,0xa\n8,USDT,ethereum,0.25,0xb\n9,BTC,bitcoin,0.00000001,bc1q\n"

func TestItShowsTotalsAndPaysOnlyAfterAYes(t *testing.T) {
	t.Parallel()
	s := newShop(t, three)

	shown := s.pay("--dry-run").exits(0)
	assert.Contains(t, shown, "3 orders: 3 new, 0 already paid.")
	assert.Contains(t, shown, "To pay now:  0.00000001 BTC, 125.75 USDT")
	assert.Contains(t, s.start("n\n", payArgs...).exits(1), "Screen and pay 3 orders?")
	assert.Contains(t, s.start("", payArgs...).exits(1), "--yes")
	assert.Zero(t, s.sim.Requests())

	assert.Contains(t, s.start("y\n", payArgs...).exits(0), "3 of 3 orders paid.")
	s.reportMatchesEffects()
	assert.Equal(t, 3, s.sim.Withdrawals())
}

func TestAFileSavedAgainByASpreadsheetPaysOnlyItsNewOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t, three)
	s.pay().exits(0)
	first := s.report()

	s.write("\ufeffMarch;;;;;\r\nAddress;ID;Name;Asset;Chain;Amount\r\n0xa;7;\x1b[2J;USDT;ethereum;125,5\r\n;;;;;\r\n0xc;10;;USDT;ethereum;1.000,5\r\n")
	shown := s.pay().exits(0)

	assert.Contains(t, shown, "2 orders: 1 new, 1 already paid.\nIgnored columns: Name.")
	assert.Contains(t, shown, "To pay now:  1000.5 USDT")
	assert.Equal(t, first[0]["withdrawal_id"], s.report()[0]["withdrawal_id"])
	assert.Equal(t, "1000.5", s.withdrawals()["0xc"]["amount"])
	assert.Equal(t, 8, s.sim.Requests())
}

func TestAPaidIDWithOtherDetailsIsLeftForReview(t *testing.T) {
	t.Parallel()
	s := newShop(t, three)
	s.pay().exits(0)

	s.write(header + "8,USDT,ethereum,25,0xb\n")

	assert.Contains(t, s.pay().exits(2), "other details")
	assert.Equal(t, map[string]int{"review": 1}, s.states())
	assert.Equal(t, 6, s.sim.Requests())
}

func TestADamagedRecordStopsOnlyItsOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t, header+"8,USDT,ethereum,0.25,0xb\n")
	s.pay().exits(0)
	db, err := sql.Open("sqlite", filepath.Join(s.dir, "shop.db"))
	require.NoError(t, err)
	_, err = db.Exec("UPDATE payonce_operations SET data = x'00' WHERE id LIKE '%withdrawal%'")
	require.NoError(t, errors.Join(err, db.Close()))

	s.write(three)
	s.pay().exits(2)

	assert.Equal(t, map[string]int{"paid": 2, "review": 1}, s.states())
	assert.Len(t, s.withdrawals(), 3)
}

func TestASandboxPayoutIsNotReportedPaidToLiveKeys(t *testing.T) {
	t.Parallel()
	s := newShop(t, three)
	s.pay().exits(0)
	s.env = append(s.env, "AESES_API_KEY=sk_live_aeses_key", "LEERI_API_KEY=sk_live_leeri_key")
	assert.Contains(t, s.pay().exits(1), "live and test")
}

func TestWhatCannotRunSendsNothing(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		orders, env, flag, cause string
	}{
		"bad last row":         {orders: "10,USDT,ethereum,1.2E+11,0xc\n", cause: "line 5: the amount"},
		"one ID twice":         {orders: "7,USDT,ethereum,125.50,0xc\n", cause: "also on line 2"},
		"mistyped namespace":   {env: "PAYONCE_NAMESPACE=shpo", cause: `"shpo" is not registered`},
		"mistyped database":    {env: "PAYONCE_DB=shpo.db", cause: "no database at"},
		"sandbox checks":       {env: "AESES_API_KEY=sk_live_aeses_key", cause: "LEERI_API_KEY is a test key"},
		"no key":               {env: "LEERI_API_KEY=", cause: "LEERI_API_KEY"},
		"pending as cleared":   {flag: "--cleared=pending", cause: "clears nothing"},
		"report over orders":   {flag: "--report=./orders.csv", cause: "would replace"},
		"report over database": {flag: "--report=shop.db", cause: "would replace"},
		"report nowhere":       {flag: "--report=missing/report.csv", cause: "cannot write the report"},
		"rate":                 {flag: "--rate=NaN", cause: "--rate must"},
		"decimal":              {flag: "--decimal=dot", cause: "point or comma"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, three+tt.orders)
			flags := []string{tt.flag}
			if tt.flag == "" {
				flags = nil
			}
			if tt.env != "" {
				s.env = append(s.env, tt.env)
			}
			assert.Contains(t, s.pay(flags...).exits(1), tt.cause)
			assert.Zero(t, s.sim.Requests())
			assert.NoFileExists(t, filepath.Join(s.dir, "report.csv"))
		})
	}
}

func TestADryRunNeedsNoAPIKey(t *testing.T) {
	t.Parallel()
	s := newShop(t, three)
	s.env = append(s.env, "AESES_API_KEY=", "LEERI_API_KEY=")
	s.pay("--dry-run").exits(0)
	assert.Equal(t, map[string]int{"new": 3}, s.states())
}

func TestAMemoIsSentOnceItIsMapped(t *testing.T) {
	t.Parallel()
	s := newShop(t, "id,asset,chain,amount,address,Destination Tag\n1,XRP,ripple,5,rAb,0042\n2,XRP,ripple,5,rCd,\n")
	assert.Contains(t, s.pay().exits(1), `--field "Destination Tag=FIELD"`)

	s.pay("--field", "Destination Tag=memo").exits(0)

	assert.Equal(t, "0042", s.withdrawals()["rAb"]["memo"])
	assert.NotContains(t, s.withdrawals()["rCd"], "memo")
	s.reportMatchesEffects()
}

func TestJSONGivesTotalsAndTheUnpaid(t *testing.T) {
	t.Parallel()
	s := newShop(t, header+"1,USDT,tron,1.50,T1\n2,USDT,tron,2,T2\n")
	s.sim.SetCheckStatus("T2", "\x1b[2Jflagged")

	p := s.pay("--json")
	assert.NotContains(t, p.exits(2), "\x1b")

	assert.Regexp(t, `^\{"orders":2,"totals":\[\{"asset":"USDT","orders":2,"amount":"3.50"\}\],.*`+
		`"after":\[\{"state":"paid","asset":"USDT","orders":1,"amount":"1.50"\},\{"state":"blocked",.*`+
		`"unpaid":\[\{"id":"2","line":3,"state":"blocked",.*\}\n$`, p.stdout.String())
	assert.NotContains(t, s.pay().exits(2), "\x1b")
	s.reportMatchesEffects()
}

func TestTheReportSaysWhyAnOrderIsNotPaid(t *testing.T) {
	t.Parallel()
	s := newShop(t, three)
	s.sim.SetBalance("100")
	s.sim.SetCheckStatus("0xb", "sanctioned")

	assert.Contains(t, s.pay().exits(2), "--retry-rejected")

	assert.Regexp(t, "^Aeses refused it with insufficient_funds", s.report()[0]["detail"])
	assert.Regexp(t, "has the status sanctioned$", s.report()[1]["detail"])
}

func TestCtrlCWaitsForAnswersAndTheNextRunFinishes(t *testing.T) {
	t.Parallel()
	s := newShop(t, manyOrders(200))
	s.sim.SetLatency(200 * time.Millisecond)
	p := s.pay("--concurrency=8")
	s.waitFor(func() bool { return s.sim.Withdrawals() >= 10 })

	require.NoError(t, p.cmd.Process.Signal(os.Interrupt))

	assert.Contains(t, p.exits(2), "stopped before the end")
	s.reportMatchesEffects()
	assert.Positive(t, s.states()["new"])
	s.sim.SetLatency(0)
	s.pay().exits(0)
	assert.Len(t, s.withdrawals(), 200)
}

func TestARefusedAPIKeyStopsTheRun(t *testing.T) {
	t.Parallel()
	s := newShop(t, manyOrders(200))
	s.sim.RevokeKey("sk_test_aeses_key")

	assert.Contains(t, s.pay("--concurrency=2").exits(2), "refused its API key")

	assert.Less(t, s.sim.Requests(), 20)
	s.env = append(s.env, "AESES_API_KEY=sk_test_another_key")
	s.pay().exits(0)
	assert.Len(t, s.withdrawals(), 200)
}

func TestARunWaitsOutWhatIsPending(t *testing.T) {
	t.Parallel()
	s := newShop(t, three)
	s.sim.Break("/v1/withdrawals", payoncetest.Replaced(403))
	s.pay("--wait=0").exits(2)
	assert.Equal(t, map[string]int{"pending": 3}, s.states())
	s.sim.Break("/v1/withdrawals", payoncetest.None)
	s.pay().exits(0)

	s.write(header + "10,USDT,ethereum,1,0xc\n")
	s.sim.ScriptPath("/v1/withdrawals", payoncetest.Replaced(403), payoncetest.Replaced(403))
	s.pay().exits(0)
	assert.Len(t, s.withdrawals(), 4)
}

func TestARunWaitsOutAPendingCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("a check is made again after a minute")
	}
	t.Parallel()
	s := newShop(t, three)
	s.sim.SetCheckStatus("0xa", "pending")
	p := s.pay()
	s.waitFor(func() bool { return len(s.sim.AllEffects()) == 5 })
	s.sim.SetCheckStatus("0xa", "clear")

	p.exits(0)
	s.reportMatchesEffects()
}

func TestTheRateIsKeptForEachProvider(t *testing.T) {
	t.Parallel()
	s := newShop(t, manyOrders(60))
	s.sim.SetRateLimit(payoncetest.RateLimit{PerSecond: 25, RetryAfter: time.Second})
	s.pay("--rate=20").exits(0)
	assert.Zero(t, s.sim.RateLimited())
}

func TestTwoRunsAtOncePayEachOrderOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, manyOrders(300))
	first, second := s.pay(), s.pay()
	first.exits(0)
	second.exits(0)
	s.reportMatchesEffects()
}
