package faults_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/internal/testdb"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/sqlstore"
)

const (
	maxKey      = 255 // characters
	maxBody     = 16 << 20
	punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
)

// A collation, a cut or an escape could confuse each of these keys with its neighbour.
var (
	asciiKeys = []string{
		"Order-1", "order-1", "order/1", "order%2F1", "order_1", "order%",
		strings.Repeat("k", maxKey-1) + "a", strings.Repeat("k", maxKey-1) + "A",
		strings.Repeat(punctuation, 8)[:maxKey], strings.Repeat(punctuation, 8)[:maxKey-1] + "!",
	}
	// Only Aeses takes these.
	unicodeKeys = []string{
		"ordre-1", "ordr\u00e9-1", "ordre\u0301-1",
		strings.Repeat("💸", maxKey), strings.Repeat("💸", maxKey-1) + "💰",
		strings.Repeat("払", maxKey),
	}
)

func TestSimilarKeysAreSeparatePayouts(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		keys := slices.Concat(asciiKeys, unicodeKeys)
		for _, attempts := range []int{1, 0} { // the repeat is answered by the store
			for _, key := range keys {
				assert.Equal(t, attempts, s.paysOnce(key).Attempts, key)
			}
		}
		assert.Equal(t, len(keys), s.sim.Withdrawals())
	})
}

func TestSimilarKeysAreSeparateChecks(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		for _, attempts := range []int{1, 0} {
			for _, key := range asciiKeys {
				check, err := s.screen(key)
				require.NoError(t, err)
				assert.Equal(t, attempts, check.Attempts, key)
				s.ranOnce(key, check.ID)
			}
		}
	})
}

func (s *shop) screen(key string) (*payonce.Check, error) {
	params := payonce.CheckParams{Subject: "address", Asset: "BTC", Address: "bc1q"}
	return s.client.Checks.Create(s.t.Context(), params, payonce.WithKey(key))
}

func withdrawalOfSize(size int) payonce.Request {
	body := padded([]byte(`{"asset":"USDT","chain":"ethereum","amount":"1","address":"0xabc"}`), size)
	return payonce.Request{Provider: payonce.Aeses, Method: http.MethodPost, Path: "/v1/withdrawals", Body: body}
}

func TestPastALimitNothingIsSentOrStored(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		_, longKey := s.pay(strings.Repeat("k", maxKey+1))
		_, longUnicodeKey := s.pay(strings.Repeat("💸", maxKey+1))
		_, unicodeOnLeeri := s.screen(strings.Repeat("払", maxKey))
		_, largeBody := s.client.Do(t.Context(), withdrawalOfSize(maxBody+1), payonce.WithKey("order"))
		for _, err := range []error{longKey, longUnicodeKey, unicodeOnLeeri, largeBody} {
			assert.ErrorIs(t, err, payonce.ErrInvalidRequest)
		}

		assert.Zero(t, s.sim.Requests())
		page, err := s.client.Operations.List(t.Context(), payonce.ListParams{})
		require.NoError(t, err)
		assert.Empty(t, page.Operations)
	})
}

func TestBodyAtTheSizeLimit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		s := newShop(t, d, d.DB)
		req := withdrawalOfSize(maxBody)
		s.sim.Script(payoncetest.ErrorBefore)
		_, err := s.client.Do(t.Context(), req, payonce.WithKey("order"), payonce.WithRetry(payonce.RetryPolicy{MaxAttempts: 1}))
		require.ErrorIs(t, err, payonce.ErrOutcomeUnknown)
		if s.sim.Requests() == 0 {
			requireTooLargeForMySQL(t, d, err)
			s.paysOnce("order") // the store still works, and the key is free
			return
		}

		// Recover has only the stored bytes to send.
		paid, err := s.recover()
		require.NoError(t, err)
		s.ranOnce("order", paid["order"])
		assert.True(t, bytes.Equal(req.Body, s.sim.Effects("order")[0].Body), "the stored body differs")
	})
}

// requireTooLargeForMySQL checks for the one reason why a database may refuse a
// record within the SDK's limits.
func requireTooLargeForMySQL(t *testing.T, d *testdb.Database, err error) {
	t.Helper()
	require.Equal(t, sqlstore.MySQL, d.Dialect, "%v", err)
	require.ErrorContains(t, err, "max_allowed_packet")
	t.Log(err)
}
