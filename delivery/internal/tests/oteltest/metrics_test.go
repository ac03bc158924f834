package oteltest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

// taking answers as next does, after a while.
func taking(d time.Duration, next delivery.Transport) delivery.Transport {
	return delivery.TransportFunc(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
		<-time.After(d)
		return next.Send(ctx, req)
	})
}

func TestTheSDKReceivesEveryCounterAndHistogram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		n := newNode(t, memory.New(), delivery.Config{
			Transport: taking(2*time.Second, deliverytest.Statuses(503, 200, 410)),
			Contract: delivery.Contract{
				Retry:   retrypolicy.Policy{MaxAttempts: 3, BaseWait: 30 * time.Second},
				Disable: delivery.DisableRule{Statuses: []int{410}},
			},
		})
		n.endpoint("", delivery.EndpointSpec{URL: "https://acme.example"})

		first := delivery.Event{ID: "first", Type: "test"}
		n.enqueue(ctx, first)
		<-time.After(5 * time.Second)
		require.NoError(t, deliverytest.WaitFinished(ctx, n.Dispatcher))
		_, err := n.EnqueueBatch(ctx, []delivery.Event{first, {Type: "test"}})
		require.NoError(t, err)
		require.NoError(t, deliverytest.WaitFinished(ctx, n.Dispatcher))
		for _, refused := range []delivery.Event{{}, {ID: "first", Type: "other"}, {Type: "test", EndpointID: "absent"}} {
			_, err = n.Enqueue(ctx, refused)
			require.Error(t, err)
		}

		got := n.series(ctx)
		maps.DeleteFunc(got, func(_ string, value float64) bool { return value == 0 })
		assert.Equal(t, map[string]float64{
			"outhook.events{outhook.result=stored}":                                         2,
			"outhook.events{outhook.result=duplicate}":                                      1,
			"outhook.events{outhook.result=failed}":                                         3,
			"outhook.enqueue.duration.count{}":                                              2,
			"outhook.enqueue.duration.count{error.type=invalid}":                            1,
			"outhook.enqueue.duration.count{error.type=conflict}":                           1,
			"outhook.enqueue.duration.count{error.type=not_found}":                          1,
			"outhook.deliveries.queued{}":                                                   2,
			"outhook.attempt.delay.count{}":                                                 3,
			"outhook.attempt.delay.sum{}":                                                   5,
			"outhook.attempt.duration.count{outhook.response=2xx,outhook.result=succeeded}": 1,
			"outhook.attempt.duration.sum{outhook.response=2xx,outhook.result=succeeded}":   2,
			"outhook.attempt.duration.count{outhook.response=4xx,outhook.result=failed}":    1,
			"outhook.attempt.duration.sum{outhook.response=4xx,outhook.result=failed}":      2,
			"outhook.attempt.duration.count{outhook.response=5xx,outhook.result=failed}":    1,
			"outhook.attempt.duration.sum{outhook.response=5xx,outhook.result=failed}":      2,
			"outhook.delivery.duration.count{}":                                             1,
			"outhook.delivery.duration.sum{}":                                               5 + 2 + 30 + 2,
			"outhook.deliveries.finished{outhook.status=succeeded}":                         1,
			"outhook.deliveries.finished{outhook.status=dead}":                              1,
			"outhook.endpoints.disabled{}":                                                  1,
		}, got)

		for _, m := range n.collect(ctx).ScopeMetrics[0].Metrics {
			if h, ok := m.Data.(metricdata.Histogram[float64]); ok {
				assert.Equal(t, "s", m.Unit, m.Name)
				assert.Contains(t, h.DataPoints[0].Bounds, 0.025, "%s has buckets that suit seconds", m.Name)
			}
		}
	})
}

func TestMoreTenantsEndpointsTypesAndStatusesMakeNoMoreSeries(t *testing.T) {
	seriesWith := func(tenants int) []string {
		n := newNode(t, memory.New(), delivery.Config{Transport: deliverytest.Statuses(600, 700, 800, 999)}, attribute.String("queue", "billing"))
		_, err := n.tel.Observe(n.Dispatcher)
		require.NoError(t, err)
		for i := range tenants {
			name := fmt.Sprint("t", i)
			n.endpoint(name, delivery.EndpointSpec{URL: "https://" + name + ".example"})
			n.enqueue(t.Context(), delivery.Event{Tenant: name, Type: name})
		}
		require.NoError(t, deliverytest.WaitIdle(t.Context(), n.Dispatcher))
		return slices.Sorted(maps.Keys(n.series(t.Context())))
	}

	few := seriesWith(1)
	assert.Equal(t, few, seriesWith(50))
	assert.Contains(t, few, "outhook.attempt.duration.count{outhook.response=other,outhook.result=failed,queue=billing}")
	for _, name := range few {
		assert.Contains(t, name, "queue=billing")
	}
}

func TestTheGaugesFollowTheQueueUntilTheyAreUnregistered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New(), delivery.Config{Transport: taking(time.Second, deliverytest.Statuses(200))})
		gauges, err := n.tel.Observe(n.Dispatcher)
		require.NoError(t, err)
		expect := func(healthy, pending, inFlight, age float64) {
			assert.Subset(t, n.series(t.Context()), map[string]float64{
				"outhook.healthy{}":                              healthy,
				"outhook.backlog.size{outhook.status=pending}":   pending,
				"outhook.backlog.size{outhook.status=in_flight}": inFlight,
				"outhook.backlog.age{}":                          age,
			})
		}
		n.endpoint("", delivery.EndpointSpec{URL: "https://acme.example", MaxInFlight: 1})
		for range 3 {
			n.enqueue(t.Context(), delivery.Event{Type: "test"})
		}
		<-time.After(time.Minute)
		expect(0, 3, 0, 60)

		go func() { assert.NoError(t, n.Run(t.Context())) }()
		synctest.Wait()
		expect(1, 2, 1, 60)
		require.NoError(t, deliverytest.WaitIdle(t.Context(), n.Dispatcher))
		expect(1, 0, 0, 0)

		require.NoError(t, gauges.Unregister())
		assert.NotContains(t, n.series(t.Context()), "outhook.healthy{}")
	})
}

// hanging is a store that never answers a count.
type hanging struct{ store.Store }

func (hanging) Count(ctx context.Context, _ store.CountQuery) (store.Counts, error) {
	<-ctx.Done()
	return store.Counts{}, ctx.Err()
}

func TestAHangingStoreCostsOnlyTheBacklogGauges(t *testing.T) {
	var handled error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { handled = err }))
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, hanging{memory.New()}, delivery.Config{Transport: &deliverytest.Recorder{}})
		_, err := n.tel.Observe(n.Dispatcher)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		assert.Equal(t, map[string]float64{"outhook.healthy{}": 0, "outhook.lateness{}": 0, reachable: 0, unreachable: 0}, n.series(ctx))
		assert.NoError(t, ctx.Err(), "time is left for the export")
		assert.ErrorContains(t, handled, "measuring the backlog")
	})
}
