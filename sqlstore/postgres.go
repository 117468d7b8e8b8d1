package sqlstore

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
)

// A write changes these settings for its own transaction only, so it needs no
// second round trip and leaves nothing behind in a pooled session.
const (
	postgresBriefLockWait = `set_config('lock_timeout', '20ms', true)`
	// Every value but off already waits for the disk, and some wait for more.
	postgresDurableCommit = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`
)

// postgresBatch lists a batch's records as w. Its arguments are plain strings and
// bytes, which every driver and query mode takes. The sub-selects hide them from
// the planner, which then keeps one plan for batches of every size.
const postgresBatch = `SELECT w.id, w.version, w.label, substring($6::bytea FROM w.start FOR w.size) FROM unnest(
	(SELECT string_to_array($1, ' ')), (SELECT string_to_array($2, ' ')::bigint[]), (SELECT string_to_array($3, ' ')),
	(SELECT string_to_array($4, ' ')::int[]), (SELECT string_to_array($5, ' ')::int[])) AS w (id, version, label, start, size) `

func postgresDialect(durable bool) *dialect {
	settings := postgresBriefLockWait
	if durable {
		settings += `, ` + postgresDurableCommit
	}
	// This condition always holds, and is evaluated before any row is written.
	configured := `(SELECT concat(` + settings + `)) <> ''`
	const orStandby = orReplicaMark + `WHERE pg_is_in_recovery()`

	// Each record is looked up by a sub-select of its own. A join that was
	// planned while the table was small would go on reading all of it.
	const storedVersion = `SELECT version FROM payonce_operations WHERE id = w.id`
	insertMany := insertInto + postgresBatch + `WHERE ` + configured + ` AND (` + storedVersion + `) IS NULL
		ON CONFLICT (id) DO NOTHING RETURNING id`
	swapMany := insertInto + postgresBatch + `WHERE ` + configured + ` AND (` + storedVersion + ` FOR NO KEY UPDATE SKIP LOCKED) = w.version - 1
		ON CONFLICT (id) DO UPDATE SET version = excluded.version, label = excluded.label, data = excluded.data
		WHERE payonce_operations.version = excluded.version - 1 RETURNING id`
	const getMany = `SELECT r.* FROM unnest((SELECT string_to_array($1, ' '))) AS w (id),
		LATERAL (` + selectRecord + `WHERE id = w.id OFFSET 0) AS r` + orStandby

	return &dialect{
		name:      "postgres",
		newEngine: newServer,
		pacing:    serverPacing,

		insert:  insertInto + `SELECT $1::text, $2::bigint, $3::text, $4::bytea WHERE ` + configured + ` ON CONFLICT (id) DO NOTHING`,
		swap:    `UPDATE payonce_operations SET version = $1, label = $2, data = $3 WHERE id = $4 AND version = $5 AND ` + configured,
		get:     selectRecord + `WHERE id = $1` + orStandby,
		listAll: selectPage + `WHERE id > $1 AND id < $2 ORDER BY id LIMIT (SELECT $3::bigint)`,
		// With "label = $1" the primary key would give the order too, and the
		// planner may then walk the whole table. A limit that it cannot see
		// keeps it from sorting every match for each page.
		listByLabel: selectPage + `WHERE label <> '' AND label = ANY (ARRAY[$1::text]) AND id > $2 AND id < $3 ORDER BY label, id LIMIT (SELECT $4::bigint)`,

		getMany: func(ids []string) statement { return statement{getMany, []any{strings.Join(ids, " ")}} },
		writeMany: func(ctx context.Context, q querier, batch []*request) error {
			if batch[0].kind == kindInsert {
				return postgresWriteMany(ctx, q, insertMany, batch, lost)
			}
			return postgresWriteMany(ctx, q, swapMany, batch, undecided) // its row may have been locked
		},

		checkSettings:     checkPostgres,
		countSchemaTables: `SELECT count(to_regclass('payonce_schema'))`,
		// IF NOT EXISTS alone fails in a race. The lock's number is "payonce" in ASCII.
		begin: []string{`BEGIN`, `SELECT pg_advisory_xact_lock(31632371580035941)`},

		// A serialization failure, under a stricter default isolation level; a deadlock; a lock timeout.
		contended: errorMarks{"40001", "40P01", "55P03"},
		// Bad data; a constraint; a size limit; a trigger's exception; corruption.
		badRecord:     errorMarks{"22", "23", "54", "P0001", "XX001"},
		badSetup:      errorMarks{"42P01", "42501", "3D000"},
		readOnly:      errorMarks{"25006"},
		lostStatement: errorMarks{"42P05", "26000"},
	}
}

// postgresWriteMany runs a statement that returns the IDs that it wrote. The
// other writes get the outcome otherwise.
func postgresWriteMany(ctx context.Context, q querier, query string, batch []*request, otherwise outcome) error {
	var ids, versions, labels, starts, sizes []string
	total := 0
	for _, w := range batch {
		ids, labels = append(ids, w.record.ID), append(labels, w.record.Label)
		versions = append(versions, strconv.FormatInt(w.record.Version, 10))
		starts, sizes = append(starts, strconv.Itoa(total+1)), append(sizes, strconv.Itoa(len(w.record.Data)))
		total += len(w.record.Data)
	}
	var args []any
	for _, column := range [][]string{ids, versions, labels, starts, sizes} {
		args = append(args, strings.Join(column, " "))
	}
	data := make([]byte, 0, total)
	byID := make(map[string]*request, len(batch))
	for _, w := range batch {
		data = append(data, w.record.Data...)
		w.outcome, byID[w.record.ID] = otherwise, w
	}
	return queryRows(ctx, q, statement{query, append(args, data)}, func(rows *sql.Rows) error {
		for rows.Next() {
			var id string
			if err := rows.Scan(&id); err != nil {
				return err
			}
			if w := byID[id]; w != nil {
				w.outcome = won
			}
		}
		return nil
	})
}

func checkPostgres(ctx context.Context, s *Store) (limits, error) {
	var fsync, unlogged bool
	err := readRow(ctx, s.engine, `SELECT current_setting('fsync')::boolean,
		EXISTS (SELECT FROM pg_class WHERE oid = to_regclass('payonce_operations') AND relpersistence <> 'p')`, &fsync, &unlogged)
	switch {
	case err != nil || !s.durable:
	case !fsync:
		err = notDurable("fsync is off", "set fsync = on in postgresql.conf")
	case unlogged:
		err = notDurable("payonce_operations is unlogged", "run ALTER TABLE payonce_operations SET LOGGED")
	}
	return limits{}, err
}
