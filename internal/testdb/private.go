package testdb

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/sqlstore"
)

// PrivatePostgres is a PostgreSQL server that belongs to one test, which may
// crash or reconfigure it. Its Database is the server's "postgres".
type PrivatePostgres struct {
	*Database
	home    serverHome
	options string
}

// StartPostgres starts a server with settings spelled "name=value".
func StartPostgres(tb testing.TB, settings ...string) *PrivatePostgres {
	tb.Helper()
	port := freePort(tb)
	p := &PrivatePostgres{
		Database: &Database{Dialect: sqlstore.Postgres, Driver: "pgx", DSN: "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable"},
		home:     newServerHome(tb),
		options:  "-p " + port + " -c listen_addresses=127.0.0.1 -c unix_socket_directories=",
	}
	for _, setting := range settings {
		p.options += " -c " + setting
	}
	p.home.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
	tb.Cleanup(func() { _ = p.home.command("pg_ctl", "stop", "-D", "data", "-m", "immediate").Run() })
	p.Start()
	p.DB = p.Open(tb)
	return p
}

// Start starts the server after Stop or Crash, and waits until it answers.
func (p *PrivatePostgres) Start() {
	p.home.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", p.options)
}

// Stop shuts the server down in good order, ending every session.
func (p *PrivatePostgres) Stop() { p.home.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "fast") }

// Crash ends the server's processes at once. What they had not written is lost.
func (p *PrivatePostgres) Crash() {
	p.home.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")
}

// StartAsStandby starts a stopped server as a read-only replica of nothing.
func (p *PrivatePostgres) StartAsStandby() {
	p.home.run("touch", "data/standby.signal")
	p.Start()
}

// StartMariaDB starts a server that belongs to one test, with options spelled
// "--name=value", and returns a database on it.
func StartMariaDB(tb testing.TB, options ...string) *Database {
	tb.Helper()
	home, port := newServerHome(tb), freePort(tb)
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(home.dir, "data"), "--innodb-log-file-size=8M"}
	home.run("mariadb-install-db", append(common, "--auth-root-authentication-method=normal")...)
	common = append(common, "--socket=socket", "--bind-address=127.0.0.1", "--port="+port)
	server := home.command("mariadbd", append(common, options...)...)
	require.NoError(tb, server.Start())
	tb.Cleanup(func() {
		assert.NoError(tb, server.Process.Kill())
		_ = server.Wait() // it reports the kill
	})
	d := &Database{Dialect: sqlstore.MySQL, Driver: "mysql", DSN: "root@tcp(127.0.0.1:" + port + ")/test"}
	d.DB = d.Open(tb)
	require.Eventually(tb, func() bool { return d.DB.Ping() == nil }, time.Minute, 50*time.Millisecond, "MariaDB did not start")
	return d
}

// serverHome is a directory in which a server's programs run.
type serverHome struct {
	tb  testing.TB
	dir string
}

// nobody is the user who runs the servers for root, which PostgreSQL refuses.
const nobody = 65534

func newServerHome(tb testing.TB) serverHome {
	dir, err := os.MkdirTemp("", "payonce-server-") // only its owner can enter a TempDir
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, os.RemoveAll(dir)) })
	if os.Geteuid() == 0 {
		require.NoError(tb, os.Chown(dir, nobody, nobody))
	}
	return serverHome{tb, dir}
}

func (h serverHome) command(program string, args ...string) *exec.Cmd {
	h.tb.Helper()
	argv := append([]string{findProgram(h.tb, program)}, args...)
	if os.Geteuid() == 0 {
		argv = append([]string{"setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups"}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = h.dir
	return cmd
}

func (h serverHome) run(program string, args ...string) {
	h.tb.Helper()
	output, err := h.command(program, args...).CombinedOutput()
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(h.dir, "log"))
		h.tb.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, output, log)
	}
}

// findProgram also looks where Debian keeps server programs, off a user's PATH.
func findProgram(tb testing.TB, name string) string {
	tb.Helper()
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	for _, candidate := range append(candidates, name, "/usr/sbin/"+name) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	unavailable(tb, "%s is not installed; scripts/servers.sh start installs it", name)
	return ""
}

func freePort(tb testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	require.NoError(tb, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
