package payonce_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestTenThousandCallsThroughRandomFaults(t *testing.T) {
	const seed, callers, operations = 1, 50, 200
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.sim.RandomFaults(seed, 0.4)
		s.sim.SetBalance("400000") // runs out part-way, as do the credits
		s.sim.SetCheckCredits(4000)
		clients := []*payonce.Client{s.Client, newClient(t, s.sim.Config())}

		var mu sync.Mutex
		tally := map[error]int{}
		var wg sync.WaitGroup
		for caller := range callers {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(seed, uint64(caller)))
				for i := range operations {
					client, k := clients[random.IntN(2)], ""
					if random.IntN(2) == 0 {
						k = fmt.Sprint(caller, "-", i)
					}
					// A merchant repeats what is unknown, under the same key.
					for again, isPayout := true, random.IntN(2) == 0; again; {
						var class error
						k, class = randomCall(t, s.sim, client, random, k, isPayout)
						again = errors.Is(class, payonce.ErrOutcomeUnknown) && random.IntN(3) > 0
						mu.Lock()
						tally[class]++
						mu.Unlock()
					}
				}
			})
		}
		wg.Wait()
		time.Sleep(time.Hour)

		for _, effect := range s.sim.AllEffects() {
			assert.Len(t, s.sim.Effects(effect.Key), 1, "seed %d: key %s", seed, effect.Key)
		}
		t.Log(tally)
		for _, class := range []error{nil, payonce.ErrNotExecuted, payonce.ErrOutcomeUnknown} {
			assert.Greater(t, tally[class], 500, "too few of %v to mean much", class)
		}
	})
}

// randomCall makes a call with random limits, under a generated key if k is
// empty, and checks its answer against the simulator's effects.
func randomCall(t *testing.T, sim *payoncetest.Simulator, client *payonce.Client, random *rand.Rand, k string, isPayout bool) (key string, class error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1<<random.IntN(18))*time.Millisecond)
	defer cancel()
	opts := []payonce.CallOption{payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: random.IntN(4)})}
	if k != "" {
		opts = append(opts, payonce.WithKey(k))
	}

	key, id, err := payOrScreen(ctx, client, isPayout, opts...)
	effects := sim.Effects(key)
	if err == nil {
		if assert.Len(t, effects, 1, key) {
			assert.Equal(t, effects[0].ID, id)
		}
		return key, nil
	}
	if errors.Is(err, payonce.ErrNotExecuted) {
		assert.Empty(t, effects, err)
		assert.NotErrorIs(t, err, payonce.ErrOutcomeUnknown)
		return key, payonce.ErrNotExecuted
	}
	assert.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
	return key, payonce.ErrOutcomeUnknown
}

// payOrScreen makes a withdrawal or a check, and returns its key and ID.
func payOrScreen(ctx context.Context, client *payonce.Client, isPayout bool, opts ...payonce.CallOption) (key, id string, err error) {
	if isPayout {
		var w *payonce.Withdrawal
		if w, err = client.Withdrawals.Create(ctx, payout, opts...); err == nil {
			return w.Key, w.ID, nil
		}
	} else {
		var c *payonce.Check
		if c, err = client.Checks.Create(ctx, screening, opts...); err == nil {
			return c.Key, c.ID, nil
		}
	}
	var e *payonce.Error
	if errors.As(err, &e) {
		key = e.Key
	}
	return key, "", err
}
