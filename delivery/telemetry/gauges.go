package telemetry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/outhook/outhook/delivery"
)

// backlogTimeout bounds the query that each collection makes.
const backlogTimeout = 5 * time.Second

// Observe reports d's health, lateness, active tenants and backlog as gauges, at
// the cost of one query of the store for each collection. Call it on nodes that
// call Run, and unregister the result before closing the store.
//
// If the query fails, the error goes to [otel.Handle] and that collection has no
// backlog gauges. The application's other metrics are exported as usual.
func (t *Telemetry) Observe(d *delivery.Dispatcher) (metric.Registration, error) {
	if d == nil {
		return nil, errors.New("telemetry: the dispatcher is nil")
	}
	healthy, healthyErr := t.meter.Int64ObservableGauge("outhook.healthy",
		metric.WithDescription("1 if this node is running, reaches the store and can send for every endpoint, otherwise 0."))
	lateness, latenessErr := t.meter.Float64ObservableGauge("outhook.lateness", metric.WithUnit("s"),
		metric.WithDescription("How long this node has kept work waiting for reasons of its own."))
	tenants, tenantsErr := t.meter.Int64ObservableGauge("outhook.tenants.active", metric.WithUnit("{tenant}"),
		metric.WithDescription("Tenants for which this node made a request in the last five minutes."))
	size, sizeErr := t.meter.Int64ObservableGauge("outhook.backlog.size", metric.WithUnit("{delivery}"),
		metric.WithDescription("Unfinished deliveries in the whole store."))
	age, ageErr := t.meter.Float64ObservableGauge("outhook.backlog.age", metric.WithUnit("s"),
		metric.WithDescription("Time since the longest-waiting delivery fell due."))
	if err := errors.Join(healthyErr, latenessErr, tenantsErr, sizeErr, ageErr); err != nil {
		return nil, fmt.Errorf("telemetry: creating the gauges: %w", err)
	}

	return t.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		var up int64
		if d.Health() == nil {
			up = 1
		}
		o.ObserveInt64(healthy, up, t.labels())
		o.ObserveFloat64(lateness, d.Lateness().Seconds(), t.labels())
		reachable, unreachable := t.reach.count(time.Now())
		o.ObserveInt64(tenants, reachable, t.labels(reachKey.Bool(true)))
		o.ObserveInt64(tenants, unreachable, t.labels(reachKey.Bool(false)))

		// The SDK exports nothing at all if a callback returns an error or uses
		// up the collection's time, so a store outage must do neither.
		timeout := backlogTimeout
		if deadline, ok := ctx.Deadline(); ok {
			timeout = min(timeout, time.Until(deadline)/2)
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		backlog, err := d.Backlog(ctx)
		if err != nil {
			otel.Handle(fmt.Errorf("outhook: measuring the backlog: %w", err))
			return nil
		}
		o.ObserveInt64(size, int64(backlog.Pending), t.labels(statusKey.String("pending")))
		o.ObserveInt64(size, int64(backlog.InFlight), t.labels(statusKey.String("in_flight")))
		o.ObserveFloat64(age, backlog.OldestDue.Seconds(), t.labels())
		return nil
	}, healthy, lateness, tenants, size, age)
}
