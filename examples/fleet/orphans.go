package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
)

type orphansArgs struct{}

func (orphansArgs) Kind() string { return "orphans" }

// orphansWorker sends to review the pending orders whose job will never run
// again. When a process dies on a job's last attempt, River discards the job and
// calls no worker. A person may also cancel or delete one.
type orphansWorker struct {
	river.WorkerDefaults[orphansArgs]
	db *pgxpool.Pool
}

func (w *orphansWorker) Work(ctx context.Context, _ *river.Job[orphansArgs]) error {
	_, err := w.db.Exec(ctx, `
		UPDATE orders SET state = 'review', note = 'its job ended without an outcome; it may have been paid'
		WHERE state = 'pending'
		AND NOT EXISTS (SELECT FROM river_job WHERE id = orders.job_id AND finalized_at IS NULL)`)
	return err
}
