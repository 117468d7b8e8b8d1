package main

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/sqlstore"
)

// handWritten is the least that is durable: a prepared insert, the request over
// bare net/http, and a prepared update, in a table with no second index.
func handWritten(d *testdb.Database) contender {
	return contender{name: "hand-written", build: func(t *testing.T, l link, s settings) withdraw {
		blob := "BLOB"
		insertSQL := `INSERT INTO payouts (id, state, request) VALUES (?, 'open', ?)`
		updateSQL := `UPDATE payouts SET state = 'succeeded', answer = ? WHERE id = ?`
		if d.Dialect == sqlstore.Postgres {
			blob = "bytea"
			insertSQL = `INSERT INTO payouts (id, state, request) VALUES ($1, 'open', $2)`
			updateSQL = `UPDATE payouts SET state = 'succeeded', answer = $1 WHERE id = $2`
		}
		_, err := d.DB.Exec(`CREATE TABLE IF NOT EXISTS payouts (id VARCHAR(255) PRIMARY KEY, state VARCHAR(16), request ` + blob + `, answer ` + blob + `)`)
		require.NoError(t, err)
		insert, err := d.DB.Prepare(insertSQL)
		require.NoError(t, err)
		update, err := d.DB.Prepare(updateSQL)
		require.NoError(t, err)

		b := l.bare(t, s)
		return func(ctx context.Context, o order) (string, error) {
			body, err := json.Marshal(&o.Transfer)
			if err != nil {
				return "", err
			}
			if _, err := insert.ExecContext(ctx, o.Key, body); err != nil {
				return "", err
			}
			answer, err := b.send(ctx, o.Key, body)
			if err != nil {
				return "", err
			}
			return idIn(answer, errOf(update.ExecContext(ctx, answer, o.Key)))
		}
	}}
}
