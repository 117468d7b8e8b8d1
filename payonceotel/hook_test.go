package payonceotel_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

func TestACallIsASpanWithItsRequestsBeneathIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		sim.Script(payoncetest.RateLimited(5*time.Second), payoncetest.AnswerLost, payoncetest.Slow(time.Second))
		cfg := sim.Config()
		cfg.Aeses.BaseURL = "https://aeses.invalid"
		o := observe(t, cfg)
		ctx, checkout := o.config.TracerProvider.Tracer("shop").Start(t.Context(), "checkout")

		d, err := o.Deposits.Create(ctx, deposit, payonce.WithKey("deposit-1"))

		require.NoError(t, err)
		assert.True(t, checkout.IsRecording(), "the caller's span is not ended")
		spans := o.spans.GetSpans()
		require.Len(t, spans, 4)
		call := spans[3]
		assert.Equal(t, "aeses POST /v1/deposits", call.Name)
		assert.Equal(t, trace.SpanKindInternal, call.SpanKind)
		assert.Equal(t, checkout.SpanContext(), call.Parent)
		assert.Equal(t, codes.Unset, call.Status.Code)
		assert.Subset(t, asMap(call.Attributes), map[string]any{
			"payonce.key": "deposit-1", "payonce.attempts": int64(3), "payonce.replayed": true,
			"payonce.request_id": d.RequestID, "payonce.outcome": "succeeded",
		})

		for i, want := range []struct {
			code                       codes.Code
			status, resends, errorType any
		}{
			{codes.Error, int64(429), nil, "429"},
			{codes.Error, nil, int64(1), "no_answer"},
			{codes.Unset, int64(201), int64(2), nil},
		} {
			span, attrs := spans[i], asMap(spans[i].Attributes)
			assert.Equal(t, "POST /v1/deposits", span.Name)
			assert.Equal(t, trace.SpanKindClient, span.SpanKind)
			assert.Equal(t, call.SpanContext, span.Parent)
			assert.Equal(t, want.code, span.Status.Code)
			assert.Subset(t, attrs, map[string]any{
				"http.request.method": "POST", "server.address": "aeses.invalid", "server.port": int64(443),
				"url.full": "https://aeses.invalid/v1/deposits",
			})
			assert.Equal(t, want.status, attrs["http.response.status_code"])
			assert.Equal(t, want.resends, attrs["http.request.resend_count"])
			assert.Equal(t, want.errorType, attrs["error.type"])
		}
		assert.Empty(t, spans[0].Status.Description)
		assert.GreaterOrEqual(t, spans[1].StartTime.Sub(spans[0].EndTime), 5*time.Second)
		assert.Equal(t, time.Second, spans[2].EndTime.Sub(spans[2].StartTime))
	})
}

func TestRequestDurationHasTheConventionsNameUnitAndLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		sim.SetLatency(250 * time.Millisecond)
		cfg := sim.Config()
		cfg.Leeri.BaseURL = "https://leeri.invalid:8443"
		o := observe(t, cfg)

		for _, id := range []string{"wh_1", "wh_2"} {
			_, err := o.Webhooks.Rotate(t.Context(), id)
			require.ErrorIs(t, err, payonce.ErrNotExecuted)
		}

		m := o.metrics(t)["http.client.request.duration"]
		assert.Equal(t, "s", m.Unit)
		points := m.Data.(metricdata.Histogram[float64]).DataPoints
		require.Len(t, points, 1, "IDs and keys make no new series")
		assert.Equal(t, 0.5, points[0].Sum)
		assert.Equal(t, map[string]any{
			"http.request.method": "POST", "server.address": "leeri.invalid", "server.port": int64(8443),
			"http.response.status_code": int64(404), "error.type": "404",
			"url.template": "/v1/webhooks/{id}/rotate", "payonce.provider": "leeri", "shop": "eu",
		}, asMap(points[0].Attributes.ToSlice()))
	})
}

