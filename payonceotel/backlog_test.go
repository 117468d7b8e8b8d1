package payonceotel_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payonceotel"
	"github.com/payonce/payonce/payoncetest"
)

func TestGaugesFollowTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		cfg := sim.Config()
		cfg.KeyStore, cfg.Retry.MaxAttempts = payoncetest.NewMemoryStore(), 2
		o := observe(t, cfg)
		registration, err := payonceotel.ObserveBacklog(o.Client, o.config)
		require.NoError(t, err)

		sim.Script(payoncetest.AnswerLost, payoncetest.AnswerLost, payoncetest.StoredErrorAfter)
		_, err = o.Deposits.Create(t.Context(), deposit, payonce.WithKey("open"))
		require.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
		time.Sleep(time.Hour)
		_, err = o.Deposits.Create(t.Context(), deposit, payonce.WithKey("parked"))
		require.ErrorIs(t, err, payonce.ErrNeedsReview)
		time.Sleep(time.Minute)

		assert.Subset(t, o.values(t, "payonce.backlog.size", "payonce.state"),
			map[string]float64{"open": 1, "parked": 1, "held": 0, "held_group": 0, "unreadable": 0})
		ages := o.values(t, "payonce.backlog.age", "payonce.state")
		assert.InDelta(t, 3660, ages["open"], 5)
		assert.InDelta(t, 60, ages["parked"], 5)
		assert.Equal(t, 1.0, o.total(t, "payonce.backlog.up"))

		_, err = o.Deposits.Create(t.Context(), deposit, payonce.WithKey("open"))
		require.NoError(t, err)
		assert.Subset(t, o.values(t, "payonce.backlog.size", "payonce.state"), map[string]float64{"open": 0})
		assert.Subset(t, o.values(t, "payonce.backlog.age", "payonce.state"), map[string]float64{"open": 0})

		assert.Zero(t, o.total(t, "payonce.restored"))
		require.NoError(t, o.Operations.Restored(t.Context(), note))
		assert.Equal(t, 1.0, o.total(t, "payonce.restored"))

		require.NoError(t, registration.Unregister())
		assert.NotContains(t, o.metrics(t), "payonce.backlog.size")
	})
}

type hungStore struct{ payonce.KeyStore }

func (hungStore) List(ctx context.Context, _ payonce.Query) ([]payonce.Record, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAStoreThatHangsDoesNotLookLikeAnEmptyBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := payoncetest.NewSimulator().Config()
		cfg.KeyStore = hungStore{payoncetest.NewMemoryStore()}
		o := observe(t, cfg)
		_, err := payonceotel.ObserveBacklog(o.Client, o.config)
		require.NoError(t, err)
		_, err = o.Deposits.Create(t.Context(), deposit)
		require.NoError(t, err)

		began := time.Now()
		metrics := o.metrics(t)

		assert.Equal(t, 5*time.Second, time.Since(began))
		assert.NotContains(t, metrics, "payonce.backlog.size")
		assert.Contains(t, metrics, "payonce.call.duration")
		assert.Equal(t, map[string]float64{"": 0}, o.values(t, "payonce.backlog.up", ""))
	})
}
