package payout_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

var seeds = flag.Int("seeds", 300, "how many seeds TestInterleavings runs")

// Each seed is a subtest, so a failure names it and -run repeats it. A seed fixes
// the actors' plans and faults; the SDK's own jitter still varies.
func TestInterleavings(t *testing.T) {
	seen := map[payout.State]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newWorld(t, uint64(seed), seen).run() })
		})
	}
	t.Log("results:", seen)
}

// world is a few orders fought over by processes that share a store, and can
// crash, stall or meet a store failure before and after every step. It is judged
// by what reaches the simulator, not by the store.
type world struct {
	t      *testing.T
	seed   uint64
	sim    *payoncetest.Simulator
	store  *payoncetest.MemoryStore
	policy payout.Policy
	ids    []string

	person sync.Mutex // one person at a time holds, releases or rescreens
	mu     sync.Mutex
	seen   map[payout.State]int
	// statuses has Leeri's answer to each check, by key.
	statuses map[string]string
	// held and blocked have the time from which an order may no longer be sent: it is
	// held, or a person was told that a new check did not clear it.
	held, blocked map[string]time.Time
	// retried counts the calls of Retry, by order.
	retried    map[string]int
	restoredAt time.Time
}

var errCrashed = errors.New("the process is dead")

func newWorld(t *testing.T, seed uint64, seen map[payout.State]int) *world {
	ages := []time.Duration{5 * time.Minute, time.Hour, 48 * time.Hour}
	w := &world{
		t: t, seed: seed, sim: payoncetest.NewSimulator(), store: payoncetest.NewMemoryStore(),
		policy: payout.Policy{Cleared: []string{"clear"}, MaxCheckAge: ages[seed%3], MaxPendingChecks: 3},
		ids:    []string{"a", "b", "c"}, seen: seen,
		statuses: map[string]string{}, held: map[string]time.Time{}, blocked: map[string]time.Time{}, retried: map[string]int{},
	}
	w.sim.RandomFaults(seed, 0.5)
	if seed%2 == 0 {
		w.sim.SetBalance("0")
	}
	return w
}

func (w *world) run() {
	jumps := []time.Duration{time.Second, 4 * time.Minute, 11 * time.Minute, 58 * time.Minute, 25 * time.Hour, 49 * time.Hour}
	dice := rand.New(rand.NewPCG(w.seed, 1<<32))
	for day := range uint64(5) {
		backup := copyOf(w.t, w.store)
		var actors sync.WaitGroup
		for actor := range uint64(4) {
			actors.Go(func() {
				random := rand.New(rand.NewPCG(w.seed, day*4+actor))
				for range 4 {
					w.act(random)
				}
			})
		}
		actors.Wait()
		if w.restores() && dice.IntN(2) == 0 {
			w.restore(backup, dice)
		}
		time.Sleep(jumps[dice.IntN(len(jumps))])
	}

	w.sim.RandomFaults(0, 0)
	w.sim.SetBalance("100000")
	w.sim.SetCheckCredits(-1)
	time.Sleep(time.Hour)
	calm := w.start(dice, 0)
	defer calm.kill()
	for _, id := range w.ids {
		calm.finish(id)
		assert.Len(w.t, w.payouts(id), 1, "the payouts of %s", id)
	}
}

// restores reports whether the store may go back to a backup. Such a world has no wrong
// callers, since a lost order may be begun again with any details.
func (w *world) restores() bool { return w.seed%5 < 2 }

// restore follows the runbook.
func (w *world) restore(backup *payoncetest.MemoryStore, dice *rand.Rand) {
	time.Sleep(time.Hour)
	w.store, w.restoredAt = backup, time.Now()
	clear(w.held)
	clear(w.blocked)
	p := w.start(dice, 0)
	defer p.kill()
	ops := p.client.Operations
	require.NoError(w.t, ops.Restored(p.ctx, note))
	for _, id := range w.ids {
		for _, paid := range w.payouts(id) {
			require.NoError(w.t, p.payer.MarkPaid(p.ctx, orderOf(id, false), paid, note))
		}
	}
	for op, err := range ops.All(p.ctx, payonce.Filter{Held: true}) {
		require.NoError(w.t, errors.Join(err, ops.Release(p.ctx, op.RecordID, note)))
	}
	endRestore(w.t, p.client)
}

