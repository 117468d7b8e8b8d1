package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// mariaDBNoLockWait starts a statement that fails rather than wait for a row.
	// MySQL has no such thing, and reads it as a comment.
	mariaDBNoLockWait = `/*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */ `
	// mysqlUnlockedID does that for one ID on MySQL 8. To MariaDB it is a bare placeholder.
	mysqlUnlockedID = `/*!80001 (SELECT id FROM (SELECT id FROM payonce_operations WHERE id = */ ? /*!80001 LIMIT 1 FOR UPDATE NOWAIT) AS locked_row) */`

	mysqlOrReadOnly = orReplicaMark + `FROM DUAL WHERE concat(@@global.read_only) NOT IN ('0', 'OFF')`

	// packetOverhead is room in a packet for everything but a record's data.
	packetOverhead = 1024
)

func mysqlDialect() *dialect {
	d := &dialect{
		name:      "mysql",
		newEngine: newServer,
		pacing:    serverPacing,

		// IGNORE would hide other errors, and under clientFoundRows ON
		// DUPLICATE KEY counts one row whether or not it inserted.
		insert:      mariaDBNoLockWait + plainInsert,
		swap:        mariaDBNoLockWait + plainUpdate + `WHERE id = ` + mysqlUnlockedID + ` AND version = ?`,
		get:         selectRecord + `WHERE id = ?` + mysqlOrReadOnly,
		listAll:     selectPage + `FORCE INDEX (PRIMARY) WHERE ` + plainIDRange,
		listByLabel: selectPage + `FORCE INDEX (payonce_operations_label) WHERE label = ? AND ` + plainIDRange,
		prepare:     true,
		losesEarly:  true,

		getMany: func(ids []string) statement { return whereIDIn(selectRecord, ids, mysqlOrReadOnly) },

		checkSettings:     checkMySQL,
		countSchemaTables: `SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'payonce_schema'`,
		begin:             []string{`BEGIN`},

		// A row changed under snapshot isolation; a lock timeout; a deadlock; NOWAIT.
		contended: errorMarks{"Error 1020", "Error 1205", "Error 1213", "Error 3572"},
		duplicate: errorMarks{"Error 1062"},
		// A value too long; a trigger's signal; a CHECK on MySQL, and on MariaDB.
		badRecord: errorMarks{"Error 1406", "Error 1644", "Error 3819", "Error 4025"},
		badSetup:  errorMarks{"Error 1049", "Error 1142", "Error 1146"},
		readOnly:  errorMarks{"Error 1290", "Error 1792", "Error 1836"},
	}
	d.writeMany = d.mysqlWriteMany
	return d
}

// mysqlWriteMany writes all of a batch or none of it, since MySQL reports how
// many rows changed but not which. It opens no transaction, so a process that
// freezes holds no lock.
func (d *dialect) mysqlWriteMany(ctx context.Context, q querier, batch []*request) error {
	build := mysqlInsertMany
	if batch[0].kind == kindSwap {
		build = mysqlSwapMany
	}
	changed, err := d.exec(ctx, q, build(batch))
	switch {
	case err != nil || changed == 0:
		return err
	case changed != int64(len(batch)):
		return fmt.Errorf("a statement for %d records changed %d", len(batch), changed)
	}
	for _, w := range batch {
		w.outcome = won
	}
	return nil
}

func mysqlInsertMany(batch []*request) statement {
	args := make([]any, 0, 4*len(batch))
	for _, w := range batch {
		args = append(args, w.record.ID, w.record.Version, w.record.Label, w.record.Data)
	}
	return statement{mariaDBNoLockWait + insertInto + `VALUES ` + repeat(`(?, ?, ?, ?)`, `, `, len(batch)), args}
}

// mysqlSwapMany locks the rows that have the expected versions, and updates them
// only if that is all of them.
func mysqlSwapMany(batch []*request) statement {
	var labels, data, expected []any
	for _, w := range batch {
		labels = append(labels, w.record.ID, w.record.Label)
		data = append(data, w.record.ID, w.record.Data)
		expected = append(expected, w.record.ID, w.record.Version-1)
	}
	n := len(batch)
	byID := `CASE id ` + repeat(`WHEN ? THEN ?`, ` `, n) + ` END`
	isExpected := `(` + repeat(`id = ? AND version = ?`, ` OR `, n) + `)`
	const table = `payonce_operations FORCE INDEX (PRIMARY)`
	return statement{
		mariaDBNoLockWait + `UPDATE ` + table + ` SET label = ` + byID + `, data = ` + byID + `, version = version + 1 WHERE ` + isExpected +
			` AND (SELECT n FROM (SELECT count(*) AS n FROM ` + table + ` WHERE ` + isExpected + ` FOR UPDATE NOWAIT) AS locked_rows) = ` + strconv.Itoa(n),
		slices.Concat(labels, data, expected, expected),
	}
}

func checkMySQL(ctx context.Context, s *Store) (limits, error) {
	const query = `SHOW VARIABLES WHERE Variable_name IN ('autocommit', 'innodb_flush_log_at_trx_commit', 'log_bin',
		'max_allowed_packet', 'sync_binlog', 'transaction_isolation', 'tx_isolation', 'version')`
	vars := map[string]string{}
	err := s.engine.read(ctx, statement{query: query}, func(rows *sql.Rows) error {
		for rows.Next() {
			var name, value string
			if err := rows.Scan(&name, &value); err != nil {
				return err
			}
			vars[name] = value
		}
		return nil
	})
	if err != nil {
		return limits{}, err
	}
	maxPacket, err := strconv.Atoi(vars["max_allowed_packet"])
	if err != nil {
		return limits{}, fmt.Errorf("reading max_allowed_packet: %w", err)
	}
	found := limits{maxData: max(maxPacket-packetOverhead, 1)}
	if !strings.Contains(vars["version"], "MariaDB") {
		found.checkUnlocked = func(ids []string) statement {
			return whereIDIn(`SELECT 1 FROM payonce_operations FORCE INDEX (PRIMARY) `, ids, ` FOR SHARE NOWAIT`)
		}
	}
	return found, refuseMySQL(vars, s.durable)
}

func refuseMySQL(vars map[string]string, durable bool) error {
	const dirtyReads = "READ-UNCOMMITTED"
	flush := vars["innodb_flush_log_at_trx_commit"]
	switch {
	case strings.HasPrefix(vars["version"], "5.") && !strings.Contains(vars["version"], "MariaDB"):
		return permanentf("the server's version is %s: use MySQL 8 or later", vars["version"])
	case vars["autocommit"] == "OFF":
		return permanentf("autocommit is off, so records would not be saved: add autocommit=1 to the DSN")
	case vars["transaction_isolation"] == dirtyReads || vars["tx_isolation"] == dirtyReads:
		return permanentf("the isolation level is %s, so a read could see a write that never commits: use READ-COMMITTED or stricter", dirtyReads)
	case !durable || flush == "3": // MariaDB then flushes the commit as well as the prepare
		return nil
	case flush != "1":
		return notDurable("innodb_flush_log_at_trx_commit is "+flush, "set it to 1 on the server")
	case vars["log_bin"] == "ON" && vars["sync_binlog"] != "1":
		// Recovery rolls back a transaction that the binary log has lost.
		return notDurable("sync_binlog is "+vars["sync_binlog"]+" and the binary log is on", "set it to 1 on the server")
	}
	return nil
}
