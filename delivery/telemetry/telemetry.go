// Package telemetry reports a dispatcher's work as OpenTelemetry metrics and
// spans. Each attempt is linked to the trace that enqueued its event, also when
// another process sends it days later.
//
// Metrics carry no tenant, endpoint or event type, so the number of series is
// fixed. Nothing is added to the requests that receivers get.
package telemetry

import (
	"fmt"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/outhook/outhook/delivery"
)

const scope = "github.com/outhook/outhook/delivery/telemetry"

// Config adjusts a [Telemetry]. The zero value uses the global providers.
type Config struct {
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
	// Attributes go on every metric and span. They tell apart several
	// dispatchers in one process.
	Attributes []attribute.KeyValue
}

// Telemetry instruments one dispatcher. Put its [Telemetry.Hooks] in the
// dispatcher's config, then pass the dispatcher to [Telemetry.Observe].
type Telemetry struct {
	tracer  trace.Tracer
	meter   metric.Meter
	common  []attribute.KeyValue
	metrics metrics
	reach   reach
}

// New creates the instruments. It starts nothing.
func New(cfg Config) (*Telemetry, error) {
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	t := &Telemetry{
		tracer: cfg.TracerProvider.Tracer(scope),
		meter:  cfg.MeterProvider.Meter(scope),
		common: slices.Clone(cfg.Attributes),
		reach:  reach{tenants: map[string]contact{}},
	}
	var err error
	if t.metrics, err = newMetrics(t.meter); err != nil {
		return nil, fmt.Errorf("telemetry: creating the instruments: %w", err)
	}
	return t, nil
}

// Hooks returns the entry for [delivery.Config.Hooks] that makes the spans,
// counters and histograms. Nodes that only enqueue need it too, since it stores
// the trace with the event.
func (t *Telemetry) Hooks() delivery.Hooks {
	return delivery.Hooks{
		StartEnqueue: t.startEnqueue,
		StartAttempt: t.startAttempt,
		OnAttempt:    t.countAttempt,
		OnDead:       t.countDead,
		OnDisabled:   t.countDisabled,
	}
}

// labels returns the attributes of one measurement.
func (t *Telemetry) labels(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(slices.Concat(t.common, more)...))
}
