package payonce_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

var seeds = flag.Int("seeds", 200, "how many seeds TestInterleavings runs")

// Each seed is a subtest, so a failure names it and -run repeats it. A seed fixes
// the actors' plans and faults; the SDK's own jitter still varies.
func TestInterleavings(t *testing.T) {
	for seed := range *seeds {
		bubble(t, fmt.Sprint("seed=", seed), func(t *testing.T) { newWorld(t, uint64(seed)).run() })
	}
}

// world is a few keys fought over by processes that share a store, and can crash,
// stall or meet a store failure before and after every step.
type world struct {
	t     *testing.T
	seed  uint64
	sim   *payoncetest.Simulator
	store *payoncetest.MemoryStore
	keys  []string

	mu    sync.Mutex
	first map[string]string // by record ID, the resource of its first recorded success
	owed  map[string]bool   // records that Recover settled and no handler has heard of
	// stopAt has, by key, the time after which a stored hold or send-by lets no request start.
	stopAt map[string]time.Time
}

var errCrashed = errors.New("the process is dead")

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, seed: seed, sim: payoncetest.NewSimulator(), store: payoncetest.NewMemoryStore(),
		keys:  []string{"pay-1", "pay-2", "pay-3", "check-1", "check-2"},
		first: map[string]string{}, owed: map[string]bool{}, stopAt: map[string]time.Time{},
	}
	w.sim.RandomFaults(seed, 0.6)
	return w
}

func (w *world) run() {
	for day := range uint64(3) {
		var wg sync.WaitGroup
		for actor := range uint64(4) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(w.seed, day*4+actor))
				for range 4 {
					w.act(random)
				}
			})
		}
		wg.Wait()
		// Land just before or after the guard, or the provider's forgetting.
		jumps := []time.Duration{time.Second, 11 * time.Minute, 22*time.Hour + 55*time.Minute, 25 * time.Hour}
		time.Sleep(jumps[w.seed>>(2*day)%4])
	}

	w.sim.RandomFaults(0, 0)
	time.Sleep(time.Hour)
	calm := w.start(rand.New(rand.NewPCG(0, 0)), 0)
	calm.recovering = true
	require.NoError(w.t, calm.client.Operations.Recover(w.t.Context(), calm.handle))
	assert.Empty(w.t, w.owed, "the handler never heard of these")

	for _, k := range w.keys {
		effects := w.sim.Effects(k)
		require.LessOrEqual(w.t, len(effects), 1, "%s took effect twice", k)
		op, found := w.find(k)
		switch {
		case op.State == payonce.StateSucceeded:
			require.Len(w.t, effects, 1)
			assert.Equal(w.t, effects[0].ID, op.ResourceID)
		case len(effects) > 0:
			require.True(w.t, found, "%s took effect with no record", k)
			assert.ErrorIs(w.t, op.Err, payonce.ErrOutcomeUnknown, "%s took effect", k)
		}
	}
}

// find reads a key's record past all faults.
func (w *world) find(k string) (payonce.Operation, bool) {
	cfg := w.sim.Config()
	cfg.KeyStore = w.store
	ops, err := newClient(w.t, cfg).Operations.Find(context.Background(), k)
	if !assert.NoError(w.t, err) || len(ops) == 0 {
		return payonce.Operation{}, false
	}
	return ops[0], true
}

// act starts a process that does one thing.
func (w *world) act(random *rand.Rand) {
	time.Sleep(time.Duration(random.Int64N(1 << random.IntN(38))))
	p := w.start(rand.New(rand.NewPCG(random.Uint64(), 0)), 0.05)
	defer p.kill()
	k := w.keys[random.IntN(len(w.keys))]
	op, found := w.find(k)

	switch action := random.IntN(15); {
	case action < 6:
		var sendBy time.Time
		if random.IntN(4) == 0 {
			sendBy = time.Now().Add(time.Duration(random.Int64N(1 << (28 + random.IntN(18)))))
		}
		_, id, err := payOrScreen(p.ctx, p.client, strings.HasPrefix(k, "pay"), payonce.WithKey(k), payonce.WithSendBy(sendBy))
		p.checkAnswer(k, id, err)
	case action < 8:
		p.recovering = true
		_ = p.client.Operations.Recover(p.ctx, p.handle)
	case action == 8 && found:
		resp, err := p.client.Operations.Resume(p.ctx, op.RecordID)
		p.checkAnswer(k, idIn(k, resp), err)
	case action == 9 && found:
		// A person asks the provider, and takes a while to record the answer.
		resolution := payonce.NotRun(time.Now())
		if effects := w.sim.Effects(k); len(effects) > 0 {
			resolution = payonce.Ran(effects[0].ID)
		}
		time.Sleep(time.Duration(random.IntN(2)) * 20 * time.Minute)
		_ = p.client.Operations.Resolve(p.ctx, op.RecordID, resolution)
	case action == 10:
		_, _ = p.client.Operations.Prune(p.ctx, 0)
	case action == 11 && found:
		_ = p.client.Operations.Hold(p.ctx, op.RecordID, onCall)
	case action <= 13 && found:
		_ = p.client.Operations.Release(p.ctx, op.RecordID, onCall)
	default:
		w.sim.SetBalance([]string{"0", "100000"}[random.IntN(2)])
		w.sim.SetCheckCredits(random.IntN(2) - 1)
	}
}

func idIn(k string, resp *payonce.Response) string {
	var w payonce.Withdrawal
	var c payonce.Check
	_, _ = resp.Decode(&w), resp.Decode(&c)
	if strings.HasPrefix(k, "pay") {
		return w.ID
	}
	return c.ID
}

