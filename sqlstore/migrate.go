package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

// In these files a semicolon always ends a statement, even within a comment.
// MySQL cannot roll a schema change back, so each must be safe to repeat.
//
//go:embed schema
var schemaFiles embed.FS

// Migrations returns the SQL that [Store.Migrate] runs, for use with your own
// migration tool. The first script makes schema version 1, and each later one
// the next version. A released script never changes. The same scripts are in
// this package's schema directory.
func (d Dialect) Migrations() []string {
	if spec := dialects[d]; spec != nil {
		return spec.migrations()
	}
	return nil
}

func (d *dialect) migrations() []string {
	// Neither call can fail: the pattern is well formed and the files are embedded.
	names, _ := fs.Glob(schemaFiles, "schema/"+d.name+"/*.sql")
	scripts := make([]string, len(names))
	for i, name := range names {
		script, _ := schemaFiles.ReadFile(name)
		scripts[i] = string(script)
	}
	return scripts
}

// Migrate creates or upgrades the store's tables. It is safe to repeat, to run
// from many processes at once, and to run again after a crash. On an up-to-date
// database it only reads. It refuses a schema made by a newer release.
func (s *Store) Migrate(ctx context.Context) error {
	return describe(ctx, "migrate", s.migrate(ctx))
}

func (s *Store) migrate(ctx context.Context) error {
	if err := s.checkArguments(); err != nil {
		return err
	}
	if err := s.readSettings(ctx); err != nil {
		return err
	}
	version, err := s.schemaVersion(ctx)
	if err != nil {
		return err
	}
	for _, script := range s.dialect.migrations()[version:] {
		err := s.retry(ctx, func() error {
			return s.transact(ctx, func(conn *sql.Conn) error { return runScript(ctx, conn, script) })
		})
		if err != nil {
			return err
		}
	}
	return s.open(ctx)
}

// runScript sends one statement at a time, which every driver accepts.
func runScript(ctx context.Context, conn *sql.Conn, script string) error {
	for query := range strings.SplitSeq(script, ";") {
		if query = strings.TrimSpace(query); query == "" {
			continue
		}
		if _, err := conn.ExecContext(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// schemaVersion returns the database's schema version, 0 if it has none, or an
// error if it is newer than this release.
func (s *Store) schemaVersion(ctx context.Context) (int, error) {
	var version int
	err := s.retry(ctx, func() error {
		var tables int
		if err := s.db.QueryRowContext(ctx, s.dialect.countSchemaTables).Scan(&tables); err != nil || tables == 0 {
			return err
		}
		return s.db.QueryRowContext(ctx, `SELECT coalesce(max(version), 0) FROM payonce_schema WHERE version > 0`).Scan(&version)
	})
	if known := len(s.dialect.migrations()); err == nil && version > known {
		err = fmt.Errorf("the database has schema version %d, newer than this release's %d: upgrade payonce", version, known)
	}
	return version, err
}
