package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"slices"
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
	if spec := d.describe(true); spec != nil {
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
	err := s.checkArguments()
	if err == nil {
		err = s.promptly(ctx, func() error { return s.migrate(ctx) })
	}
	return s.methodError(ctx, "migrate", err)
}

func (s *Store) migrate(ctx context.Context) error {
	if err := s.checkSettings(ctx); err != nil {
		return err
	}
	version, err := s.schemaVersion(ctx)
	if err != nil {
		return err
	}
	for _, script := range s.dialect.migrations()[version:] {
		if err := s.dialect.retry(ctx, func() error { return s.runScript(ctx, script) }); err != nil {
			return err
		}
	}
	return s.open(ctx)
}

// runScript sends one statement at a time, which every driver accepts.
func (s *Store) runScript(ctx context.Context, script string) error {
	queries := strings.Split(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";")
	return s.pool.withConn(ctx, func(conn *sql.Conn) error {
		return transact(ctx, conn, slices.Concat(s.dialect.beforeWrite, s.dialect.begin), func(commit func() error) error {
			if err := execAll(ctx, conn, queries); err != nil {
				return err
			}
			return commit()
		})
	})
}

// schemaVersion returns the database's schema version, 0 if it has none, or an
// error if it is newer than this release.
func (s *Store) schemaVersion(ctx context.Context) (int, error) {
	var tables, version int
	if err := readRow(ctx, s.engine, s.dialect.countSchemaTables, &tables); err != nil || tables == 0 {
		return 0, err
	}
	err := readRow(ctx, s.engine, `SELECT coalesce(max(version), 0) FROM payonce_schema WHERE version > 0`, &version)
	if known := len(s.dialect.migrations()); err == nil && version > known {
		err = permanentf("the database has schema version %d, newer than this release's %d: upgrade payonce", version, known)
	}
	return version, err
}
