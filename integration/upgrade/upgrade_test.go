// Package upgrade runs a real process of release 0.1.0 beside this one, on one database.
package upgrade

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

// released is the commit of 0.1.0.
const released = "0422d2b"

var (
	params = payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"}
	onCall = payonce.Note{By: "on-call", Reason: "sanctions hit"}
)

// oldWorker is a running testdata/worker.go.
type oldWorker struct {
	keys     io.Writer
	outcomes *bufio.Scanner
}

func startOldWorker(t *testing.T, dsn, simulatorURL string) *oldWorker {
	dir := t.TempDir()
	worker, err := os.ReadFile("testdata/worker.go")
	require.NoError(t, err)
	run := func(in, name string, args ...string) {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env = in, append(os.Environ(), "GOWORK=off")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s %v: %s", name, args, output)
	}
	run("../..", "git", "archive", "-o", filepath.Join(dir, "release.tar"), released)
	run(dir, "tar", "-xf", "release.tar")
	module := filepath.Join(dir, "integration") // it has the driver
	require.NoError(t, os.WriteFile(filepath.Join(module, "install", "main.go"), worker, 0o600))
	run(module, "go", "build", "-o", "worker", "./install")

	cmd := exec.CommandContext(t.Context(), filepath.Join(module, "worker"), dsn, simulatorURL)
	cmd.Stderr = os.Stderr
	keys, err := cmd.StdinPipe()
	require.NoError(t, err)
	outcomes, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	w := &oldWorker{keys, bufio.NewScanner(outcomes)}
	require.Equal(t, "0.1.0", w.outcome())
	return w
}

func (w *oldWorker) start(key string) { _, _ = fmt.Fprintln(w.keys, key) }

func (w *oldWorker) outcome() string {
	w.outcomes.Scan()
	return w.outcomes.Text()
}

func (w *oldWorker) pay(key string) string {
	w.start(key)
	return w.outcome()
}

func TestAFleetOfBothReleases(t *testing.T) {
	db, sim := testdb.New(t, sqlstore.Postgres), payoncetest.NewSimulator()
	srv := sim.Listen()
	defer srv.Close()
	cfg := srv.Config()
	cfg.KeyStore = db.Store(t)
	client, err := payonce.New(cfg)
	require.NoError(t, err)
	old, ctx := startOldWorker(t, db.DSN, srv.URL), t.Context()

	pay := func(key string) error {
		_, err := client.Withdrawals.Create(ctx, params, payonce.WithKey(key))
		return err
	}
	lookUp := func(key string) *payonce.Operation {
		op, err := client.Operations.Lookup(ctx, payonce.KindWithdrawal, key)
		if !errors.Is(err, payonce.ErrNoRecord) {
			assert.NoError(t, err)
		}
		return op
	}

	t.Run("what 0.1.0 freed on a gateway's answer is parked", func(t *testing.T) {
		sim.Script(payoncetest.Replaced(499))
		require.Equal(t, "not executed", old.pay("cancelled"))
		requests := sim.Requests()

		assert.ErrorIs(t, pay("cancelled"), payonce.ErrNeedsReview)
		assert.Equal(t, payonce.ReasonUnproven, lookUp("cancelled").Reason)
		stats, err := client.Operations.Stats(ctx)
		require.NoError(t, err)
		assert.Equal(t, 1, stats.Parked.Count)

		var heard error
		require.NoError(t, client.Operations.Recover(ctx, func(_ context.Context, r payonce.Recovered) error {
			heard = r.Err
			return nil
		}))
		assert.ErrorIs(t, heard, payonce.ErrNeedsReview)
		assert.Equal(t, "unknown", old.pay("cancelled"), "Recover has rewritten it")
		assert.Equal(t, requests, sim.Requests())
	})

	t.Run("a hold binds its later calls", func(t *testing.T) {
		sim.Script(payoncetest.RateLimited(time.Hour))
		require.Equal(t, "not executed", old.pay("held"))
		require.Equal(t, payonce.StateNotExecuted, lookUp("held").State)
		require.NoError(t, client.Operations.Hold(ctx, lookUp("held").RecordID, onCall))
		assert.Equal(t, "unknown", old.pay("held"))
		assert.Empty(t, sim.Effects("held"))
	})

	t.Run("a call of its that is under way is shown", func(t *testing.T) {
		sim.Break("/v1/withdrawals", payoncetest.ErrorBefore)
		old.start("under-way")
		require.Eventually(t, func() bool { return lookUp("under-way") != nil }, time.Minute, 10*time.Millisecond)
		require.NoError(t, client.Operations.Hold(ctx, lookUp("under-way").RecordID, onCall))
		op := lookUp("under-way")
		assert.WithinDuration(t, op.FirstSend.Add(time.Minute), op.OldSenderUntil, 10*time.Second)

		sim.Break("/v1/withdrawals", payoncetest.None)
		assert.Equal(t, "paid", old.outcome())
		require.NoError(t, client.Operations.Release(ctx, op.RecordID, onCall))
		assert.NoError(t, pay("under-way"))
		assert.Len(t, sim.Effects("under-way"), 1)
	})

	t.Run("rivals pay once", func(t *testing.T) {
		sim.RandomFaults(1, 0.3, payoncetest.AnswerLost, payoncetest.RequestLost, payoncetest.ErrorAfter, payoncetest.Slow(5*time.Millisecond))
		for i := range 200 {
			key := fmt.Sprint("rival-", i)
			var both sync.WaitGroup
			both.Go(func() { assert.NotEqual(t, "not executed", old.pay(key)) })
			time.Sleep(time.Duration(i%4) * time.Millisecond)
			assert.NoError(t, pay(key))
			both.Wait()
			assert.Len(t, sim.Effects(key), 1)
		}
	})
}
