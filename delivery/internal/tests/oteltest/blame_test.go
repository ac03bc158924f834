package oteltest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

const (
	reachable   = "outhook.tenants.active{outhook.reachable=true}"
	unreachable = "outhook.tenants.active{outhook.reachable=false}"
)

var (
	hangs = delivery.TransportFunc(func(ctx context.Context, _ *delivery.Request) (*delivery.Response, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	refuses = delivery.TransportFunc(func(context.Context, *delivery.Request) (*delivery.Response, error) {
		return nil, errors.New("connection refused")
	})
)

// observe runs the node with its gauges until the test ends.
func (n *node) observe() {
	_, err := n.tel.Observe(n.Dispatcher)
	require.NoError(n.t, err)
	stopped := make(chan error)
	go func() { stopped <- n.Run(n.t.Context()) }()
	n.t.Cleanup(func() { assert.NoError(n.t, <-stopped) })
}

func TestOneCustomerMovesNoGaugeThatAnAlertReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New(), delivery.Config{Transport: hangs, Workers: 16})
		n.observe()
		for range 50 {
			n.endpoint("acme", delivery.EndpointSpec{URL: "https://acme.example"})
		}
		paused := n.endpoint("acme", delivery.EndpointSpec{URL: "https://acme.example"})
		require.NoError(t, n.Tenant("acme").PauseEndpoint(t.Context(), paused.ID))
		for range 20 {
			n.enqueue(t.Context(), delivery.Event{Tenant: "acme", Type: "test"})
		}
		var got map[string]float64
		for range 20 {
			<-time.After(7 * time.Second)
			got = n.series(t.Context())
			assert.Less(t, got["outhook.lateness{}"], 1.0)
			assert.Equal(t, 1.0, got["outhook.healthy{}"])
		}
		assert.Subset(t, got, map[string]float64{"outhook.backlog.age{}": 140, reachable: 0, unreachable: 1})
	})
}

// failing is a store that cannot list work while it is down.
type failing struct {
	store.Store
	down *atomic.Bool
}

func (s failing) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	if s.down.Load() {
		return store.ReadyResult{}, errors.New("the database is down")
	}
	return s.Store.Ready(ctx, q)
}

func TestLatenessRisesWhileTheStoreFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := new(atomic.Bool)
		n := newNode(t, failing{memory.New(), down}, delivery.Config{Transport: &deliverytest.Recorder{}})
		n.observe()
		<-time.After(time.Second)
		down.Store(true)
		<-time.After(2 * time.Minute)
		assert.InDelta(t, 120, n.series(t.Context())["outhook.lateness{}"], 5)

		down.Store(false)
		<-time.After(time.Minute)
		assert.Less(t, n.series(t.Context())["outhook.lateness{}"], 1.0)
	})
}

func TestATenantIsUnreachableOnceNoneOfItsReceiversHasAnsweredForFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cutOff atomic.Bool
		n := newNode(t, memory.New(), delivery.Config{Transport: delivery.TransportFunc(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
			if cutOff.Load() || req.EndpointID == "broken" {
				return refuses(ctx, req)
			}
			return &delivery.Response{Status: 500}, nil
		})})
		_, err := n.tel.Observe(n.Dispatcher)
		require.NoError(t, err)
		for i := range 12 {
			n.endpoint(fmt.Sprint(i), delivery.EndpointSpec{URL: "https://acme.example"})
			n.endpoint(fmt.Sprint(i), delivery.EndpointSpec{URL: "https://acme.example", ID: "broken"})
		}
		sendToAll := func() {
			for i := range 12 {
				n.enqueue(t.Context(), delivery.Event{Tenant: fmt.Sprint(i), Type: "test"})
			}
			require.NoError(t, deliverytest.WaitIdle(t.Context(), n.Dispatcher))
		}

		sendToAll()
		cutOff.Store(true)
		<-time.After(4 * time.Minute)
		sendToAll()
		assert.Subset(t, n.series(t.Context()), map[string]float64{reachable: 12, unreachable: 0})
		<-time.After(2 * time.Minute)
		assert.Subset(t, n.series(t.Context()), map[string]float64{reachable: 0, unreachable: 12})
		<-time.After(4 * time.Minute)
		assert.Subset(t, n.series(t.Context()), map[string]float64{reachable: 0, unreachable: 0})
	})
}

func TestAFailedAttemptsSpanNamesTheKindOfError(t *testing.T) {
	for want, tc := range map[string]struct {
		transport delivery.Transport
		patience  time.Duration
	}{
		"503":       {deliverytest.Statuses(503), time.Hour},
		"timeout":   {hangs, time.Hour},
		"cancelled": {hangs, time.Second},
		"_OTHER":    {refuses, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t, memory.New(), delivery.Config{Transport: tc.transport})
			e := n.endpoint("", delivery.EndpointSpec{URL: "https://acme.example"})
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(tc.patience, cancel).Stop()
			_, _ = n.Tenant("").SendTest(ctx, delivery.TestRequest{EndpointID: e.ID}) // the span has the outcome

			require.Len(t, n.spans.Ended(), 1)
			assert.Contains(t, n.spans.Ended()[0].Attributes(), attribute.String("error.type", want))
		})
	}
}
