package payonceriver_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payonceriver"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

// These turn the test binary into a worker.
const (
	databaseVariable  = "PAYONCE_WORKER_DB"
	simulatorVariable = "PAYONCE_WORKER_SIMULATOR"
)

func TestMain(m *testing.M) {
	if os.Getenv(databaseVariable) == "" {
		m.Run()
	} else if err := work(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// work runs jobs until the process is killed or the test goes away.
func work(ctx context.Context) error {
	db, err := pgxpool.New(ctx, os.Getenv(databaseVariable))
	if err != nil {
		return err
	}
	_, jobs, err := newJobs(db, payoncetest.Config(os.Getenv(simulatorVariable)), payonceriver.Config{
		OnResult: func(ctx context.Context, res payout.Result) error {
			_, err := db.Exec(ctx, `INSERT INTO told VALUES ($1, $2)`, res.OrderID, res.State)
			return err
		},
	})
	if err != nil {
		return err
	}
	if err := jobs.Start(ctx); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// startWorker starts a process that reaches the providers through handler.
func (s *shop) startWorker(handler http.Handler) (kill func()) {
	server := httptest.NewServer(handler)
	self, err := os.Executable()
	require.NoError(s, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), databaseVariable+"="+s.dsn, simulatorVariable+"="+server.URL)
	cmd.Stderr = os.Stderr
	_, err = cmd.StdinPipe()
	require.NoError(s, err)
	require.NoError(s, cmd.Start())
	kill = func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		server.Close()
	}
	s.Cleanup(kill)
	return kill
}

func TestEveryOrderIsPaidOnceAndToldThoughAWorkerDiesOnItsLastAttempts(t *testing.T) {
	const orders, blocked = 100, 10
	s := newShop(t, nil)
	_, err := s.db.Exec(t.Context(), `CREATE TABLE told (id text, state text)`)
	require.NoError(t, err)
	for i := range orders {
		order := orderOf(fmt.Sprint(i))
		if i%(orders/blocked) == 0 {
			s.sim.SetCheckStatus(order.Address, "sanctioned")
		}
		s.insert(order, 0, &river.InsertOpts{MaxAttempts: 1})
	}
	s.sim.RandomFaults(1, 0.1, payoncetest.RequestLost, payoncetest.AnswerLost, payoncetest.ErrorAfter)

	// From halfway on, Aeses pays and the worker never hears of it.
	kill := s.startWorker(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.sim.ServeHTTP(w, r); r.URL.Path == withdrawals && s.sim.Withdrawals() > orders/2 {
			<-r.Context().Done()
		}
	}))
	s.await("payouts with no answer", func() bool { return s.sim.Withdrawals() > orders/2+5 })
	kill()
	require.Less(t, s.count(`SELECT count(DISTINCT id) FROM told WHERE state = 'paid'`), s.sim.Withdrawals())

	// Skip the minutes for which River would wait for the dead worker.
	time.Sleep(time.Second) // until its last statements have ended
	_, err = s.db.Exec(t.Context(), `
		UPDATE river_job SET attempted_at = attempted_at - interval '6 minutes' WHERE state = 'running';
		DELETE FROM river_leader`)
	require.NoError(t, err)
	s.startWorker(s.sim)

	s.await("every job's end", func() bool {
		return s.count(`SELECT count(*) FROM river_job WHERE kind = $1 AND state IN ('completed', 'cancelled')`, payonceriver.KindPayout) == orders
	})
	assert.Equal(t, orders-blocked, s.sim.Withdrawals())
	assert.Equal(t, orders-blocked, s.count(`SELECT count(DISTINCT id) FROM told WHERE state = 'paid'`))
	assert.Equal(t, blocked, s.count(`SELECT count(DISTINCT id) FROM told WHERE state <> 'paid'`))
	assert.Positive(t, s.count(`SELECT count(*) FROM river_job WHERE max_attempts > 1 AND errors::text LIKE '%rescued%'`),
		"no job was discarded and revived")
}
