package command

import (
	"bufio"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
)

func TestAMistypedNamespaceOrDatabaseIsAnError(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.leave("paid")
		unmigrated := setting(t, testdb.New(t, s.db.Dialect))
		for _, args := range [][]string{{"stats"}, {"list", "--json"}, {"show", "paid"}, {"hold", "--order", "1", "--by", "a", "--reason", "b"}} {
			o := s.with("PAYONCE_NAMESPACE=shop-liv").run(1, args...)
			assert.Contains(t, o.err, `no namespace "shop-liv"`)
			assert.Empty(t, o.out)
			assert.Contains(t, s.with("PAYONCE_DB="+unmigrated).run(1, args...).err, "payonce migrate")
		}
		assert.Contains(t, s.with("PAYONCE_NAMESPACE=").run(1, "stats").err, "--namespace")
		assert.Contains(t, s.with("PAYONCE_DB=").run(1, "stats").err, "--db")
	})
}

func TestOnlyMigrateMakesAFile(t *testing.T) {
	t.Parallel()
	const name = "my shop #1 100%.db"
	term := newTerminal(t).with("PAYONCE_NAMESPACE=" + namespace)
	assert.Contains(t, term.run(1, "stats", "--db", name).err, "no database at")
	term.run(1, "migrate", "--db", ":memory:")
	term.run(1, "migrate", "--db", "no/such/folder.db")
	files, err := os.ReadDir(term.dir)
	require.NoError(t, err)
	assert.Empty(t, files)

	term.run(0, "migrate", "--db", name)
	assert.FileExists(t, filepath.Join(term.dir, name))
	term.run(0, "migrate", "--db", "shop.db")
	term.run(0, "stats", "--db", "file:shop.db?_pragma=busy_timeout(5000)")

	require.NoError(t, os.WriteFile(filepath.Join(term.dir, "orders.csv"), []byte(strings.Repeat("id,amount\n", 100)), 0o600))
	assert.Contains(t, term.run(1, "stats", "--db", "orders.csv").err, "not a database")
}

func TestNoPasswordIsPrinted(t *testing.T) {
	t.Parallel()
	// A server that hangs up on everyone.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()

	term := newTerminal(t)
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	for _, form := range []string{
		"postgres://shop:hunter2@HOST/shop", "postgres://shop@HOST/shop?password=hunter2",
		"postgres://shop:hunter2@HOST/shop?sslmode=wrong", "postgres://shop:hunter2%zz@HOST/shop",
		"postgres://shop:x/hunter2@HOST/shop", "postgress://shop:hunter2@HOST/shop", "postgres:/shop:hunter2@HOST/shop",
		"mysql://shop:hunter2@HOST/shop", "mysql://shop@HOST/shop?password=hunter2", "mysql://shop:hunter2@tcp(HOST)/shop",
		"shop:hunter2@tcp(HOST)/shop", "host=" + host + " port=" + port + " password=hunter2",
		"shop:x/hunter2@HOST/shop", "shop/hunter2@HOST", "Server=HOST;Database=shop;Uid=shop;Pwd=hunter2", "PWD=hunter2",
		"postgres://HOST/shop&password=x hunter2", "postgres://HOST/shop?sslmode=disable;password=x hunter2", "mysql://HOST/shop;pwd=hunter2",
	} {
		db := strings.ReplaceAll(form, "HOST", listener.Addr().String())
		for _, o := range []output{term.run(1, "migrate", "--db", db), term.run(1, "stats", "--namespace", "n", "--db", db), term.run(1, db), term.with("PAYONCE_DB="+db).run(0, "--help")} {
			assert.NotContains(t, o.out+o.err, "hunter2", form)
		}
	}
	files, err := os.ReadDir(term.dir)
	require.NoError(t, err)
	assert.Empty(t, files, "a connection string was taken for a file's name")
}

func TestAKeyAtBothProvidersIsNotGuessedAt(t *testing.T) {
	s := sqliteShop(t)
	s.leave("k", openAndNotRun...)
	_, err := s.client.Checks.Create(t.Context(), payonce.CheckParams{Subject: "address", Asset: "USDT", Address: "0xabc"}, payonce.WithKey("k"))
	require.NoError(t, err)
	assert.Len(t, decode[[]operation](t, s.run(2, "show", "k", "--json")), 2)
	assert.Contains(t, s.decide(1, "hold", "k").err, namespace+"/aeses/k")
	assert.Empty(t, s.listed("--held"))
}

func TestStoredTextStaysText(t *testing.T) {
	s := sqliteShop(t)
	s.leave("k", openAndNotRun...)
	s.run(0, "hold", "k", "--by", "a\x1b[2Jb", "--reason", "x\nIt went out.\u202e\u009by")
	for _, args := range [][]string{{"show", "k"}, {"show", "k", "--json"}} {
		out := s.run(2, args...).out
		assert.False(t, strings.ContainsAny(out, "\x1b\u202e\u009b"), out)
		assert.NotContains(t, out, "\nIt went out.")
	}
}

func TestACorruptRecordIsListedAndHidesNoOther(t *testing.T) {
	s := sqliteShop(t)
	s.leave("a", openAndNotRun...)
	s.leave("b")
	_, err := s.db.DB.Exec(`UPDATE payonce_operations SET data = x'00' WHERE id LIKE '%/a'`)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)aeses/a .*unreadable.*\nb .*succeeded`, s.run(2, "list").out)
	assert.Contains(t, s.run(2, "stats").out, "unreadable")
	assert.Contains(t, s.run(1, "show", "a").err, "corrupt")
}

func TestCtrlCStopsAQuestionAndAPass(t *testing.T) {
	s := sqliteShop(t)
	s.leave("k", openAndNotRun...)

	asking := s.sender.command("recover")
	_, err := asking.StdinPipe()
	require.NoError(t, err)
	question, err := asking.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, asking.Start())
	_, err = bufio.NewReader(question).ReadString(']')
	require.NoError(t, err)
	require.NoError(t, asking.Process.Signal(os.Interrupt))
	require.Error(t, asking.Wait())
	assert.Equal(t, 1, asking.ProcessState.ExitCode())
	assert.Zero(t, s.sim.Requests())

	s.sim.Script(payoncetest.Slow(time.Hour))
	sending := s.sender.command("recover", "--yes")
	require.NoError(t, sending.Start())
	require.Eventually(t, func() bool { return s.sim.Requests() > 0 }, time.Minute, 10*time.Millisecond)
	require.NoError(t, sending.Process.Signal(os.Interrupt))
	require.Error(t, sending.Wait())
	assert.Equal(t, 1, sending.ProcessState.ExitCode())

	// It signed off, so the next pass does not wait out its deadline.
	s.sender.run(0, "recover", "--yes", "--timeout", "20s")
	assert.Equal(t, 1, s.sim.Withdrawals())
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	for name := range strings.FieldsSeq("migrate stats list show hold release resolve resume recover rescreen restored prune console simulate") {
		assert.Contains(t, term.run(0, name, "--help").out, "Examples:\n  payonce "+name)
	}
	assert.Contains(t, term.run(1, "stat").err, "stats")
	assert.Contains(t, term.run(1, "list", "--state", "stuck").err, "parked")
	assert.Contains(t, term.run(0, "--version").out, "payonce version ")
}
