package payoncetest_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/payoncetest"
)

func withControls(t *testing.T) wire {
	sim := payoncetest.NewSimulator()
	srv := httptest.NewServer(sim.WithControls())
	t.Cleanup(srv.Close)
	return wire{sim, t, srv.URL, &http.Transport{DisableKeepAlives: true}}
}

func control(route, body string) call {
	return call{method: "POST", path: "/simulator/" + route, body: body}
}

func (w wire) read(route string) string {
	return w.expect(200, call{method: "GET", path: "/simulator/" + route}).body
}

func TestEachControlChangesTheAnswers(t *testing.T) {
	for _, tc := range []struct {
		route, body        string
		check, withdrawals int
	}{
		{"script", `{"faults":["Replaced(403)","RateLimited(1s)"]}`, 403, 429},
		{"script", `{"faults":["ErrorAfter"],"path":"/v1/withdrawals"}`, 201, 502},
		{"break", `{"path":"/v1/checks","fault":"ErrorBefore"}`, 503, 201},
		{"random-faults", `{"rate":1,"faults":["ErrorAfter"]}`, 502, 502},
		{"balance", `{"amount":"125.49"}`, 201, 402},
		{"check-credits", `{"credits":0}`, 402, 201},
		{"revoke-key", `{"api_key":"sk_test_l"}`, 401, 201},
	} {
		t.Run(tc.route, func(t *testing.T) {
			w := withControls(t)
			w.expect(204, control(tc.route, tc.body))
			w.expect(tc.check, aCheck)
			w.expect(tc.withdrawals, aWithdrawal)
		})
	}
}

func TestControlsSetStatusesLatencyAndLimits(t *testing.T) {
	w := withControls(t)
	w.expect(204, control("check-status", `{"address":"bc1q","status":"blocked"}`))
	w.expect(204, control("latency", `{"latency":"20ms"}`))
	start := time.Now()
	assert.Equal(t, "blocked", w.expect(201, aCheck).field("status"))
	assert.GreaterOrEqual(t, time.Since(start), 20*time.Millisecond)

	w.expect(204, control("scope-keys-by-route", ""))
	w.expect(204, leeriCall("DELETE", "/v1/telegram/links/a", ""))
	w.expect(204, leeriCall("DELETE", "/v1/telegram/links/b", ""))
	assert.Len(t, w.AllEffects(), 2)

	w.expect(204, control("rate-limit", `{"per_second":1,"retry_after":"3s"}`))
	assert.Less(t, w.accepted(aCheck), 1000)
	assert.Contains(t, w.read("counts"), `"rate_limited":1,`)
}

func TestEffectsCanBeReadOverHTTP(t *testing.T) {
	w := withControls(t)
	assert.JSONEq(t, `[]`, w.read("effects"))
	w.expect(204, control("script", `{"faults":["AnswerLost"]}`))
	_ = w.expectNoAnswer(aWithdrawal)
	w.expect(201, aWithdrawal)
	w.expect(201, aCheck.withKey("other"))

	var effects []struct{ Key, ID, Body string }
	require.NoError(t, json.Unmarshal([]byte(w.read("effects?key=k")), &effects))
	assert.Equal(t, []struct{ Key, ID, Body string }{{"k", "wd_1", aWithdrawal.body}}, effects)
	assert.Contains(t, w.read("effects"), "chk_1")
	assert.JSONEq(t, `{"requests":3,"withdrawals":1,"rate_limited":0}`, w.read("counts"))
}

func TestABadControlNamesItsCauseAndChangesNothing(t *testing.T) {
	w := withControls(t)
	for _, tc := range []struct{ route, body, cause string }{
		{"script", `{"faults":["ErrorBefore","AnswerLots"]}`, "AnswerLots"},
		{"script", `{"faults":["Replaced(502)"]}`, "Replaced(502)"},
		{"script", `{"faults":["Slow"]}`, "Slow(2s)"},
		{"script", `{"fault":"ErrorBefore"}`, `unknown field "fault"`},
		{"script", `{"faults":["ErrorBefore"],"path":"/v1/withdrawal"}`, "not an endpoint"},
		{"break", `{"path":"/v1/withdrawals"}`, "fault is required"},
		{"random-faults", `{"rate":10}`, "0 to 1"},
		{"balance", `{"amount":"1,5"}`, "plain decimal"},
		{"balance", `{"amount":1}`, "string"},
		{"check-credits", `{}`, "credits is required"},
		{"latency", `{"latency":"300"}`, "300ms"},
		{"rate-limit", ``, "JSON body"},
	} {
		assert.Contains(t, w.expect(400, control(tc.route, tc.body)).field("error"), tc.cause)
	}
	w.expect(404, control("balances", `{}`))
	w.expect(201, aWithdrawal)
	assert.Equal(t, 1, w.Requests())
}

func TestAFaultReadsBackFromItsName(t *testing.T) {
	for _, want := range []payoncetest.Fault{
		payoncetest.None, payoncetest.DeadRequest, payoncetest.Slow(0), payoncetest.SlowWork(90 * time.Second),
		payoncetest.Delayed(time.Millisecond), payoncetest.RateLimited(0), payoncetest.Replaced(451),
	} {
		got := payoncetest.CutOff
		require.NoError(t, got.UnmarshalText([]byte(want.String())))
		assert.Equal(t, want, got)
	}
}

func TestTheServedSimulatorTakesOnlyTestKeys(t *testing.T) {
	w := withControls(t)
	for _, key := range []string{"sk_live_1", "sk_live_test_1", "lk_live_1", "unmarked"} {
		w.expect(401, aCheck.as(key))
		w.expect(401, aWithdrawal.as(key))
	}
	assert.JSONEq(t, `[]`, w.read("effects"))
	w.expect(201, aCheck.as("lk_sandbox_1"))
}
