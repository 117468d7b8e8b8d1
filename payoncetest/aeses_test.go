package payoncetest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

var aDeposit = aesesPost("/v1/deposits", `{"asset":"USDT","chain":"ethereum"}`)

func assertReplayOf(t *testing.T, first, again reply) {
	t.Helper()
	assert.NotContains(t, first.header, "Idempotency-Replayed")
	assert.True(t, again.replayed())
	assert.Equal(t, first.body, again.body)
	assert.NotEmpty(t, first.header.Get("Request-Id"))
	assert.Equal(t, first.header.Get("Request-Id"), again.header.Get("Request-Id"))
}

func TestAesesRunsEachPostOnceAndReplaysIt(t *testing.T) {
	for _, tc := range []struct {
		call   call
		status int
		want   string
	}{
		{aDeposit, 201, `{"id":"dep_1","asset":"USDT","chain":"ethereum","address":"addr_1","status":"pending"}`},
		{withdrawalOf("1.000000000000000010"), 201,
			`{"id":"wd_1","asset":"USDT","chain":"ethereum","amount":"1.000000000000000010","address":"0xabc","status":"pending"}`},
		{aesesPost("/v1/charges", `{"asset":"BTC","chain":"bitcoin","amount":"0.5","memo":[1],"address":7}`), 201,
			`{"id":"ch_1","asset":"BTC","chain":"bitcoin","amount":"0.5","address":"addr_1","status":"pending"}`},
		{aesesPost("/v1/webhook-deliveries/a%2Fb/replay", `{}`), 200, `{"id":"a/b","status":"pending"}`},
	} {
		t.Run(tc.call.path, func(t *testing.T) {
			bothWays(t, func(t *testing.T, w wire) {
				first := w.expect(tc.status, tc.call)
				assert.JSONEq(t, tc.want, first.body)
				for range 3 {
					assertReplayOf(t, first, w.expect(tc.status, tc.call))
				}
				assert.Equal(t, []payoncetest.Effect{{
					Time:   w.AllEffects()[0].Time,
					Method: "POST", Path: tc.call.path, Key: "k", ID: first.field("id").(string), Body: []byte(tc.call.body),
				}}, w.Effects("k"))
			})
		})
	}
}

func TestAesesKeyIsAnyStringUpTo255Characters(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		for _, key := range []string{"x", "X", "order 1/2", strings.Repeat("é", 255)} {
			c := aDeposit.withKey(key)
			assertReplayOf(t, w.expect(201, c), w.expect(201, c))
			assert.Len(t, w.Effects(key), 1)
		}
		tooLong := strings.Repeat("x", 256)
		w.expectError(400, "idempotency_key_invalid", aDeposit.withKey(tooLong))
		assert.Empty(t, w.Effects(tooLong))
	})
}

func TestAesesReplaysA400(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		bad := aDeposit.withBody(`{"asset":"USDT"}`)
		first := w.expect(400, bad)
		assert.Equal(t, "invalid_request_error", first.field("error", "type"))
		assertReplayOf(t, first, w.expect(400, bad))
		w.expectError(409, "idempotency_key_reused", aDeposit)
		assert.Empty(t, w.AllEffects())
	})
}

func TestAesesRefusesBadBodies(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		bad := []call{
			aDeposit.withBody(""), aDeposit.withBody("[]"), aDeposit.withBody(`{"chain":"ethereum"}`),
			aWithdrawal.withBody(`{"asset":"a","chain":"c","amount":"1"}`),
			aWithdrawal.withBody(`{"asset":"a","chain":"c","amount":1,"address":"x"}`),
			aesesPost("/v1/charges", aDeposit.body),
		}
		for _, amount := range []string{"", "0", "0.00", "-1", "1,50", "1e3", "1.", ".5", "1.2.3", "1/2"} {
			bad = append(bad, withdrawalOf(amount))
		}
		for _, c := range bad {
			w.expectError(400, "invalid_parameter", c.withKey())
		}
		assert.Empty(t, w.AllEffects())
	})
}

func TestAesesConflict(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		first := w.expect(201, aWithdrawal)
		for _, other := range []call{
			withdrawalOf("999"),
			aWithdrawal.withBody(aWithdrawal.body + " "),
			aesesPost("/v1/charges", aWithdrawal.body),
		} {
			r := w.expect(409, other)
			assert.False(t, r.replayed())
			assert.JSONEq(t, `{"error":{
				"type":"idempotency_error",
				"code":"idempotency_key_reused",
				"message":"Idempotency-Key already used with a different request payload.",
				"request_id":"`+r.header.Get("Request-Id")+`"}}`, r.body)
		}
		assertReplayOf(t, first, w.expect(201, aWithdrawal))
		assert.Len(t, w.AllEffects(), 1)
	})
}

func TestAesesForgetsKeysWithTheirCredential(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.expect(201, aWithdrawal)
		assert.False(t, w.expect(201, aWithdrawal.as("sk_test_rotated")).replayed())
		assert.Equal(t, 2, w.Withdrawals())
	})
}

func TestAesesConcurrentDuplicateIsNotStored(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.SlowWork(time.Minute))
		first := w.start(aWithdrawal)
		advance(59 * time.Second) // no lease here
		assert.False(t, w.expectError(409, "idempotency_key_in_use", aWithdrawal).replayed())
		w.expectError(409, "idempotency_key_reused", withdrawalOf("2"))
		assertReplayOf(t, <-first, w.expect(201, aWithdrawal))
		assert.Equal(t, 1, w.Withdrawals())
	})
}

func TestAesesStoresItsOwn500(t *testing.T) {
	for fault, effects := range map[payoncetest.Fault]int{payoncetest.StoredErrorBefore: 0, payoncetest.StoredErrorAfter: 1} {
		t.Run(fault.String(), func(t *testing.T) {
			bothWays(t, func(t *testing.T, w wire) {
				w.Script(fault)
				assertReplayOf(t, w.expectError(500, "internal_error", aWithdrawal), w.expect(500, aWithdrawal))
				assert.Equal(t, effects, w.Withdrawals())
			})
		})
	}
}

func TestAesesDeadRequestLeavesTheKeyFree(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.DeadRequest, payoncetest.DeadRequest)
		_ = w.expectNoAnswer(aWithdrawal)
		_ = w.expectNoAnswer(aWithdrawal.withKey())
		assert.Zero(t, w.Withdrawals())
		assert.False(t, w.expect(201, aWithdrawal).replayed())
	})
}

func TestAesesBalanceIsExactAndItsRefusalIsStored(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.SetBalance("010.3")
		w.expect(201, withdrawalOf("10.1").withKey("a"))
		over := withdrawalOf("0.200000000000000001")
		first := w.expectError(402, "insufficient_funds", over)
		w.expect(201, withdrawalOf("0.2").withKey("b"))
		w.expect(402, withdrawalOf("0.000000000000000001").withKey("c"))

		w.SetBalance("100")
		assertReplayOf(t, first, w.expect(402, over))
		w.expect(201, over.withKey("d"))
		assert.Equal(t, 3, w.Withdrawals())

		require.PanicsWithValue(t, `payoncetest: balance "1,50" is not a plain decimal such as 125.50`,
			func() { w.SetBalance("1,50") })
	})
}
