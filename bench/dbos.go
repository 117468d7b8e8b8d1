package main

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dbosEngine runs a workflow of one retried step. The order's key is both the
// workflow's ID and the idempotency key.
var dbosEngine = engine{name: "DBOS", open: openDBOS, age: `UPDATE dbos.workflow_status SET
	created_at = created_at - 1000 * extract(epoch FROM $1::interval), updated_at = updated_at - 1000 * extract(epoch FROM $1::interval)`}

func openDBOS(t *testing.T, dsn string, w *wire, l link) merchant {
	pool, send := w.pgxPool(t, dsn), floor.connect(t, l)
	app, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", SystemDBPool: pool, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	workflow := func(ctx dbos.Context, o order) (string, error) {
		return dbos.RunAsStep(ctx, func(ctx context.Context) (string, error) { return send(ctx, o) }, dbos.WithStepMaxRetries(5))
	}
	dbos.RegisterWorkflow(app, workflow)
	require.NoError(t, dbos.Launch(app)) // this resumes what a crash left
	t.Cleanup(func() { assert.NoError(t, dbos.Shutdown(app, time.Minute)) })

	return merchant{
		pay: func(_ context.Context, o order) (string, error) {
			handle, err := dbos.RunWorkflow(app, workflow, o, dbos.WithWorkflowID(o.Key))
			if err != nil {
				return "", err
			}
			return handle.GetResult()
		},
		catchUp: func(ctx context.Context) error {
			return awaitNoRows(ctx, pool, `SELECT FROM dbos.workflow_status WHERE status <> 'SUCCESS'`)
		},
	}
}
