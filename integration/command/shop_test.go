// Package command builds the payonce command and drives it as a person or a script
// would, on each kind of database. Effects are counted at the simulator.
package command

import (
	"bufio"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/integration/internal/built"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
	"github.com/payonce/payonce/sqlstore"
)

const (
	namespace = "shop-live"
	aesesKey  = "sk_live_simulated_aeses"
	leeriKey  = "sk_live_simulated_leeri"
)

func TestMain(m *testing.M) { built.Main(m) }

// terminal runs the command with nothing in its environment but env.
type terminal struct {
	t     *testing.T
	dir   string
	env   []string
	typed string
}

func newTerminal(t *testing.T) terminal { return terminal{t: t, dir: t.TempDir()} }

func (term terminal) with(env ...string) terminal {
	term.env = append(append([]string{}, term.env...), env...)
	return term
}

func (term terminal) typing(text string) terminal { term.typed = text; return term }

func (term terminal) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(term.t.Context(), built.Command, args...)
	cmd.Dir, cmd.Env = term.dir, append([]string{"HOME=" + term.dir}, term.env...)
	return cmd
}

type output struct{ out, err string }

// run requires an exit status, and that no API key was printed.
func (term terminal) run(status int, args ...string) output {
	term.t.Helper()
	var out, errOut strings.Builder
	cmd := term.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(term.typed), &out, &errOut
	err := cmd.Run()
	require.Equal(term.t, status, cmd.ProcessState.ExitCode(), "payonce %q: %v\n%s%s", args, err, &out, &errOut)
	require.NotContains(term.t, out.String()+errOut.String(), "sk_live_simulated")
	return output{out.String(), errOut.String()}
}

// decide runs a command with a note and --yes.
func (term terminal) decide(status int, args ...string) output {
	term.t.Helper()
	return term.run(status, append(args, "--by", "on-call", "--reason", "ticket 4471", "--yes")...)
}

// serve starts a command that prints a URL, and requires a clean stop on Ctrl-C.
func (term terminal) serve(args ...string) string {
	term.t.Helper()
	cmd := term.command(args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute
	out, err := cmd.StdoutPipe()
	require.NoError(term.t, err)
	require.NoError(term.t, cmd.Start())
	term.t.Cleanup(func() {
		_ = cmd.Wait()
		require.Zero(term.t, cmd.ProcessState.ExitCode())
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(term.t, err)
	require.Regexp(term.t, `^http://127\.0\.0\.1:\d+\n$`, line)
	return strings.TrimSpace(line)
}

func decode[T any](t *testing.T, o output) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(o.out), &v), o.out)
	return v
}

type operation struct {
	RecordID         string `json:"record_id"`
	ResourceID       string `json:"resource_id"`
	Key, State       string
	Amount           string
	Held, Unreported bool
	Decisions        []struct{ Action, By, Reason string }
}

// shop is a merchant's program and its database, with a terminal beside them. The
// terminal has no API keys; sender has.
type shop struct {
	terminal
	sender terminal
	db     *testdb.Database
	sim    *payoncetest.Simulator
	url    string
	client *payonce.Client
	payer  *payout.Payer
}

func eachShop(t *testing.T, test func(*testing.T, *shop)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) { test(t, newShop(t, db)) })
}

func sqliteShop(t *testing.T) *shop {
	t.Parallel()
	return newShop(t, testdb.New(t, sqlstore.SQLite))
}

func newShop(t *testing.T, db *testdb.Database) *shop {
	s := &shop{db: db, sim: payoncetest.NewSimulator()}
	server := s.sim.Listen()
	t.Cleanup(server.Close)
	s.url = server.URL
	s.terminal = newTerminal(t).with("PAYONCE_DB="+setting(t, db), "PAYONCE_NAMESPACE="+namespace, "AESES_BASE_URL="+s.url, "LEERI_BASE_URL="+s.url)
	s.sender = s.with("AESES_API_KEY="+aesesKey, "LEERI_API_KEY="+leeriKey)
	s.run(0, "migrate")
	s.use(sqlstore.New(db.DB, db.Dialect))
	return s
}

