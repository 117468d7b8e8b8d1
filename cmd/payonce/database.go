package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/payonce/payonce/sqlstore"
)

const (
	connectTimeout = 10 * time.Second
	serverPoolSize = 16
)

// openMode says whether a SQLite file may be made.
type openMode bool

const (
	mustExist openMode = false
	mayCreate openMode = true
)

// openStore connects to the database, until the app is closed. No error quotes a
// setting that could hold a password.
func (a *app) openStore(ctx context.Context, mode openMode) (*sqlstore.Store, error) {
	db, dialect, err := openDatabase(a.dbSetting(), mode)
	if err != nil {
		return nil, err
	}
	a.db = db
	if dialect != sqlstore.SQLite {
		db.SetMaxOpenConns(serverPoolSize)
		db.SetMaxIdleConns(serverPoolSize)
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if err := db.PingContext(ctx); err != nil {
			return nil, fmt.Errorf("cannot reach the database: %w", err)
		}
	}
	return sqlstore.New(db, dialect), nil
}

// connectionString matches what is meant for a server, and must not be taken for
// the name of a file.
var connectionString = regexp.MustCompile(`(?i)://|^[a-z]{2,}:/|^[^/\\]*:([^\\].*)?@|@[^/\\]*:\d|@(tcp|unix)\(|@/|^[^/\\?]*=|[\s;](host|user|password|pwd|dbname)\s*=`)

func openDatabase(setting string, mode openMode) (db *sql.DB, dialect sqlstore.Dialect, err error) {
	scheme, _, _ := strings.Cut(strings.ToLower(setting), "://")
	switch {
	case setting == "":
		err = errors.New("no database: set PAYONCE_DB or --db to a SQLite path, or a postgres:// or mysql:// URL")
	case scheme == "postgres", scheme == "postgresql":
		dialect = sqlstore.Postgres
		db, err = openServer(setting, openPostgres)
	case scheme == "mysql", scheme == "mariadb":
		dialect = sqlstore.MySQL
		db, err = openServer(setting, openMySQL)
	case connectionString.MatchString(setting) && !strings.HasPrefix(setting, "file:"):
		err = errors.New("the database must be a SQLite path, postgres://user:password@host/name or mysql://user:password@host/name")
	default:
		dialect = sqlstore.SQLite
		db, err = openSQLite(setting, mode)
	}
	return db, dialect, err
}

func openServer(setting string, open func(*url.URL) (*sql.DB, error)) (*sql.DB, error) {
	// An @ after the host means that part of a password was read as the host.
	u, err := url.Parse(setting)
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, errors.New("the database's URL is malformed; in a password, write / as %2F, ? as %3F, # as %23 and % as %25")
	}
	// A server's refusal would quote such a name or value, with any password in it.
	if _, err := url.ParseQuery(u.RawQuery); err != nil || strings.Contains(u.Path, "=") {
		return nil, errors.New("the database's URL is malformed; its options go after a ?, with & between them")
	}
	return open(u)
}

func openPostgres(u *url.URL) (*sql.DB, error) {
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		// The outer error quotes the URL, and the inner one names the cause.
		return nil, fmt.Errorf("the PostgreSQL URL is not valid: %w", cmp.Or(errors.Unwrap(err), errors.New("check its options")))
	}
	if !u.Query().Has("default_query_exec_mode") {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec // works behind PgBouncer too
	}
	return stdlib.OpenDB(*config), nil
}

func openMySQL(u *url.URL) (*sql.DB, error) {
	config, err := mysql.ParseDSN("tcp(" + u.Host + ")/?" + u.Query().Encode())
	if err != nil {
		return nil, fmt.Errorf("the MySQL URL is not valid: %w", err)
	}
	// The driver would run any option that it does not know as a SET statement.
	for name := range config.Params {
		if name != "autocommit" {
			return nil, fmt.Errorf("the MySQL URL has an unknown option %q; for TLS, use tls=true", name)
		}
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.DBName = strings.TrimPrefix(u.Path, "/")
	config.Logger = &mysql.NopLogger{}
	if config.DBName == "" {
		return nil, errors.New("the MySQL URL names no database: write mysql://user:password@host/name")
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("the MySQL URL is not valid: %w", err)
	}
	return sql.OpenDB(connector), nil
}

// openSQLite takes a path, or the DSN that a program gives to sql.Open, whose
// options it leaves out.
func openSQLite(setting string, mode openMode) (*sql.DB, error) {
	path, _, _ := strings.Cut(setting, "?")
	if escaped, isURI := strings.CutPrefix(path, "file:"); isURI {
		path, _ = url.PathUnescape(escaped) // empty if malformed
	}
	if path == "" || path == ":memory:" {
		return nil, errors.New("a SQLite database must be a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}

	options := "mode=rw"
	switch info, err := os.Stat(path); {
	case err != nil && mode == mustExist && strings.ContainsAny(setting, "@;"):
		return nil, errors.New("there is no database at that path, which is not shown since it may hold a password")
	case errors.Is(err, fs.ErrNotExist) && mode == mustExist:
		return nil, fmt.Errorf(`there is no database at %s: check the path, or make a new one with "payonce migrate"`, path)
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return nil, fmt.Errorf("cannot make the database: %w", err)
		}
		// Only a new file is put in WAL mode: an existing one is the merchant's.
		options = "mode=rwc&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)"
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory, not a SQLite file", path)
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	return sql.Open("sqlite", uri.String())
}
