package command

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payout"
)

// answerAfter says yes to a command's question, but only once meanwhile has run.
// It requires an exit status, and returns standard error.
func (term terminal) answerAfter(meanwhile func(), status int, args ...string) string {
	term.t.Helper()
	cmd := term.command(args...)
	keyboard, err := cmd.StdinPipe()
	require.NoError(term.t, err)
	pipe, err := cmd.StderrPipe()
	require.NoError(term.t, err)
	require.NoError(term.t, cmd.Start())
	screen := bufio.NewReader(pipe)
	question, err := screen.ReadString(']')
	require.NoError(term.t, err, question)
	meanwhile()
	_, err = io.WriteString(keyboard, "y\n")
	require.NoError(term.t, err)
	rest, _ := io.ReadAll(screen)
	_ = cmd.Wait()
	require.Equal(term.t, status, cmd.ProcessState.ExitCode(), "%s%s", question, rest)
	return question + string(rest)
}

func TestADecisionMadeDuringTheQuestionIsNotUndone(t *testing.T) {
	for name, tt := range map[string]struct{ stop, end []string }{
		"release":         {[]string{"hold", "k"}, []string{"release", "k"}},
		"release --order": {[]string{"hold", "--order", "o"}, []string{"release", "--order", "o"}},
		"resolve":         {[]string{"hold", "k"}, []string{"resolve", "k", "--not-run", "--asked-at", "1m ago"}},
		"resolve --order": {[]string{"hold", "--order", "o"}, []string{"resolve", "--order", "o", "--ran", "wd_9"}},
		"restored --end":  {[]string{"restored"}, []string{"restored", "--end", "--asked-at", "1m ago"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := sqliteShop(t)
			s.anHourAgo(func() {
				s.leave("k", openAndNotRun...)
				s.pay("o", openAndNotRun...)
			})
			stop := func(reason string) { s.run(0, append(tt.stop, "--by", "compliance", "--reason", reason, "--yes")...) }
			end := append(tt.end, "--by", "finance", "--reason", "all is well")

			stop("first cause")
			assert.Contains(t, s.answerAfter(func() { stop("second cause") }, 1, end...), "someone changed this")
			s.anHourLater()
			assert.Regexp(t, `(?s)first cause.*second cause.*Go ahead`, s.answerAfter(func() {}, 0, end...))
		})
	}
}

func TestRescreenCallsNoOrderClearedWithoutItsStatus(t *testing.T) {
	s := sqliteShop(t)
	s.sim.SetCheckStatus("0xabc", "sanctioned")
	require.Equal(t, payout.Blocked, s.pay("2291").State)
	_, err := s.db.DB.Exec(`CREATE TRIGGER down BEFORE UPDATE ON payonce_operations BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	require.NoError(t, err)
	said := s.sender.decide(2, "rescreen", "--order", "2291", "--chain", "ethereum", "--amount", "125.50", "--extra", "memo=77", "--cleared", "clear")
	assert.NotContains(t, said.out, "next run pays")
}

func (s *shop) writeOrders(rows string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, "orders.csv"), []byte("id,asset,chain,amount,address\n"+rows), 0o600))
}

var payOrders = []string{"pay", "orders.csv", "--cleared", "clear", "--wait", "0"}

func TestPayReportsWhatAnotherRunPaidMeanwhile(t *testing.T) {
	s := sqliteShop(t)
	s.sim.SetBalance("1")
	s.writeOrders("a,USDT,tron,10,T1\n")
	s.sender.run(2, append(payOrders, "--yes")...)
	s.sim.SetBalance("100")
	s.writeOrders("a,USDT,tron,10,T1\nb,USDT,tron,10,T2\n")

	s.sender.answerAfter(func() { s.sender.run(0, append(payOrders, "--yes", "--retry-rejected")...) }, 0, payOrders...)
	assert.Equal(t, 2, s.sim.Withdrawals())
}

func TestLostOutputDoesNotReadAsNothingDone(t *testing.T) {
	s := sqliteShop(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = full.Close() }()
	status := func(args ...string) int {
		cmd := s.sender.command(args...)
		cmd.Stdout = full
		_ = cmd.Run()
		return cmd.ProcessState.ExitCode()
	}
	s.writeOrders("a,USDT,tron,10,T1\n")

	assert.Equal(t, 1, status(append(payOrders, "--yes")...))
	assert.Zero(t, s.sim.Requests())
	assert.Equal(t, 2, status(append(payOrders, "--yes", "--json")...))
	assert.Equal(t, 1, s.sim.Withdrawals())
	assert.Equal(t, 2, status("hold", "--order", "b", "--by", "a", "--reason", "b"))
	assert.Equal(t, 2, status("release", "--order", "b", "--by", "a", "--reason", "b", "--yes"))
	assert.Equal(t, 1, status("stats"))
}

func TestNoCommandScreensWithATestKeyBesideALiveOne(t *testing.T) {
	s := sqliteShop(t)
	s.sim.SetCheckStatus("0xabc", "blocked")
	require.Equal(t, payout.Blocked, s.pay("o").State)
	s.leave("k", openAndNotRun...)
	requests := s.sim.Requests()

	for _, aeses := range []string{aesesKey, "unmarked", ""} {
		mixed := s.with("AESES_API_KEY="+aeses, "LEERI_API_KEY=lk_test_1")
		for _, o := range []output{
			mixed.decide(1, "rescreen", "--order", "o", "--chain", "ethereum", "--amount", "125.50", "--extra", "memo=77", "--cleared", "clear"),
			mixed.decide(1, "resume", "k"),
			mixed.run(1, "recover", "--yes"),
		} {
			assert.Contains(t, o.err, "LEERI_API_KEY is a test key")
		}
	}
	assert.Equal(t, requests, s.sim.Requests())
}

func TestPractisingWithLiveKeysRecordsNoPayoutAndNoCheck(t *testing.T) {
	s := sqliteShop(t)
	practice := s.serve("simulate")
	s.sim.SetCheckStatus("T1", "blocked")
	s.writeOrders("a,USDT,tron,10,T1\n")
	pay := append(payOrders, "--yes")

	assert.Contains(t, s.sender.with("AESES_BASE_URL="+practice, "LEERI_BASE_URL="+practice).run(2, pay...).err, "only test keys")
	for key, status := range map[string]int{leeriKey: 2, "sk_test_1": 1} {
		s.sender.with("LEERI_BASE_URL="+practice, "LEERI_API_KEY="+key).run(status, pay...)
	}
	assert.Contains(t, s.sender.run(2, pay...).out, "1 blocked")
	assert.Zero(t, s.sim.Withdrawals())
}