// setting is the database as PAYONCE_DB names it.
func setting(t *testing.T, db *testdb.Database) string {
	if db.Dialect != sqlstore.MySQL {
		return db.DSN
	}
	dsn, err := mysql.ParseDSN(db.DSN)
	require.NoError(t, err)
	return (&url.URL{Scheme: "mysql", User: url.UserPassword(dsn.User, dsn.Passwd), Host: dsn.Addr, Path: dsn.DBName}).String()
}

// use restarts the merchant's program on a store.
func (s *shop) use(store payonce.KeyStore) {
	var err error
	s.client, err = payonce.New(payonce.Config{
		Aeses:     payonce.Account{APIKey: aesesKey, Namespace: namespace, BaseURL: s.url},
		Leeri:     payonce.Account{APIKey: leeriKey, Namespace: namespace, BaseURL: s.url},
		KeyStore:  store,
		Transport: s.sim,
		Retry:     payonce.RetryPolicy{MaxAttempts: 2},
	})
	require.NoError(s.t, err)
	s.payer, err = payout.New(s.client, payout.Policy{Cleared: []string{"clear"}})
	require.NoError(s.t, err)
}

// anHourAgo leaves the records of the program's calls as if an hour had passed, so
// that no request of theirs can still land.
func (s *shop) anHourAgo(calls func()) {
	past, store := payoncetest.NewMemoryStore(), sqlstore.New(s.db.DB, s.db.Dialect)
	s.use(past)
	calls()
	require.NoError(s.t, past.Backdate(time.Hour))
	records, err := past.List(s.t.Context(), payonce.Query{Before: "~", Limit: 1000})
	require.NoError(s.t, err)
	for _, r := range records {
		r.Version = 1
		_, err := store.Insert(s.t.Context(), r)
		require.NoError(s.t, err)
	}
	s.use(store)
}

// anHourLater ages every record that is stored.
func (s *shop) anHourLater() {
	ctx, past, store := s.t.Context(), payoncetest.NewMemoryStore(), sqlstore.New(s.db.DB, s.db.Dialect)
	records, err := store.List(ctx, payonce.Query{Before: "~", Limit: 1000})
	require.NoError(s.t, err)
	for _, r := range records {
		r.Version = 1
		_, err := past.Insert(ctx, r)
		require.NoError(s.t, err)
	}
	require.NoError(s.t, past.Backdate(time.Hour))
	for _, r := range records {
		aged, _, _ := past.Get(ctx, r.ID)
		aged.Version = r.Version + 1
		_, err := store.Swap(ctx, aged)
		require.NoError(s.t, err)
	}
}

// What a withdrawal meets, named for how it then stands.
var (
	parkedAndRan    = []payoncetest.Fault{payoncetest.StoredErrorAfter}
	parkedAndNotRun = []payoncetest.Fault{payoncetest.StoredErrorBefore}
	openAndRan      = []payoncetest.Fault{payoncetest.AnswerLost, payoncetest.AnswerLost}
	openAndNotRun   = []payoncetest.Fault{payoncetest.RequestLost, payoncetest.RequestLost}
)

func (s *shop) withdraw(key string, faults ...payoncetest.Fault) (*payonce.Withdrawal, error) {
	s.sim.Script(faults...)
	return s.client.Withdrawals.Create(s.t.Context(), payonce.WithdrawalParams{
		Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc",
	}, payonce.WithKey(key))
}

// leave makes a withdrawal for the sake of its record.
func (s *shop) leave(key string, faults ...payoncetest.Fault) {
	_, err := s.withdraw(key, faults...)
	require.Equal(s.t, len(faults) > 0, err != nil, err)
}

func (s *shop) pay(id string, faults ...payoncetest.Fault) payout.Result {
	s.sim.ScriptPath("/v1/withdrawals", faults...)
	result, _ := s.payer.Pay(s.t.Context(), payout.Order{
		ID: id, Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc", Extra: map[string]any{"memo": "77"},
	})
	return result
}

func (s *shop) show(status int, text string) operation {
	s.t.Helper()
	ops := decode[[]operation](s.t, s.run(status, "show", text, "--json"))
	require.Len(s.t, ops, 1)
	return ops[0]
}

func (s *shop) listed(flags ...string) (keys []string) {
	s.t.Helper()
	for _, op := range decode[[]operation](s.t, s.run(0, append([]string{"list", "--json"}, flags...)...)) {
		keys = append(keys, op.Key)
	}
	return keys
}
