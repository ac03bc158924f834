package oteltest

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/telemetry"
)

// node is a dispatcher with an SDK of its own.
type node struct {
	*delivery.Dispatcher
	t      *testing.T
	tel    *telemetry.Telemetry
	tracer trace.Tracer
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
}

func newNode(t *testing.T, st delivery.Store, cfg delivery.Config, attrs ...attribute.KeyValue) *node {
	n := &node{t: t, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(n.spans))
	n.tracer = traces.Tracer("application")
	var err error
	n.tel, err = telemetry.New(telemetry.Config{
		TracerProvider: traces, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(n.reader)), Attributes: attrs,
	})
	require.NoError(t, err)
	cfg.Hooks, cfg.Logger = []delivery.Hooks{n.tel.Hooks()}, slog.New(slog.DiscardHandler)
	n.Dispatcher, err = delivery.New(st, cfg)
	require.NoError(t, err)
	return n
}

func (n *node) endpoint(tenant string, spec delivery.EndpointSpec) delivery.Endpoint {
	e, err := n.Tenant(tenant).CreateEndpoint(n.t.Context(), spec)
	require.NoError(n.t, err)
	return e
}

func (n *node) enqueue(ctx context.Context, e delivery.Event) {
	_, err := n.Enqueue(ctx, e)
	require.NoError(n.t, err)
}

func (n *node) collect(ctx context.Context) (collected metricdata.ResourceMetrics) {
	require.NoError(n.t, n.reader.Collect(ctx, &collected))
	return collected
}

// series flattens a collection to "name{labels}". A histogram gives ".count" and ".sum".
func (n *node) series(ctx context.Context) map[string]float64 {
	values := map[string]float64{}
	for _, scope := range n.collect(ctx).ScopeMetrics {
		for _, m := range scope.Metrics {
			put := func(suffix string, labels attribute.Set, value float64) {
				values[m.Name+suffix+"{"+labels.Encoded(attribute.DefaultEncoder())+"}"] = value
			}
			var ints []metricdata.DataPoint[int64]
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				ints = data.DataPoints
			case metricdata.Gauge[int64]:
				ints = data.DataPoints
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					put("", p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					put(".count", p.Attributes, float64(p.Count))
					put(".sum", p.Attributes, p.Sum)
				}
			default:
				n.t.Fatalf("%s is a %T", m.Name, data)
			}
			for _, p := range ints {
				put("", p.Attributes, float64(p.Value))
			}
		}
	}
	return values
}
