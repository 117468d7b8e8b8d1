package payoncetest_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

const (
	leeriInFlight = "IDEMPOTENCY_REQUEST_IN_FLIGHT"
	leeriConflict = "IDEMPOTENCY_KEY_CONFLICT"
)

var (
	aRotation      = leeriCall("POST", "/v1/webhooks/wh_1/rotate", `{}`)
	aWebhookDelete = leeriCall("DELETE", "/v1/webhooks/wh_1", "")
	aLinkDelete    = leeriCall("DELETE", "/v1/telegram/links/any", "")
)

func TestLeeriRunsEachEndpointOnceAndReplaysIt(t *testing.T) {
	const check = `{"check_id":"chk_1","status":"clear","subject":"address","asset":"BTC","address":"bc1q"}`
	for _, tc := range []struct {
		call   call
		status int
		id     string
		replay string
	}{
		{aCheck, 201, "chk_1", check},
		{batchOf("bc1q"), 201, "chk_1", `{"items":[` + check + `]}`},
		{aWebhook, 201, "wh_2", `{"id":"wh_2","url":"https://shop.example/hook"}`},
		{aRotation, 200, "wh_1", `{"id":"wh_1","url":"https://shop.example/hook"}`},
		{aWebhookDelete, 204, "wh_1", ""},
		{leeriCall("POST", "/v1/telegram/link-codes", `{}`), 201, "lc_1", `{"code":"code_1","id":"lc_1"}`},
		{aLinkDelete, 204, "any", ""},
	} {
		t.Run(tc.call.method+tc.call.path, func(t *testing.T) {
			bothWays(t, func(t *testing.T, w wire) {
				w.expect(201, aWebhook.withKey("setup"))
				first, again := w.expect(tc.status, tc.call), w.expect(tc.status, tc.call)
				assert.Equal(t, tc.replay, again.body)
				if first.field("secret") == nil {
					assert.Equal(t, first.body, again.body)
				}
				assert.NotContains(t, again.header, "Idempotency-Replayed")
				assert.NotEmpty(t, again.header.Get("Request-Id"))
				assert.NotEqual(t, first.header.Get("Request-Id"), again.header.Get("Request-Id"))
				require.Len(t, w.Effects("k"), 1)
				assert.Equal(t, tc.id, w.Effects("k")[0].ID)
			})
		})
	}
}

func TestLeeriValidatesKeys(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		for _, key := range []string{"", "a b", "a\tb", "pedido-ñ", strings.Repeat("x", 256)} {
			r := w.expectError(400, "VALIDATION_ERROR", aCheck.withKey(key))
			assert.Equal(t, "idempotency-key", r.field("error", "parameter"))
			assert.NotEmpty(t, r.field("error", "message"))
		}
		assert.Empty(t, w.AllEffects())
		for _, key := range []string{"!", "~", strings.Repeat("x", 255)} {
			w.expect(201, aCheck.withKey(key))
		}
	})
}

func TestLeeriScopesKeysByEnvironmentAndEndpoint(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		sandbox := w.expect(201, aCheck)
		assert.Equal(t, sandbox.body, w.expect(201, aCheck.as("sk_test_rotated")).body)
		live := w.expect(201, aCheck.as("sk_live_1"))
		assert.NotEqual(t, sandbox.field("check_id"), live.field("check_id"))
		assert.Equal(t, live.body, w.expect(201, aCheck.as("sk_live_2")).body)

		w.expect(201, batchOf("bc1q"))
		w.expect(204, aLinkDelete)
		w.expect(204, leeriCall("DELETE", "/v1/telegram/links/other", ""))
		w.expect(201, aWithdrawal.as(aCheck.apiKey))
		assert.Len(t, w.Effects("k"), 6)
	})
}

