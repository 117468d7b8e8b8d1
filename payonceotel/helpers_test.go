package payonceotel_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payonceotel"
)

var (
	deposit = payonce.DepositParams{Asset: "USDT", Chain: "ethereum"}
	note    = payonce.Note{By: "on-call", Reason: "ticket 4471"}
)

// observed is a client whose telemetry stays in memory.
type observed struct {
	*payonce.Client
	config payonceotel.Config
	spans  *tracetest.InMemoryExporter
	reader *sdkmetric.ManualReader
}

func observe(t *testing.T, cfg payonce.Config) observed {
	o := observed{spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	o.config = payonceotel.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSyncer(o.spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(o.reader)),
		Attributes:     []attribute.KeyValue{attribute.String("shop", "eu")},
	}
	var err error
	cfg.Hook, err = payonceotel.NewHook(o.config)
	require.NoError(t, err)
	o.Client, err = payonce.New(cfg)
	require.NoError(t, err)
	return o
}

func (o observed) metrics(t *testing.T) map[string]metricdata.Metrics {
	var data metricdata.ResourceMetrics
	require.NoError(t, o.reader.Collect(t.Context(), &data))
	byName := map[string]metricdata.Metrics{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			byName[m.Name] = m
		}
	}
	return byName
}

// values sums a metric by one attribute. A histogram gives its count.
func (o observed) values(t *testing.T, name string, by attribute.Key) map[string]float64 {
	sums := map[string]float64{}
	add := func(attrs attribute.Set, value float64) {
		require.True(t, attrs.HasValue("shop"), "Config.Attributes are on %s", name)
		label, _ := attrs.Value(by)
		sums[label.AsString()] += value
	}
	switch data := o.metrics(t)[name].Data.(type) {
	case metricdata.Sum[int64]:
		for _, p := range data.DataPoints {
			add(p.Attributes, float64(p.Value))
		}
	case metricdata.Gauge[int64]:
		for _, p := range data.DataPoints {
			add(p.Attributes, float64(p.Value))
		}
	case metricdata.Gauge[float64]:
		for _, p := range data.DataPoints {
			add(p.Attributes, p.Value)
		}
	case metricdata.Histogram[float64]:
		for _, p := range data.DataPoints {
			add(p.Attributes, float64(p.Count))
		}
	}
	return sums
}

func (o observed) total(t *testing.T, name string) float64 { return o.values(t, name, "")[""] }

func asMap(attrs []attribute.KeyValue) map[string]any {
	values := map[string]any{}
	for _, kv := range attrs {
		values[string(kv.Key)] = kv.Value.AsInterface()
	}
	return values
}

func asJSON(t *testing.T, values ...any) string {
	text, err := json.Marshal(values)
	require.NoError(t, err)
	return string(text)
}
