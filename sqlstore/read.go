package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"slices"

	"github.com/payonce/payonce"
)

// readBatch answers one List, or any number of Gets with one statement.
func (s *Store) readBatch(ctx context.Context, batch []*request) {
	if r := batch[0]; r.kind == kindList {
		page, err := s.readRecords(ctx, s.dialect.listPage(*r.page))
		r.finish(s.readResult(page, err))
		return
	}
	ids := recordIDs(batch)
	slices.Sort(ids)
	ids = slices.Compact(ids)
	stored, err := s.getMany(ctx, ids)
	if len(ids) > 1 && s.dialect.badRecord.match(err) {
		s.readBatch(ctx, batch[:len(batch)/2])
		s.readBatch(ctx, batch[len(batch)/2:])
		return
	}
	for _, r := range batch {
		var found []payonce.Record
		if record, exists := stored[r.record.ID]; exists {
			if len(ids) < len(batch) { // two callers must not share a slice
				record.Data = bytes.Clone(record.Data)
			}
			found = append(found, record)
		}
		r.finish(s.readResult(found, err))
	}
}

func (s *Store) readResult(found []payonce.Record, err error) result {
	switch {
	case err == nil:
		return result{outcome: answered, found: found}
	case s.dialect.contended.match(err):
		return result{outcome: rowLocked, err: err}
	}
	return result{outcome: failed, err: err}
}

// getMany returns the records that exist among distinct IDs.
func (s *Store) getMany(ctx context.Context, ids []string) (map[string]payonce.Record, error) {
	query := statement{s.dialect.get, []any{ids[0]}}
	if len(ids) > 1 {
		query = s.dialect.getMany(ids)
	}
	records, err := s.readRecords(ctx, query)
	byID := make(map[string]payonce.Record, len(records))
	for _, r := range records {
		byID[r.ID] = r
	}
	return byID, err
}

func (s *Store) readRecords(ctx context.Context, query statement) (records []payonce.Record, err error) {
	err = s.engine.read(ctx, query, func(rows *sql.Rows) error {
		for records = nil; rows.Next(); {
			var r payonce.Record
			if err := rows.Scan(&r.ID, &r.Version, &r.Label, &r.Data); err != nil {
				return err
			}
			if r.ID == replicaMark {
				return errReplica
			}
			records = append(records, r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// readRow runs a query that gives one row.
func readRow(ctx context.Context, e engine, query string, columns ...any) error {
	return e.read(ctx, statement{query: query}, func(rows *sql.Rows) error {
		if !rows.Next() {
			return sql.ErrNoRows
		}
		return rows.Scan(columns...)
	})
}
