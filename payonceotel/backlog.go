package payonceotel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/payonce/payonce"
)

// statsTimeout leaves half of Prometheus's default scrape timeout for the rest.
const statsTimeout = 5 * time.Second

// ObserveBacklog reports [payonce.Operations.Stats] as gauges, read from the
// client's KeyStore at each collection. If the store cannot be read,
// payonce.backlog.up is 0, the other gauges are left out, and the error goes to
// OpenTelemetry's error handler. Unregister before closing the database.
func ObserveBacklog(client *payonce.Client, cfg Config) (metric.Registration, error) {
	meter := cfg.meter()
	size, sizeErr := meter.Int64ObservableGauge("payonce.backlog.size", metric.WithUnit("{record}"),
		metric.WithDescription("Records that are not settled, by state."))
	age, ageErr := meter.Float64ObservableGauge("payonce.backlog.age", metric.WithUnit("s"),
		metric.WithDescription("Age of the oldest record in each state, or 0 if there is none."))
	restored, restoredErr := meter.Int64ObservableGauge("payonce.restored",
		metric.WithDescription("1 while the KeyStore is marked as restored from a backup."))
	up, upErr := meter.Int64ObservableGauge("payonce.backlog.up",
		metric.WithDescription("1 if the backlog could be read from the KeyStore."))
	if err := errors.Join(sizeErr, ageErr, restoredErr, upErr); err != nil {
		return nil, err
	}

	common := metric.WithAttributes(cfg.Attributes...)
	inState := func(state string) metric.ObserveOption {
		return metric.WithAttributes(attribute.String("payonce.state", state))
	}
	return meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, statsTimeout)
		defer cancel()
		stats, err := client.Operations.Stats(ctx)
		o.ObserveInt64(up, oneIf(err == nil), common)
		if err != nil {
			// Returned, it could cost the process its other metrics too.
			otel.Handle(fmt.Errorf("payonceotel: reading the backlog: %w", err))
			return nil
		}
		for state, backlog := range map[string]payonce.Backlog{
			"open": stats.Open, "held": stats.Held, "parked": stats.Parked, "unreported": stats.Unreported, "held_group": stats.HeldGroups,
		} {
			o.ObserveInt64(size, int64(backlog.Count), common, inState(state))
			o.ObserveFloat64(age, backlog.Oldest.Seconds(), common, inState(state))
		}
		o.ObserveInt64(size, int64(stats.Unreadable), common, inState("unreadable"))
		o.ObserveInt64(restored, oneIf(stats.Restored), common)
		return nil
	}, size, age, restored, up)
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
