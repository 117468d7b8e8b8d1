// Package payfile tests "payonce pay" by running the built command.
package payfile

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce/integration/internal/built"
	"github.com/payonce/payonce/payoncetest"
)

const header = "id,asset,chain,amount,address\n"

func TestMain(m *testing.M) { built.Main(m) }

// shop is a folder with orders.csv, a migrated database and a simulator.
type shop struct {
	*testing.T
	sim *payoncetest.Simulator
	dir string
	env []string
}

func newShop(t *testing.T, orders string) *shop { return newShopOn(t, "shop.db", orders) }

func newShopOn(t *testing.T, db, orders string) *shop {
	s := &shop{T: t, sim: payoncetest.NewSimulator(), dir: t.TempDir()}
	server := s.sim.Listen()
	t.Cleanup(server.Close)
	s.env = []string{
		"PAYONCE_DB=" + db, "PAYONCE_NAMESPACE=shop",
		"AESES_API_KEY=sk_test_aeses_key", "AESES_BASE_URL=" + server.URL,
		"LEERI_API_KEY=sk_test_leeri_key", "LEERI_BASE_URL=" + server.URL,
	}
	s.write(orders)
	s.start("", "migrate").exits(0)
	return s
}

func (s *shop) write(orders string) {
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, "orders.csv"), []byte(orders), 0o600))
}

// manyOrders gives each of n orders an address of its own.
func manyOrders(n int) string {
	var text strings.Builder
	text.WriteString(header)
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, "order-%d,%s,ethereum,%d.%02d,%s\n", i, []string{"USDT", "USDC", "DAI"}[i%3], 1+i%199, i%97, address(i))
	}
	return text.String()
}

func address(i int) string { return fmt.Sprintf("0x%040x", i) }

type process struct {
	*testing.T
	cmd            *exec.Cmd
	stdout, stderr strings.Builder
}

func (s *shop) start(input string, args ...string) *process {
	ctx, cancel := context.WithTimeout(s.Context(), 10*time.Minute)
	s.Cleanup(cancel)
	p := &process{T: s.T, cmd: exec.CommandContext(ctx, built.Command, args...)}
	p.cmd.Dir, p.cmd.Env = s.dir, s.env
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(input), &p.stdout, &p.stderr
	require.NoError(s, p.cmd.Start())
	return p
}

var payArgs = []string{"pay", "orders.csv", "--cleared", "clear", "--report", "report.csv"}

func (s *shop) pay(flags ...string) *process {
	return s.start("", append(append(payArgs, "--yes"), flags...)...)
}

// exits waits for the given status, and returns all that was printed.
func (p *process) exits(status int) string {
	p.Helper()
	_ = p.cmd.Wait()
	output := p.stdout.String() + p.stderr.String()
	require.Equal(p, status, p.cmd.ProcessState.ExitCode(), output)
	return output
}

func (s *shop) waitFor(condition func() bool) {
	s.Helper()
	require.Eventually(s, condition, 5*time.Minute, time.Millisecond)
}

// report returns the report's rows, by column.
func (s *shop) report() (rows []map[string]string) {
	text, err := os.ReadFile(filepath.Join(s.dir, "report.csv"))
	require.NoError(s, err)
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(string(text), "\ufeff"))).ReadAll()
	require.NoError(s, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *shop) states() map[string]int {
	counts := map[string]int{}
	for _, row := range s.report() {
		counts[row["state"]]++
	}
	return counts
}

// withdrawals returns what the simulator paid, by address, and fails the test if
// it paid an address twice or before checking it.
func (s *shop) withdrawals() map[string]map[string]string {
	checked, paid := map[string]bool{}, map[string]map[string]string{}
	for _, effect := range s.sim.AllEffects() {
		var body map[string]string
		require.NoError(s, json.Unmarshal(effect.Body, &body))
		to := body["address"]
		if effect.Path != "/v1/withdrawals" {
			checked[to] = true
			continue
		}
		require.True(s, checked[to], "%s was paid unchecked", to)
		require.Nil(s, paid[to], "%s was paid twice", to)
		body["withdrawal_id"] = effect.ID
		paid[to] = body
	}
	return paid
}

// reportMatchesEffects checks that the paid rows are exactly the withdrawals made.
func (s *shop) reportMatchesEffects() {
	s.Helper()
	withdrawals := s.withdrawals()
	for _, row := range s.report() {
		withdrawal, made := withdrawals[row["address"]]
		require.Equal(s, made, row["state"] == "paid", row)
		assert.Subset(s, row, withdrawal)
		delete(withdrawals, row["address"])
	}
	assert.Empty(s, withdrawals)
}
