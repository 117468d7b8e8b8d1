package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/examples/internal/testproc"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func TestMain(m *testing.M) { testproc.Main(m, main) }

// process is the backend in a process of its own.
type process struct {
	*testproc.Process
	url string
}

func start(t *testing.T, args ...string) process {
	p := process{Process: testproc.Start(t, append(args, "-port", "0")...)}
	p.url = p.await(t, `listening url=(http://127\.0\.0\.1:\d+) `)[1]
	return p
}

// await returns the match of pattern once the process has printed one.
func (p process) await(t *testing.T, pattern string) []string {
	re := regexp.MustCompile(pattern)
	require.Eventually(t, func() bool { return re.MatchString(p.Output()) }, time.Minute, 10*time.Millisecond)
	return re.FindStringSubmatch(p.Output())
}

// call returns a zero reply if the process gives no answer.
func (p process) call(method, path, body string) (r reply) {
	req, err := http.NewRequest(method, p.url+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply{}
	}
	defer func() { _ = resp.Body.Close() }()
	if json.NewDecoder(resp.Body).Decode(&r) != nil {
		return reply{}
	}
	r.status = resp.StatusCode
	return r
}

func (p process) post(id string) reply { return p.call("POST", "/orders", orderJSON(id)) }

// holdPayouts serves sim, but keeps back each payout's answer until release is
// closed or the caller is gone.
func holdPayouts(t *testing.T, sim *payoncetest.Simulator, release <-chan struct{}) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sim.ServeHTTP(w, r) // a short answer stays in w's buffer
		if r.URL.Path == withdrawals {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func awaitWithdrawals(t *testing.T, sim *payoncetest.Simulator, n int) {
	require.Eventually(t, func() bool { return sim.Withdrawals() >= n }, time.Minute, time.Millisecond)
}

func TestOnePayoutAnOrderThroughDuplicatesAndAKill(t *testing.T) {
	const orders, duplicates = 20, 3
	sim, release := payoncetest.NewSimulator(), make(chan struct{})
	args := []string{
		"-db", filepath.Join(t.TempDir(), "orders.db"), "-simulator", holdPayouts(t, sim, release), "-interval", "100ms",
	}
	postAll := func(p process, check func(reply)) (wait func()) {
		var requests sync.WaitGroup
		for i := range orders * duplicates {
			requests.Go(func() { check(p.post(fmt.Sprint("order-", i/duplicates))) })
		}
		return requests.Wait
	}

	// Aeses has paid every order, and the backend has heard of none, when it dies.
	p := start(t, args...)
	wait := postAll(p, func(r reply) { assert.NotEqual(t, payout.Paid, r.State) })
	awaitWithdrawals(t, sim, orders)
	require.NoError(t, p.Kill())
	require.ErrorContains(t, p.Exit(t), "killed")
	wait()

	// It finishes them unasked, through more faults.
	close(release)
	sim.RandomFaults(1, 0.3, payoncetest.RequestLost, payoncetest.AnswerLost, payoncetest.ErrorAfter)
	p = start(t, args...)
	for i := range orders {
		path := fmt.Sprint("/orders/order-", i)
		require.Eventually(t, func() bool { return p.call("GET", path, "").State == payout.Paid }, time.Minute, 10*time.Millisecond)
	}

	postAll(p, func(r reply) {
		assert.Equal(t, http.StatusOK, r.status)
		if effects := sim.Effects("payout:" + r.ID + ":withdrawal:1"); assert.Len(t, effects, 1) {
			assert.Equal(t, effects[0].ID, r.WithdrawalID)
		}
	})()
	assert.Equal(t, orders, sim.Withdrawals())
}

func TestShutdownLetsAPayoutFinish(t *testing.T) {
	sim, release := payoncetest.NewSimulator(), make(chan struct{})
	p := start(t, "-simulator", holdPayouts(t, sim, release))
	answer := make(chan reply, 1)
	go func() { answer <- p.post("o") }()
	awaitWithdrawals(t, sim, 1)

	require.NoError(t, p.Signal(syscall.SIGTERM))
	require.Eventually(t, func() bool { return p.call("GET", "/orders/o", "").status == 0 }, time.Minute, 10*time.Millisecond)
	close(release)

	assert.Equal(t, payout.Paid, (<-answer).State)
	assert.NoError(t, p.Exit(t))
	assert.Equal(t, 1, sim.Withdrawals())
}

func TestRunsWithNoSetUpAndLeavesNoFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	p := start(t)

	assert.Equal(t, payout.Paid, p.post("o").State)

	require.NoError(t, p.Signal(os.Interrupt))
	require.NoError(t, p.Exit(t))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAPaidOrderOutlastsTheBuiltInSimulator(t *testing.T) {
	db := filepath.Join(t.TempDir(), "orders.db")
	p := start(t, "-db", db)
	first := p.post("o")
	require.Equal(t, payout.Paid, first.State)
	require.NoError(t, p.Kill())
	require.Error(t, p.Exit(t))

	p = start(t, "-db", db)

	assert.Equal(t, first, p.post("o"))
	assert.Contains(t, p.Output(), "starts empty")
	assert.NotContains(t, p.Output(), withdrawals, "the SDK logs every call")
}
