package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/payonce/payonce"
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
	if spec := d.describe(true); spec != nil {
		return spec.name
	}
	return fmt.Sprintf("Dialect(%d)", int(d))
}

// describe returns nil for an unknown dialect.
func (d Dialect) describe(durable bool) *dialect {
	switch d {
	case SQLite:
		return sqliteDialect(durable)
	case Postgres:
		return postgresDialect(durable)
	case MySQL:
		return mysqlDialect()
	}
	return nil
}

// dialect is everything that differs between databases.
type dialect struct {
	name      string
	newEngine func(*pool, *dialect) engine
	pacing    pacing

	// The statements for one record or page, with their arguments.
	insert      string // id, version, label, data
	swap        string // version, label, data, id, old version
	get         string // id
	listAll     string // after, before, limit
	listByLabel string // label, after, before, limit
	// prepare is set where the driver keeps no statement cache of its own.
	prepare bool

	getMany func(ids []string) statement
	// writeMany is [engine.write] for several records, on a connection.
	writeMany func(context.Context, querier, []*request) error
	// losesEarly is set where a write can lose to one that others cannot read yet.
	// A loss then counts only once a read shows it.
	losesEarly bool
	// beforeWrite makes the next commit on a SQLite connection durable.
	beforeWrite []string

	// checkSettings refuses a database that would lose or misreport writes.
	checkSettings func(context.Context, *Store) (limits, error)
	// countSchemaTables gives 1 if payonce_schema exists, and otherwise 0.
	countSchemaTables string
	// begin opens a transaction in which the schema can be changed safely.
	begin []string

	// After any of these errors the statement is known to have had no effect.
	contended     errorMarks // a rival was in the way
	duplicate     errorMarks // an insert's ID is taken
	badRecord     errorMarks // the database will not take, or cannot read, some record
	badSetup      errorMarks // the table or a privilege is missing
	readOnly      errorMarks // the connection cannot write
	lostStatement errorMarks // a pooler moved the session away from its prepared statements
}

// limits is what a server's settings mean for writes.
type limits struct {
	maxData int // 0 where the server sets no limit that matters
	// checkUnlocked is set where an insert cannot be kept from waiting for a
	// lock. It goes first, and fails if a record with one of the IDs is locked.
	checkUnlocked func(ids []string) statement
}

type statement struct {
	query string
	args  []any
}

// querier is a pool, or one of its connections.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

const (
	selectRecord = `SELECT id, version, label, data FROM payonce_operations `
	// selectPage leaves out data over 32 KiB, so that a page stays small.
	selectPage = `SELECT id, version, label, CASE WHEN length(data) <= 32768 THEN data END FROM payonce_operations `
	insertInto = `INSERT INTO payonce_operations (id, version, label, data) `

	// orReplicaMark, followed by a condition, adds a row whose ID is replicaMark.
	orReplicaMark = ` UNION ALL SELECT '` + replicaMark + `', 0, '', NULL `
	replicaMark   = "on a replica" // no valid ID has a space

	// SQLite and MySQL spell these alike.
	plainInsert  = insertInto + `VALUES (?, ?, ?, ?)`
	plainUpdate  = `UPDATE payonce_operations SET version = ?, label = ?, data = ? `
	plainIDRange = `id > ? AND id < ? ORDER BY id LIMIT ?`
)

// whereIDIn puts a condition with a placeholder for each ID between two parts of a query.
func whereIDIn(prefix string, ids []string, suffix string) statement {
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = id
	}
	return statement{prefix + `WHERE id IN (` + repeat(`?`, `, `, len(ids)) + `)` + suffix, args}
}

// repeat joins n copies of item.
func repeat(item, separator string, n int) string {
	return item + strings.Repeat(separator+item, n-1)
}

func (d *dialect) listPage(q payonce.Query) statement {
	bounds := []any{asciiBound(q.After), asciiBound(q.Before), q.Limit}
	if q.Label == "" {
		return statement{d.listAll, bounds}
	}
	return statement{d.listByLabel, append([]any{q.Label}, bounds...)}
}

// writeOne runs a single write and sets its outcome.
func (d *dialect) writeOne(ctx context.Context, q querier, w *request) error {
	r := w.record
	s := statement{d.insert, []any{r.ID, r.Version, r.Label, r.Data}}
	if w.kind == kindSwap {
		s = statement{d.swap, []any{r.Version, r.Label, r.Data, r.ID, r.Version - 1}}
	}
	changed, err := d.exec(ctx, q, s)
	switch {
	case changed > 0:
		w.outcome = won
	case d.losesEarly:
		w.outcome = undecided
	default:
		w.outcome = lost
	}
	return err
}

// exec returns how many rows a write changed: none, if an ID was taken.
func (d *dialect) exec(ctx context.Context, q querier, s statement) (int64, error) {
	res, err := q.ExecContext(ctx, s.query, s.args...)
	switch {
	case d.duplicate.match(err):
		return 0, nil
	case err != nil:
		return 0, err
	}
	return res.RowsAffected()
}

// blamesOneRecord reports whether a batch was refused, with no effect, for a
// reason that may concern only one of its records.
func (d *dialect) blamesOneRecord(err error) bool {
	return d.contended.match(err) || d.badRecord.match(err)
}