func TestCallsAreCountedByOutcome(t *testing.T) {
	type faults = []payoncetest.Fault
	lost, refused, slow := payoncetest.AnswerLost, payoncetest.Refused, payoncetest.Slow(time.Hour)
	for name, tt := range map[string]struct {
		faults             faults
		outcome, errorType string
		retries, replays   float64
	}{
		"clean":        {nil, "succeeded", "", 0, 0},
		"answer lost":  {faults{lost}, "succeeded", "no_answer", 1, 1},
		"too slow":     {faults{slow}, "succeeded", "timeout", 1, 1},
		"not executed": {faults{refused, refused, refused}, "not_executed", "no_answer", 2, 0},
		"unknown":      {faults{lost, lost, lost}, "unknown", "no_answer", 2, 0},
		"needs review": {faults{payoncetest.StoredErrorAfter}, "needs_review", "500", 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := payoncetest.NewSimulator()
				sim.Script(tt.faults...)
				cfg := sim.Config()
				cfg.KeyStore, cfg.Retry.MaxAttempts = payoncetest.NewMemoryStore(), 3
				o := observe(t, cfg)

				_, _ = o.Deposits.Create(t.Context(), deposit, payonce.WithKey("k"))

				assert.Equal(t, map[string]float64{tt.outcome: 1}, o.values(t, "payonce.call.duration", "payonce.outcome"))
				assert.Contains(t, o.values(t, "http.client.request.duration", "error.type"), tt.errorType)
				assert.Equal(t, tt.retries, o.total(t, "payonce.retries"))
				assert.Equal(t, tt.replays, o.total(t, "payonce.replays"))
			})
		})
	}
}

func TestARefusedCallStillEndsItsSpan(t *testing.T) {
	o := observe(t, payoncetest.NewSimulator().Config())
	_, err := o.Deposits.Create(t.Context(), payonce.DepositParams{})
	require.ErrorIs(t, err, payonce.ErrInvalidRequest)
	spans := o.spans.GetSpans()
	require.Len(t, spans, 1)
	assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: err.Error()}, spans[0].Status)
	assert.Equal(t, "invalid_request", asMap(spans[0].Attributes)["error.type"])
}

type cannotSwap struct{ payonce.KeyStore }

func (cannotSwap) Swap(context.Context, payonce.Record) (bool, error) {
	return false, errors.New("disk full")
}

func TestASuccessThatWasNotRecordedIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := payoncetest.NewSimulator().Config()
		cfg.KeyStore = cannotSwap{payoncetest.NewMemoryStore()}
		o := observe(t, cfg)
		_, err := o.Deposits.Create(t.Context(), deposit)
		require.NoError(t, err)
		assert.Contains(t, asJSON(t, o.spans.GetSpans()[1].Events), "disk full")
		assert.Equal(t, 1.0, o.total(t, "payonce.store.failures"))
	})
}

func TestADecisionIsCountedAndLeavesTheCallersSpanOpen(t *testing.T) {
	cfg := payoncetest.NewSimulator().Config()
	cfg.KeyStore = payoncetest.NewMemoryStore()
	o := observe(t, cfg)
	ctx, span := o.config.TracerProvider.Tracer("shop").Start(t.Context(), "review")

	require.NoError(t, o.Operations.HoldGroup(ctx, "order-1", note))

	assert.Equal(t, map[string]float64{string(payonce.ActionHold): 1}, o.values(t, "payonce.decisions", "payonce.action"))
	require.True(t, span.IsRecording())
	span.End()
	assert.Equal(t, "payonce.decision", o.spans.GetSpans()[0].Events[0].Name)
	assert.NotContains(t, asJSON(t, o.spans.GetSpans()), note.Reason)
}

func TestNoSecretIsExported(t *testing.T) {
	sim := payoncetest.NewSimulator()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/webhooks" {
			sim.ServeHTTP(w, r)
			return
		}
		credential := r.Header.Get("X-Api-Key") + r.Header.Get("Authorization")
		w.Header().Set("Request-Id", credential)
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = fmt.Fprintf(w, `{"error":{"code":"echo","message":%q}}`, credential)
	}))
	defer server.Close()
	cfg := payoncetest.Config(server.URL)
	cfg.Retry.MaxAttempts = 2
	o := observe(t, cfg)

	webhook, err := o.Webhooks.Create(t.Context(), payonce.WebhookParams{URL: "https://shop.example/hook"})
	require.NoError(t, err)
	secret, err := webhook.Secret()
	require.NoError(t, err)
	_, err = o.Deposits.Create(t.Context(), deposit)
	require.Error(t, err)
	_, err = o.Webhooks.Rotate(t.Context(), webhook.ID)
	require.Error(t, err)

	exported := asJSON(t, o.spans.GetSpans(), o.metrics(t))
	assert.Contains(t, exported, "echo", "the providers' errors are exported")
	assert.Contains(t, exported, "/v1/webhooks/{id}/rotate")
	for _, secret := range []string{cfg.Aeses.APIKey, cfg.Leeri.APIKey, secret} {
		assert.NotContains(t, exported, secret)
	}
}