// payouts lists an order's withdrawals at the simulator, whatever their keys.
func (w *world) payouts(id string) (ids []string) {
	for _, e := range w.sim.AllEffects() {
		if e.Path == withdrawals && detailsIn(e.Body).Memo == id {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

type details struct{ Asset, Address, Memo string }

func detailsIn(body []byte) (d details) {
	_ = json.Unmarshal(body, &d) // a blank address matches no check
	return d
}

// orderOf gives each order an address of its own. A wrong caller gives it another.
func orderOf(id string, wrong bool) payout.Order {
	o := payout.Order{ID: id, Asset: "USDT", Chain: "ethereum", Amount: "10", Address: "0x" + id, Extra: map[string]any{"memo": id}}
	if wrong {
		o.Address += "-other"
	}
	return o
}

// act starts a process that does one thing.
func (w *world) act(random *rand.Rand) {
	time.Sleep(time.Duration(random.Int64N(1 << random.IntN(38))))
	p := w.start(rand.New(rand.NewPCG(random.Uint64(), 0)), 0.02)
	defer p.kill()
	id := w.ids[random.IntN(len(w.ids))]
	o := orderOf(id, random.IntN(15) == 0 && !w.restores())

	switch action := random.IntN(24); {
	case action < 7:
		p.check(p.payer.Pay(p.ctx, o))
	case action < 11:
		p.check(p.retry(o))
	case action < 14:
		_ = p.client.Operations.Recover(p.ctx, func(context.Context, payonce.Recovered) error { return p.step() })
	case action < 16:
		p.settle(id, time.Duration(random.IntN(2))*20*time.Minute)
	case action == 16:
		_, _ = p.client.Operations.Prune(p.ctx, 0)
	case action < 19:
		w.sim.SetBalance([]string{"0", "100000"}[random.IntN(2)])
		w.sim.SetCheckCredits([]int{0, -1, -1}[random.IntN(3)])
	case action < 21:
		w.sim.SetCheckStatus(o.Address, []string{"clear", "pending", "sanctioned"}[random.IntN(3)])
	case w.person.TryLock():
		defer w.person.Unlock()
		switch action {
		case 21:
			w.sim.SetCheckStatus(o.Address, []string{"clear", "sanctioned"}[random.IntN(2)])
			p.rescreen(o)
		case 22:
			if p.payer.Hold(p.ctx, id, note) == nil {
				w.stop(w.held, id, time.Second)
			}
		default:
			p.release(id)
		}
	}
}

func (w *world) stop(why map[string]time.Time, id string, within time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, already := why[id]; !already {
		why[id] = time.Now().Add(within)
	}
}

// allow comes before whatever may let a stopped order go on.
func (w *world) allow(why map[string]time.Time, id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(why, id)
}

// checkSend judges a withdrawal at the instant that it leaves.
func (w *world) checkSend(req *http.Request, d details) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id, now := d.Memo, time.Now()
	for _, why := range []map[string]time.Time{w.held, w.blocked} {
		if from, stopped := why[id]; stopped {
			assert.False(w.t, now.After(from), "%s was sent after it was stopped", id)
		}
	}
	cleared := slices.ContainsFunc(w.sim.AllEffects(), func(e payoncetest.Effect) bool {
		checked := detailsIn(e.Body)
		return e.Path == checks && checked.Asset == d.Asset && checked.Address == d.Address &&
			w.statuses[e.Key] == "clear" && now.Sub(e.Time) <= w.policy.MaxCheckAge && !e.Time.Before(w.restoredAt)
	})
	assert.True(w.t, cleared, "%s was sent with no fresh check that cleared %s", id, d.Address)

	key := req.Header.Get("Idempotency-Key")
	try, _ := strconv.Atoi(key[strings.LastIndex(key, ":")+1:])
	assert.LessOrEqual(w.t, try, 1+w.retried[id], "%s took more keys than it had retries", id)
}

// process is one client's life. Once dead it reaches neither store nor provider,
// and what it returns is heard by nobody.
type process struct {
	*world
	client *payonce.Client
	payer  *payout.Payer
	ctx    context.Context
	kill   context.CancelFunc
	dead   atomic.Bool

	faultRate float64
	random    *rand.Rand // guarded by world.mu
	// paidBefore has the orders that had a payout when the process started.
	paidBefore map[string]bool
}

func (w *world) start(random *rand.Rand, faultRate float64) *process {
	p := &process{world: w, random: random, faultRate: faultRate, paidBefore: map[string]bool{}}
	for _, id := range w.ids {
		p.paidBefore[id] = len(w.payouts(id)) > 0
	}
	p.ctx, p.kill = context.WithCancel(w.t.Context())
	cfg := w.sim.Config()
	cfg.KeyStore = &hookedStore{w.store, p.storeStep}
	cfg.Transport = transportFunc(p.networkStep)
	cfg.Retry.MaxAttempts = random.IntN(4)
	p.client, p.payer = newPayer(w.t, cfg, w.policy)
	return p
}

// step is a point at which the process may stall or die, or a store may fail.
func (p *process) step() error {
	p.mu.Lock()
	pause, luck := time.Duration(p.random.Int64N(1<<p.random.IntN(31))), p.random.Float64()
	p.mu.Unlock()
	if p.faultRate > 0 {
		time.Sleep(pause)
	}
	if luck < p.faultRate/2 {
		p.dead.Store(true)
		p.kill()
	}
	switch {
	case p.dead.Load():
		return errCrashed
	case luck < p.faultRate:
		return errStoreDown
	}
	return nil
}

func (p *process) storeStep(_, _ string, do func() error) error {
	if err := p.step(); err != nil {
		return err
	}
	return errors.Join(do(), p.step())
}

func (p *process) networkStep(req *http.Request) (*http.Response, error) {
	if p.dead.Load() {
		return nil, errCrashed
	}
	if req.URL.Path == withdrawals {
		p.checkSend(req, detailsIn(peek(&req.Body)))
	}
	if errors.Is(p.step(), errCrashed) {
		return nil, errCrashed
	}
	resp, err := p.sim.RoundTrip(req)
	if err == nil && req.URL.Path == checks {
		var answer struct{ Status string }
		if json.Unmarshal(peek(&resp.Body), &answer) == nil && answer.Status != "" {
			p.mu.Lock()
			p.statuses[req.Header.Get("Idempotency-Key")] = answer.Status
			p.mu.Unlock()
		}
	}
	return resp, err
}

// peek reads a body and puts it back, with the error that ended it.
func peek(body *io.ReadCloser) []byte {
	data, err := io.ReadAll(*body)
	_ = (*body).Close()
	*body = io.NopCloser(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(cmp.Or(err, io.EOF))))
	return data
}

// check holds a result against the simulator.
func (p *process) check(res payout.Result, err error) {
	if p.dead.Load() {
		return
	}
	assert.Equal(p.t, res.State == payout.Paid, err == nil, "%s: %v", res.State, err)
	switch res.State {
	case payout.Paid:
		assert.Equal(p.t, []string{res.Withdrawal.ID}, p.payouts(res.OrderID))
	case payout.Rejected, payout.Blocked:
		assert.False(p.t, p.paidBefore[res.OrderID], "%s is paid, but said to be %s: %v", res.OrderID, res.State, err)
	case payout.Pending:
		assert.Positive(p.t, res.RetryAfter)
	default:
		assert.Equal(p.t, payout.Review, res.State)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen[res.State]++
}

func (p *process) retry(o payout.Order) (payout.Result, error) {
	p.mu.Lock()
	p.retried[o.ID]++
	p.mu.Unlock()
	return p.payer.Retry(p.ctx, o)
}

func (p *process) rescreen(o payout.Order) {
	p.allow(p.blocked, o.ID)
	switch res, err := p.payer.Rescreen(p.ctx, o, note); {
	case res.State == payout.Blocked:
		p.stop(p.blocked, o.ID, 0)
		assert.Empty(p.t, p.payouts(o.ID), "%s is paid, but said to be blocked", o.ID)
	case err == nil && res.CheckStatus == "sanctioned":
		p.stop(p.blocked, o.ID, time.Second)
	}
}

func (p *process) release(id string) {
	p.allow(p.held, id)
	_ = p.payer.Release(p.ctx, id, note)
}

// settle has a person ask the provider about an order's latest withdrawal, and
// take a while to record the answer.
func (p *process) settle(id string, delay time.Duration) {
	r, err := p.payer.Lookup(p.ctx, id)
	if err != nil || len(r.Withdrawals) == 0 {
		return
	}
	op, resolution := r.Withdrawals[len(r.Withdrawals)-1], payonce.NotRun(time.Now())
	if effects := p.sim.Effects(op.Key); len(effects) > 0 {
		resolution = payonce.Ran(effects[0].ID)
	}
	time.Sleep(delay)
	_ = p.client.Operations.Resolve(p.ctx, op.RecordID, resolution.With(note))
}

// finish shows that no order is stuck: with the providers well and the address
// cleared, a person can always bring it to be paid.
func (p *process) finish(id string) {
	o := orderOf(id, false)
	if res, _ := p.payer.Preview(p.ctx, o); errors.Is(res.Err, payonce.ErrKeyConflict) {
		o = orderOf(id, true) // the wrong caller came first
	}
	p.sim.SetCheckStatus(o.Address, "clear")
	p.release(id)
	p.rescreen(o)
	p.settle(id, 0)
	res, err := p.retry(o)
	// Aeses replays its failures under the keys that a restore has lost.
	for lost := 0; err != nil && p.restores() && lost < p.retried[id] && lost < 20; lost++ {
		time.Sleep(11 * time.Minute)
		p.settle(id, 0)
		res, err = p.retry(o)
	}
	require.NoError(p.t, err, "%s is left %s", id, res.State)
	p.check(res, err)
}
