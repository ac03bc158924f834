package telemetry_test

// These tests run on the oldest API that the module allows, with no SDK. Those
// with a current SDK are in ../internal/tests/oteltest.

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/delivery/telemetry"
	"github.com/outhook/outhook/store/memory"
)

// starts is a provider that passes on how each span was started.
type starts struct {
	tracenoop.TracerProvider
	tracer startsTracer
}

type startsTracer struct {
	tracenoop.Tracer
	configs chan trace.SpanConfig
}

func (s starts) Tracer(string, ...trace.TracerOption) trace.Tracer { return s.tracer }

func (s startsTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	s.configs <- trace.NewSpanStartConfig(opts...)
	return s.Tracer.Start(ctx, name, opts...)
}

func TestAnAttemptLinksToTheEnqueuersTraceIfThereWasOne(t *testing.T) {
	caller := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled, Remote: true,
	})
	for name, tc := range map[string]struct {
		caller trace.SpanContext
		links  []trace.Link
	}{"traced": {caller, []trace.Link{{SpanContext: caller}}}, "untraced": {}} {
		t.Run(name, func(t *testing.T) {
			configs := make(chan trace.SpanConfig, 2)
			tel, err := telemetry.New(telemetry.Config{TracerProvider: starts{tracer: startsTracer{configs: configs}}})
			require.NoError(t, err)
			d, err := delivery.New(memory.New(), delivery.Config{Transport: &deliverytest.Recorder{}, Hooks: []delivery.Hooks{tel.Hooks()}})
			require.NoError(t, err)
			_, err = d.Tenant("").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://acme.example"})
			require.NoError(t, err)

			_, err = d.Enqueue(trace.ContextWithSpanContext(t.Context(), tc.caller), delivery.Event{Type: "test"})
			require.NoError(t, err)
			require.NoError(t, deliverytest.WaitIdle(t.Context(), d))

			require.Len(t, configs, 2)
			enqueue, attempt := <-configs, <-configs
			assert.False(t, enqueue.NewRoot())
			assert.True(t, attempt.NewRoot())
			assert.Equal(t, tc.links, attempt.Links())
		})
	}
}

var errRefused = errors.New("refused")

type refusingProvider struct{ metricnoop.MeterProvider }

type refusingMeter struct{ metricnoop.Meter }

func (refusingProvider) Meter(string, ...metric.MeterOption) metric.Meter { return refusingMeter{} }

func (refusingMeter) Int64Counter(string, ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	return nil, errRefused
}

func TestNewReportsAnInstrumentThatCannotBeMade(t *testing.T) {
	_, err := telemetry.New(telemetry.Config{MeterProvider: refusingProvider{}})
	assert.ErrorIs(t, err, errRefused)
}

func TestObserveRefusesADispatcherThatDoesNotExistYet(t *testing.T) {
	tel, err := telemetry.New(telemetry.Config{})
	require.NoError(t, err)
	_, err = tel.Observe(nil)
	assert.ErrorContains(t, err, "the dispatcher is nil")
}
