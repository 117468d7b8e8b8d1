package main

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"strings"

	"github.com/payonce/payonce"
)

// app is what every command shares: the terminal, the settings and the database.
type app struct {
	in     *bufio.Reader
	out    *checkedWriter // results
	errOut io.Writer      // questions, progress and errors
	getenv func(string) string

	dbFlag, namespaceFlag string
	json                  bool

	db *sql.DB // nil until it is opened

	acted bool // it may have sent or changed something
}

func newApp(in io.Reader, out, errOut io.Writer, getenv func(string) string) *app {
	return &app{in: bufio.NewReader(in), out: &checkedWriter{w: out}, errOut: errOut, getenv: getenv}
}

func (a *app) close() {
	if a.db != nil {
		_ = a.db.Close() // every write is committed already
	}
}

func (a *app) env(name string) string { return strings.TrimSpace(a.getenv(name)) }

func (a *app) namespace() string {
	return cmp.Or(strings.TrimSpace(a.namespaceFlag), a.env("PAYONCE_NAMESPACE"))
}

func (a *app) dbSetting() string { return cmp.Or(strings.TrimSpace(a.dbFlag), a.env("PAYONCE_DB")) }

// config opens the existing database, and returns a configuration with the API
// keys from the environment. A command that sends may adjust it before payonce.New.
func (a *app) config(ctx context.Context) (payonce.Config, error) {
	if a.namespace() == "" {
		return payonce.Config{}, errNoNamespace
	}
	store, err := a.openStore(ctx, mustExist)
	return payonce.Config{Aeses: a.account("AESES"), Leeri: a.account("LEERI"), KeyStore: store}, err
}

var errNoNamespace = errors.New("no namespace: set PAYONCE_NAMESPACE or --namespace to your program's Account.Namespace")

func (a *app) account(provider string) payonce.Account {
	return payonce.Account{
		APIKey:    a.env(provider + "_API_KEY"),
		BaseURL:   a.env(provider + "_BASE_URL"),
		Namespace: a.namespace(),
	}
}
