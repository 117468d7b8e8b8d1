package payfile

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTotalsAreExact(t *testing.T) {
	var totals Totals
	for _, row := range read(t, head+"a,USDT,tron,0.10,T1\nb,USDT,tron,0.2,T1\nc,ETH,base,99999999999999999999,T1\n"+
		"d,ETH,base,0.000000000000000001,T1\ne,BTC,bitcoin,010,T1\n", Options{}).Rows {
		totals.Add(row.Order)
	}
	assert.Equal(t, []Total{{"BTC", 1, "10"}, {"ETH", 2, "99999999999999999999.000000000000000001"}, {"USDT", 2, "0.30"}}, totals.List())
}

func TestNoCellOfAReportCanRunAsAFormula(t *testing.T) {
	for _, text := range []string{"=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "a;=1", "a,=1", `a;"=1`, "a\n=1", "a\t=1", "a;;@b"} {
		f := read(t, clean, Options{})
		f.Rows, f.Fields = f.Rows[:1], []string{text}
		f.Rows[0].ID, f.Rows[0].Extra = text, map[string]any{text: text}
		var report strings.Builder
		require.NoError(t, f.WriteReport(&report, []Outcome{{"paid", text, text, text}}))

		for _, separator := range ",;\t" {
			records := csv.NewReader(strings.NewReader(report.String()))
			records.Comma, records.LazyQuotes, records.FieldsPerRecord = separator, true, -1
			rows, err := records.ReadAll()
			require.NoError(t, err)
			for _, row := range rows {
				for _, cell := range row {
					assert.NotRegexp(t, `^\s*[=+\-@＝]`, cell, "%q split at %q", text, separator)
				}
			}
		}
	}
}

func TestAReportReplacesOnlyTheLastReport(t *testing.T) {
	dir := t.TempDir()
	orders, report := filepath.Join(dir, "orders.csv"), filepath.Join(dir, "report.csv")
	require.NoError(t, os.WriteFile(orders, []byte(clean), 0o600))
	require.NoError(t, os.WriteFile(report, []byte("old"), 0o600))
	for _, bad := range []string{orders, dir + "/./orders.csv", dir, filepath.Join(dir, "missing", "report.csv")} {
		_, err := CheckReportPath(bad, orders)
		assert.Error(t, err, bad)
	}

	path, err := CheckReportPath(report, orders)
	require.NoError(t, err)
	require.NoError(t, path.Save(read(t, clean, Options{}), []Outcome{{"paid", "wd_1", "clear", ""}, {State: "blocked", CheckStatus: "sanctioned"}}))

	saved, err := os.ReadFile(report)
	require.NoError(t, err)
	assert.Equal(t, "\ufeffid,asset,chain,amount,address,state,withdrawal_id,check_status,detail,line\n"+
		"2291,USDT,ethereum,125.50,0xabc,paid,wd_1,clear,,2\n"+
		"A-7,BTC,bitcoin,1234.125,bc1q,blocked,,sanctioned,,3\n", string(saved))
	info, err := os.Stat(report)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 2, "no draft is left")
}
