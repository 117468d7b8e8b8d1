package sqlstore

import (
	"errors"
	"fmt"
	"strings"
)

// Dialect names the kind of database behind a *sql.DB.
type Dialect int

// The supported databases, with the drivers that they are tested on.
const (
	SQLite   Dialect = iota + 1 // modernc.org/sqlite
	Postgres                    // github.com/jackc/pgx/v5/stdlib
	MySQL                       // github.com/go-sql-driver/mysql; also for MariaDB
)

// String returns "sqlite", "postgres" or "mysql".
func (d Dialect) String() string {
	if spec := dialects[d]; spec != nil {
		return spec.name
	}
	return fmt.Sprintf("Dialect(%d)", int(d))
}

// statement names one of the queries that serve the KeyStore methods.
type statement int

const (
	insertRecord statement = iota // id, version, label, data
	swapRecord                    // version, label, data, id, old version
	getRecord                     // id
	listAll                       // after, before, limit
	listByLabel                   // label, after, before, limit
	statementCount
)

// dialect is everything that differs between databases.
type dialect struct {
	name    string
	queries [statementCount]string

	// countSchemaTables gives 1 if payonce_schema exists, and otherwise 0.
	countSchemaTables string
	// settings gives whether autocommit is on and the most bytes in a
	// statement. It is empty where neither can get in the way.
	settings string
	// pathless gives whether the database was opened with an empty path. It is
	// empty where there is no such thing.
	pathless string
	// begin opens a transaction in which the schema can be changed safely.
	begin []string

	// prepare is set where the driver keeps no statement cache of its own.
	prepare bool
	// oneWriter is set where a write locks the whole database.
	oneWriter bool

	// contended lists the errors of a statement that had no effect because of
	// a rival, and can simply be run again.
	contended errorMarks
	// duplicate lists the errors by which an insert says that the ID is taken.
	duplicate errorMarks
}

// selectPage leaves out data over 32 KiB, so that a page stays small.
const selectPage = `SELECT id, version, label, CASE WHEN length(data) <= 32768 THEN data END FROM payonce_operations `

// The queries that SQLite and MySQL spell alike.
const (
	plainInsert  = `INSERT INTO payonce_operations (id, version, label, data) VALUES (?, ?, ?, ?)`
	plainSwap    = `UPDATE payonce_operations SET version = ?, label = ?, data = ? WHERE id = ? AND version = ?`
	plainGet     = `SELECT id, version, label, data FROM payonce_operations WHERE id = ?`
	plainIDRange = `id > ? AND id < ? ORDER BY id LIMIT ?`
)

var dialects = map[Dialect]*dialect{
	SQLite: {
		name: "sqlite",
		queries: [...]string{
			insertRecord: plainInsert + ` ON CONFLICT (id) DO NOTHING`,
			swapRecord:   plainSwap,
			getRecord:    plainGet,
			listAll:      selectPage + `WHERE ` + plainIDRange,
			listByLabel:  selectPage + `INDEXED BY payonce_operations_label WHERE label <> '' AND label = ? AND ` + plainIDRange,
		},
		countSchemaTables: `SELECT count(*) FROM sqlite_master WHERE name = 'payonce_schema'`,
		// An empty path gives a temporary file. If options follow it, the driver
		// takes them for the name of a file in the working directory.
		// ":memory:" has no file either, but nobody gets that from an unset variable.
		pathless: `SELECT file = '' AND journal_mode <> 'memory' OR file GLOB '*/[?]*=*'
			FROM pragma_database_list, pragma_journal_mode WHERE name = 'main'`,
		begin:     []string{`BEGIN IMMEDIATE`},
		prepare:   true,
		oneWriter: true,
		// SQLite's own words for SQLITE_BUSY and SQLITE_LOCKED.
		contended: errorMarks{"database is locked", "database table is locked"},
	},
	Postgres: {
		name: "postgres",
		queries: [...]string{
			insertRecord: `INSERT INTO payonce_operations (id, version, label, data) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO NOTHING`,
			swapRecord:   `UPDATE payonce_operations SET version = $1, label = $2, data = $3 WHERE id = $4 AND version = $5`,
			getRecord:    `SELECT id, version, label, data FROM payonce_operations WHERE id = $1`,
			listAll:      selectPage + `WHERE id > $1 AND id < $2 ORDER BY id LIMIT (SELECT $3::bigint)`,
			// With "label = $1" the primary key would give the order too, and the
			// planner may then walk the whole table. A limit that it cannot see
			// keeps it from sorting every match for each page.
			listByLabel: selectPage + `WHERE label <> '' AND label = ANY (ARRAY[$1::text]) AND id > $2 AND id < $3 ORDER BY label, id LIMIT (SELECT $4::bigint)`,
		},
		countSchemaTables: `SELECT count(to_regclass('payonce_schema'))`,
		// IF NOT EXISTS alone fails in a race. The lock's number is "payonce" in ASCII.
		begin: []string{`BEGIN`, `SELECT pg_advisory_xact_lock(31632371580035941)`},
		// A serialization failure, under a stricter default isolation level; a deadlock.
		contended: errorMarks{"40001", "40P01"},
	},
	MySQL: {
		name: "mysql",
		queries: [...]string{
			// IGNORE would hide other errors, and under clientFoundRows ON
			// DUPLICATE KEY counts one row whether or not it inserted.
			insertRecord: plainInsert,
			swapRecord:   plainSwap,
			getRecord:    plainGet,
			listAll:      selectPage + `FORCE INDEX (PRIMARY) WHERE ` + plainIDRange,
			listByLabel:  selectPage + `FORCE INDEX (payonce_operations_label) WHERE label = ? AND ` + plainIDRange,
		},
		countSchemaTables: `SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'payonce_schema'`,
		settings:          `SELECT @@autocommit, @@max_allowed_packet`,
		begin:             []string{`BEGIN`},
		prepare:           true,
		contended:         errorMarks{"Error 1213"}, // a deadlock
		duplicate:         errorMarks{"Error 1062"},
	},
}

// errorMarks recognizes a driver's errors without importing its types. A mark
// is the SQLSTATE of an error that has one, or else the start of its text.
type errorMarks []string

func (marks errorMarks) match(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		text := err.Error()
		if coded, ok := err.(interface{ SQLState() string }); ok {
			text = coded.SQLState()
		}
		for _, mark := range marks {
			if strings.HasPrefix(text, mark) {
				return true
			}
		}
	}
	return false
}