func TestLeeriComparesBodiesAsBytes(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		first := w.expect(201, aCheck)
		for _, body := range []string{
			checkOf("other").body,
			`{"asset":"BTC","subject":"address","address":"bc1q"}`,
			`{"subject": "address","asset":"BTC","address":"bc1q"}`,
		} {
			w.expectError(422, leeriConflict, aCheck.withBody(body))
		}
		assert.Equal(t, first.body, w.expect(201, aCheck).body)
		assert.Len(t, w.AllEffects(), 1)
	})
}

func TestLeeriRecordsOnlySuccessesAndChargesOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.expectError(400, "VALIDATION_ERROR", checkOf(""))
		w.Script(payoncetest.StoredErrorBefore, payoncetest.StoredErrorAfter)
		w.expectError(500, "INTERNAL_ERROR", aCheck)
		w.expectError(500, "INTERNAL_ERROR", aCheck)
		w.SetCheckCredits(0)
		w.expectError(402, "INSUFFICIENT_CREDITS", aCheck)
		assert.Empty(t, w.AllEffects())

		w.SetCheckCredits(2)
		w.expect(201, aCheck)
		w.expect(201, aCheck)
		w.expect(201, aCheck.withKey("second"))
		w.expect(402, aCheck.withKey("third"))
		assert.Len(t, w.AllEffects(), 2)
	})
}

func TestLeeriNamesTheBadParameter(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		for parameter, c := range map[string]call{
			"subject":          aCheck.withBody("not JSON"),
			"asset":            aCheck.withBody(`{"subject":"address","asset":1,"address":"x"}`),
			"address":          checkOf(""),
			"items":            batchOf(),
			"items[1].address": batchOf("a", ""),
			"url":              aWebhook.withBody(`{}`),
		} {
			assert.Equal(t, parameter, w.expectError(400, "VALIDATION_ERROR", c).field("error", "parameter"))
		}
		assert.Empty(t, w.AllEffects())
		w.expect(201, aCheck.withBody(`{"subject":"address","asset":"BTC","address":"x","unknown":{}}`))
	})
}

func TestLeeriAnswersInFlightWhileTheFirstRequestRuns(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.SlowWork(time.Minute))
		first := w.start(aCheck)
		w.expectError(409, leeriInFlight, aCheck)
		w.expectError(422, leeriConflict, checkOf("other"))

		finished := <-first // past its lease, but nobody took it over
		assert.Equal(t, 201, finished.status)
		assert.Equal(t, finished.body, w.expect(201, aCheck).body)
		assert.Len(t, w.AllEffects(), 1)
	})
}

func TestLeeriTakeoverCostsTheFirstRequestItsLease(t *testing.T) {
	for _, takerFault := range []payoncetest.Fault{payoncetest.None, payoncetest.SlowWork(20 * time.Second)} {
		t.Run(takerFault.String(), func(t *testing.T) {
			inMemory(t, func(t *testing.T, w wire) {
				w.Script(payoncetest.SlowWork(40*time.Second), takerFault)
				first := w.start(aCheck)
				advance(30 * time.Second)
				taker := w.expect(201, aCheck)

				lost := <-first
				assert.Equal(t, 409, lost.status)
				assert.Equal(t, "IDEMPOTENCY_LEASE_LOST", lost.field("error", "code"))
				assert.Equal(t, taker.body, w.expect(201, aCheck).body)
				assert.Len(t, w.AllEffects(), 1)
			})
		})
	}
}

func TestLeeriDeadRequestHoldsItsKeyFor30Seconds(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.Script(payoncetest.DeadRequest)
		_ = w.expectNoAnswer(aCheck)
		advance(30*time.Second - time.Nanosecond)
		w.expectError(409, leeriInFlight, aCheck)
		assert.Empty(t, w.AllEffects())
		advance(time.Nanosecond)
		w.expect(201, aCheck)
		assert.Len(t, w.AllEffects(), 1)
	})
}

func TestLeeriShowsASecretOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		var secrets []any
		for _, step := range []struct {
			status int
			call   call
		}{{201, aWebhook}, {200, aRotation}, {200, aRotation.withKey("new")}} {
			secret := w.expect(step.status, step.call).field("secret")
			assert.NotEmpty(t, secret)
			assert.NotContains(t, secrets, secret)
			secrets = append(secrets, secret)
			assert.NotContains(t, w.expect(step.status, step.call).body, "secret")
		}
	})
}

func TestLeeriMissingResourcesAre404(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.expectError(404, "NOT_FOUND", aRotation)
		w.expectError(404, "NOT_FOUND", aWebhookDelete)
		w.expect(201, aWebhook)
		w.expect(404, aRotation.as("sk_live_1"))
		w.expect(204, aWebhookDelete)
		w.expect(404, aRotation)
		w.expect(404, aWebhookDelete.withKey("new"))
		w.expect(204, aLinkDelete)
		w.expectError(404, "NOT_FOUND", aLinkDelete.withKey("new"))
		assert.Len(t, w.AllEffects(), 3)
	})
}

func TestLeeriBatchRunsNoItemTwice(t *testing.T) {
	for status, interrupt := range map[int]func(wire){
		402: func(w wire) { w.SetCheckCredits(2) },
		500: func(w wire) { w.Script(payoncetest.StoredErrorAfter) },
	} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			bothWays(t, func(t *testing.T, w wire) {
				addresses := []string{"a", "a", "b"} // equal items differ by position
				interrupt(w)
				w.expect(status, batchOf(addresses...))
				assert.Len(t, w.Effects("k"), 2)

				w.SetCheckCredits(-1)
				w.expectError(422, leeriConflict, batchOf("a", "other", "b"))
				items := w.expect(201, batchOf(addresses...)).field("items").([]any)
				require.Len(t, items, 3)
				require.Len(t, w.Effects("k"), 3)
				for i, e := range w.Effects("k") {
					assert.Equal(t, i, e.Position)
					assert.Equal(t, checkOf(addresses[i]).body, string(e.Body))
					assert.Subset(t, items[i], map[string]any{"check_id": e.ID, "address": addresses[i]})
				}
			})
		})
	}
}

func TestLeeriBatchWithoutAKeyDerivesNone(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.expect(201, batchOf("a", "b").withKey())
		w.expect(201, batchOf("a", "b").withKey())
		assert.Len(t, w.AllEffects(), 4)
	})
}

func TestLeeriCheckStatus(t *testing.T) {
	bothWays(t, func(t *testing.T, w wire) {
		w.SetCheckStatus(payoncetest.PendingAddress, "clear")
		sandbox := checkOf("1PENDNGCHECKADDRESSFRSANDBXTEST99").withKey("deposit-2291")
		first := w.expect(201, sandbox)
		assert.Equal(t, "pending", first.field("status"))
		assert.Equal(t, first.field("check_id"), w.expect(201, sandbox).field("check_id"))

		assert.Equal(t, "clear", w.expect(201, aCheck).field("status"))
		w.SetCheckStatus("bc1q", "flagged")
		assert.Equal(t, "clear", w.expect(201, aCheck).field("status"))
		assert.Equal(t, "flagged", w.expect(201, aCheck.withKey("new")).field("status"))
	})
}

func TestAKeyScopedByRouteSwallowsASecondID(t *testing.T) {
	inMemory(t, func(t *testing.T, w wire) {
		w.ScopeKeysByRoute()
		w.expect(204, leeriCall("DELETE", "/v1/telegram/links/a", ""))
		w.expect(204, leeriCall("DELETE", "/v1/telegram/links/b", ""))
		assert.Len(t, w.AllEffects(), 1)

		id, _ := w.expect(201, aWebhook).field("id").(string)
		w.expect(200, leeriCall("POST", "/v1/webhooks/"+id+"/rotate", ""))
		assert.Len(t, w.AllEffects(), 3, "other routes are other scopes")
	})
}
