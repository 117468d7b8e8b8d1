package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

var deposit = payonce.DepositParams{Asset: "USDT", Chain: "ethereum"}

// observed is a client whose telemetry stays in memory.
type observed struct {
	*payonce.Client
	traces *sdktrace.TracerProvider
	spans  *tracetest.InMemoryExporter
	reader *sdkmetric.ManualReader
}

func observe(t *testing.T, cfg payonce.Config) observed {
	o := observed{spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	o.traces = sdktrace.NewTracerProvider(sdktrace.WithSyncer(o.spans))
	var err error
	cfg.Hook, err = newHook(o.traces, sdkmetric.NewMeterProvider(sdkmetric.WithReader(o.reader)))
	require.NoError(t, err)
	o.Client, err = payonce.New(cfg)
	require.NoError(t, err)
	return o
}

func (o observed) metrics(t *testing.T) (data metricdata.ResourceMetrics) {
	require.NoError(t, o.reader.Collect(t.Context(), &data))
	return data
}

func (o observed) counters(t *testing.T) map[string]int64 {
	totals := map[string]int64{}
	for _, scope := range o.metrics(t).ScopeMetrics {
		for _, m := range scope.Metrics {
			for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
				totals[strings.TrimPrefix(m.Name, "payonce.")] += point.Value
			}
		}
	}
	return totals
}

func attributes(span tracetest.SpanStub) map[string]any {
	values := map[string]any{}
	for _, kv := range span.Attributes {
		values[string(kv.Key)] = kv.Value.AsInterface()
	}
	return values
}

func TestACallIsASpanWithItsAttemptsBeneathIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := payoncetest.NewSimulator()
		sim.Script(payoncetest.RateLimited(5*time.Second), payoncetest.AnswerLost, payoncetest.Slow(time.Second))
		o := observe(t, sim.Config())
		ctx, checkout := o.traces.Tracer("shop").Start(t.Context(), "checkout")

		d, err := o.Deposits.Create(ctx, deposit, payonce.WithKey("deposit-1"))

		require.NoError(t, err)
		assert.True(t, checkout.IsRecording(), "the caller's span is not ended")
		spans := o.spans.GetSpans()
		require.Len(t, spans, 4)
		call := spans[3]
		assert.Equal(t, "aeses POST /v1/deposits", call.Name)
		assert.Equal(t, checkout.SpanContext(), call.Parent)
		assert.Equal(t, codes.Unset, call.Status.Code)
		assert.Subset(t, attributes(call), map[string]any{
			"payonce.key": "deposit-1", "payonce.attempt": int64(3), "payonce.replayed": true,
			"payonce.request_id": d.RequestID, "http.response.status_code": int64(201),
		})
		for i, status := range []codes.Code{codes.Error, codes.Error, codes.Unset} {
			assert.Equal(t, call.SpanContext, spans[i].Parent)
			assert.Equal(t, status, spans[i].Status.Code)
			assert.Equal(t, int64(i+1), attributes(spans[i])["payonce.attempt"])
		}
		assert.Subset(t, attributes(spans[0]), map[string]any{"http.response.status_code": int64(429), "payonce.wait_ms": int64(5000)})
		assert.Equal(t, 5*time.Second, spans[1].StartTime.Sub(spans[0].EndTime))
		assert.Equal(t, time.Second, spans[2].EndTime.Sub(spans[2].StartTime))
	})
}

func TestCounters(t *testing.T) {
	lost, refused := payoncetest.AnswerLost, payoncetest.Refused
	for name, tt := range map[string]struct {
		faults []payoncetest.Fault
		calls  int
		want   map[string]int64
	}{
		"clean":        {nil, 1, map[string]int64{}},
		"retried":      {[]payoncetest.Fault{refused}, 1, map[string]int64{"retries": 1}},
		"answer lost":  {[]payoncetest.Fault{lost}, 1, map[string]int64{"retries": 1, "replays": 1}},
		"repeated":     {nil, 2, map[string]int64{"replays": 1}},
		"not executed": {[]payoncetest.Fault{refused, refused, refused}, 1, map[string]int64{"retries": 2}},
		"unknown":      {[]payoncetest.Fault{lost, lost, lost}, 1, map[string]int64{"retries": 2, "unknown_outcomes": 1}},
		"needs review": {[]payoncetest.Fault{payoncetest.StoredErrorAfter}, 1, map[string]int64{"retries": 1, "replays": 1, "unknown_outcomes": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			sim := payoncetest.NewSimulator()
			sim.Script(tt.faults...)
			cfg := sim.Config()
			cfg.KeyStore, cfg.Retry.MaxAttempts = payoncetest.NewMemoryStore(), 3
			o := observe(t, cfg)
			for range tt.calls {
				_, _ = o.Deposits.Create(t.Context(), deposit, payonce.WithKey("k"))
			}
			assert.Equal(t, tt.want, o.counters(t))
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
}

type cannotSwap struct{ payonce.KeyStore }

func (cannotSwap) Swap(context.Context, payonce.Record) (bool, error) {
	return false, errors.New("disk full")
}

func TestASuccessThatWasNotRecordedShowsOnItsSpan(t *testing.T) {
	cfg := payoncetest.NewSimulator().Config()
	cfg.KeyStore = cannotSwap{payoncetest.NewMemoryStore()}
	o := observe(t, cfg)
	_, err := o.Deposits.Create(t.Context(), deposit)
	require.NoError(t, err)
	assert.Contains(t, asJSON(t, o.spans.GetSpans()[1].Events), "disk full")
}

func asJSON(t *testing.T, values ...any) string {
	text, err := json.Marshal(values)
	require.NoError(t, err)
	return string(text)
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

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	assert.Equal(t, 2, strings.Count(out.String(), `"Name":"aeses POST /v1/deposits"`))
	assert.Equal(t, 4, strings.Count(out.String(), `"Name":"attempt"`))
	for _, counter := range []string{"retries", "replays", "unknown_outcomes"} {
		assert.Contains(t, out.String(), `"Name":"payonce.`+counter+`"`)
	}
}
