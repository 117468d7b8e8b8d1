package sqlstore

import (
	"context"
	"runtime"
)

func sqliteDialect(durable bool) *dialect {
	d := &dialect{
		name:      "sqlite",
		newEngine: newSQLiteFile,

		insert:      plainInsert + ` ON CONFLICT (id) DO NOTHING`,
		swap:        plainUpdate + `WHERE id = ? AND version = ?`,
		get:         selectRecord + `WHERE id = ?`,
		listAll:     selectPage + `WHERE ` + plainIDRange,
		listByLabel: selectPage + `INDEXED BY payonce_operations_label WHERE label <> '' AND label = ? AND ` + plainIDRange,
		prepare:     true,

		getMany: func(ids []string) statement { return whereIDIn(selectRecord, ids, "") },

		checkSettings:     checkSQLite,
		countSchemaTables: `SELECT count(*) FROM sqlite_master WHERE name = 'payonce_schema'`,
		begin:             []string{`BEGIN IMMEDIATE`},

		// These are SQLite's own words for its result codes.
		contended: errorMarks{"database is locked", "database table is locked", "locking protocol"},
		badRecord: errorMarks{"constraint failed", "string or blob too big", "database or disk is full"},
		badSetup:  errorMarks{"SQL logic error: no such table", "file is not a database"},
	}
	d.writeMany = func(ctx context.Context, q querier, batch []*request) error {
		for _, w := range batch {
			if err := d.writeOne(ctx, q, w); err != nil {
				return err
			}
		}
		return nil
	}
	if durable {
		// EXTRA is the highest level. It also flushes the removal of a rollback
		// journal, and in WAL mode is the same as FULL.
		d.beforeWrite = []string{`PRAGMA synchronous = EXTRA`}
		if runtime.GOOS == "darwin" { // where a plain fsync stops at the drive's cache
			d.beforeWrite = append(d.beforeWrite, `PRAGMA fullfsync = ON`)
		}
	}
	return d
}

func checkSQLite(ctx context.Context, s *Store) (limits, error) {
	var pathless, inMemory bool
	var journal string
	// An empty path gives a temporary file. If options follow it, the driver
	// takes them for the name of a file in the working directory.
	err := readRow(ctx, s.engine, `SELECT file = '' AND journal_mode <> 'memory' OR file GLOB '*/[?]*=*', file = '', journal_mode
		FROM pragma_database_list, pragma_journal_mode WHERE name = 'main'`, &pathless, &inMemory, &journal)
	switch {
	case err != nil:
	case pathless:
		err = permanentf("the database's path is empty, so records would be lost: give sql.Open a file")
	case inMemory && s.durable:
		err = notDurable("the database is in memory", "give sql.Open a file")
	case inMemory && s.pool.db.Stats().MaxOpenConnections != 1:
		err = permanentf("each connection has its own database in memory: call SetMaxOpenConns(1), or give sql.Open a file")
	case s.durable && (journal == "off" || journal == "memory"):
		err = notDurable("journal_mode is "+journal, "use WAL")
	}
	return limits{}, err
}