// process is one client's life. Once dead it reaches neither store nor provider,
// and what it returns is heard by nobody.
type process struct {
	*world
	client     *payonce.Client
	ctx        context.Context
	kill       context.CancelFunc
	dead       atomic.Bool
	recovering bool

	faultRate float64
	random    *rand.Rand // guarded by world.mu
	// clean notes the keys that this process saw stored as not executed, with no
	// effect. A claim is made for that instant: a rival may reuse the key right after.
	clean map[string]bool
}

func (w *world) start(random *rand.Rand, faultRate float64) *process {
	p := &process{world: w, random: random, faultRate: faultRate, clean: map[string]bool{}}
	p.ctx, p.kill = context.WithCancel(w.t.Context())
	cfg := w.sim.Config()
	cfg.KeyStore = &hookedStore{w.store, p.storeStep}
	cfg.Transport = transportFunc(p.networkStep)
	cfg.Retry.MaxAttempts = random.IntN(4)
	if random.Float64() < 4*faultRate {
		cfg.Aeses.APIKey, cfg.Leeri.APIKey = "sk_test_rotated", "sk_test_rotated"
	}
	p.client = newClient(w.t, cfg)
	return p
}

// step is a point at which the process may stall or die, or a store may fail.
func (p *process) step() (err error) {
	p.mu.Lock()
	pause, luck := time.Duration(p.random.Int64N(1<<p.random.IntN(32))), p.random.Float64()
	p.mu.Unlock()
	time.Sleep(pause)
	if luck < p.faultRate {
		p.dead.Store(true)
		p.kill()
	}
	switch {
	case p.dead.Load():
		return errCrashed
	case luck < 2*p.faultRate:
		return errStoreDown
	}
	return nil
}

func (p *process) networkStep(req *http.Request) (*http.Response, error) {
	k := req.Header.Get("Idempotency-Key")
	p.mu.Lock()
	if stopAt, ok := p.stopAt[k]; ok {
		assert.False(p.t, time.Now().After(stopAt), "%s was sent despite a hold or its send-by time", k)
	}
	p.mu.Unlock()
	if errors.Is(p.step(), errCrashed) {
		return nil, errCrashed
	}
	return p.sim.RoundTrip(req)
}

func (p *process) storeStep(_ context.Context, op string, r payonce.Record, do func() error) error {
	if err := p.step(); err != nil {
		return err
	}
	if err := p.checked(op, r, do); err != nil {
		return err
	}
	return p.step()
}

// checked does a store operation and checks the record at that instant.
func (p *process) checked(op string, r payonce.Record, do func() error) error {
	i := slices.IndexFunc(p.keys, func(k string) bool { return strings.Contains(r.ID, k) })
	if i < 0 {
		return do()
	}
	k := p.keys[i]
	p.mu.Lock()
	defer p.mu.Unlock()

	before, _ := p.find(k)
	err := do()
	after, _ := p.find(k)

	if errors.Is(after.Err, payonce.ErrNotExecuted) {
		p.clean[k] = true
		assert.Empty(p.t, p.sim.Effects(k), "%s is stored as %s after %s", k, after.State, op)
	}
	if first, ok := p.first[r.ID]; ok {
		assert.Equal(p.t, []any{payonce.StateSucceeded, first}, []any{after.State, after.ResourceID}, "a success was overwritten")
	} else if after.State == payonce.StateSucceeded {
		p.first[r.ID] = after.ResourceID
	}
	assert.GreaterOrEqual(p.t, len(after.History.Decisions), len(before.History.Decisions), "a decision was dropped")
	if after.Held != before.Held || !after.SendBy.Equal(before.SendBy) {
		p.noteLimits(k, after)
	}
	if before.State != after.State || before.Held != after.Held {
		delete(p.owed, r.ID)
		if p.recovering && after.State != payonce.StateOpen {
			p.owed[r.ID] = true
		}
	}
	return err
}

// noteLimits allows a second for senders to learn of a hold or a send-by time just stored.
func (p *process) noteLimits(k string, op payonce.Operation) {
	switch learned := time.Now().Add(time.Second); {
	case op.Held:
		p.stopAt[k] = learned
	case op.SendBy.IsZero():
		delete(p.stopAt, k)
	default:
		p.stopAt[k] = slices.MaxFunc([]time.Time{learned, op.SendBy}, time.Time.Compare)
	}
}

func (p *process) checkAnswer(k, id string, err error) {
	if p.dead.Load() {
		return
	}
	if err == nil {
		if effects := p.sim.Effects(k); assert.Len(p.t, effects, 1, k) {
			assert.Equal(p.t, effects[0].ID, id)
		}
		return
	}
	assert.NotEqual(p.t, errors.Is(err, payonce.ErrNotExecuted), errors.Is(err, payonce.ErrOutcomeUnknown), err)
	if errors.Is(err, payonce.ErrNotExecuted) {
		p.mu.Lock()
		defer p.mu.Unlock()
		assert.True(p.t, p.clean[k], "false: %v", err)
	}
}

func (p *process) handle(_ context.Context, r payonce.Recovered) error {
	if err := p.step(); err != nil {
		return err
	}
	p.checkAnswer(r.Key, idIn(r.Key, r.Response), r.Err)

	// Only the outcome that is stored pays the debt.
	p.mu.Lock()
	defer p.mu.Unlock()
	op, _ := p.find(r.Key)
	for _, sentinel := range []error{nil, payonce.ErrNotExecuted, payonce.ErrNeedsReview} {
		if errors.Is(op.Err, sentinel) && errors.Is(r.Err, sentinel) {
			delete(p.owed, r.RecordID)
		}
	}
	return nil
}
