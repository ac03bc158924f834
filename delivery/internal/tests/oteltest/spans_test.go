package oteltest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/store/memory"
	"github.com/outhook/outhook/store/sqlite"
)

func TestAnAttemptAfterARestartLinksToTheTraceThatEnqueuedIt(t *testing.T) {
	receiver := deliverytest.NewReceiver(deliverytest.ReceiverConfig{})
	defer receiver.Close()
	path := filepath.Join(t.TempDir(), "webhooks.db")
	life := func(work func(*node)) []sdktrace.ReadOnlySpan {
		st, err := sqlite.Open(t.Context(), path, sqlite.Config{})
		require.NoError(t, err)
		n := newNode(t, st, deliverytest.AllowLoopback(delivery.Config{}))
		work(n)
		require.NoError(t, st.Close())
		return n.spans.Ended()
	}

	before := life(func(n *node) {
		n.endpoint("acme", delivery.EndpointSpec{ID: "ep_1", URL: receiver.URL + "/hooks", Secret: receiver.Secret})
		ctx, span := n.tracer.Start(t.Context(), "checkout")
		defer span.End()
		n.enqueue(ctx, delivery.Event{Tenant: "acme", ID: "evt_1", Type: "invoice.paid"})
	})
	after := life(func(n *node) { require.NoError(t, deliverytest.WaitIdle(t.Context(), n.Dispatcher)) })

	require.Len(t, before, 2)
	require.Len(t, after, 1)
	enqueue, checkout, attempt := before[0], before[1], after[0]
	event := []attribute.KeyValue{
		attribute.String("outhook.tenant", "acme"), attribute.String("outhook.event.id", "evt_1"), attribute.String("outhook.event.type", "invoice.paid"),
	}
	assert.Equal(t, "outhook.enqueue", enqueue.Name())
	assert.Equal(t, checkout.SpanContext(), enqueue.Parent())
	assert.ElementsMatch(t, append(event,
		attribute.Int("outhook.enqueue.events", 1), attribute.Int("outhook.enqueue.queued", 1), attribute.Int("outhook.enqueue.duplicates", 0),
	), enqueue.Attributes())

	require.Len(t, attempt.Links(), 1)
	assert.Equal(t, enqueue.SpanContext().WithRemote(true), attempt.Links()[0].SpanContext)
	assert.Equal(t, "outhook.attempt", attempt.Name())
	assert.Equal(t, codes.Unset, attempt.Status().Code)

	require.Len(t, receiver.Webhooks(), 1)
	header := receiver.Webhooks()[0].Header
	assert.Empty(t, header.Get("traceparent"))
	u, err := url.Parse(receiver.URL)
	require.NoError(t, err)
	port, err := strconv.Atoi(u.Port())
	require.NoError(t, err)
	assert.ElementsMatch(t, append(event,
		attribute.String("outhook.endpoint.id", "ep_1"), attribute.String("outhook.delivery.id", header.Get("webhook-delivery-id")),
		attribute.Int("outhook.attempt.number", 1), attribute.Int("http.response.status_code", 200),
		attribute.String("server.address", u.Hostname()), attribute.Int("server.port", port),
	), attempt.Attributes())
}

func TestEachRetryIsATraceOfItsOwnLinkedToTheEnqueuerAndTheWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New(), delivery.Config{Transport: deliverytest.Statuses(503, 200)})
		n.endpoint("", delivery.EndpointSpec{URL: "https://acme.example"})
		n.enqueue(t.Context(), delivery.Event{Type: "test"})
		ctx, worker := n.tracer.Start(t.Context(), "worker")
		require.NoError(t, deliverytest.WaitFinished(ctx, n.Dispatcher))

		spans := n.spans.Ended()
		require.Len(t, spans, 3)
		for _, attempt := range spans[1:] {
			assert.False(t, attempt.Parent().IsValid())
			require.Len(t, attempt.Links(), 2)
			assert.Equal(t, spans[0].SpanContext().SpanID(), attempt.Links()[0].SpanContext.SpanID())
			assert.Equal(t, worker.SpanContext(), attempt.Links()[1].SpanContext)
		}
		assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "the receiver answered 503 Service Unavailable"}, spans[1].Status())
	})
}

func TestNoSecretPayloadOrBaggageIsRecordedStoredOrSent(t *testing.T) {
	var sendCtx context.Context
	sent := &deliverytest.Recorder{Transport: delivery.TransportFunc(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
		sendCtx = ctx
		return nil, fmt.Errorf("cannot reach %s with %s", req.URL, req.Header.Get("X-Key"))
	})}
	n := newNode(t, memory.New(), delivery.Config{Transport: sent})
	n.endpoint("", delivery.EndpointSpec{
		URL:     "https://private-user:private-password@acme.example/private-path?token=private-query",
		Headers: map[string]string{"X-Key": "private-header"},
	})
	bag, err := baggage.Parse("user=private-baggage")
	require.NoError(t, err)
	ctx := baggage.ContextWithBaggage(t.Context(), bag)

	n.enqueue(ctx, delivery.Event{Type: "test", Data: "private-payload", IdempotencyKey: "private-key"})
	_, err = n.Enqueue(ctx, delivery.Event{Type: "private type that is refused"})
	require.Error(t, err)
	require.NoError(t, deliverytest.WaitIdle(ctx, n.Dispatcher))

	spans := n.spans.Ended()
	require.Len(t, spans, 3)
	assert.Equal(t, codes.Error, spans[1].Status().Code)
	recorded, err := json.Marshal(tracetest.SpanStubsFromReadOnlySpans(spans))
	require.NoError(t, err)
	assert.Contains(t, string(recorded), "cannot reach")
	assert.NotContains(t, string(recorded), "private")
	assert.NotContains(t, fmt.Sprint(n.series(ctx)), "private")

	req := sent.Requests()[0]
	assert.NotContains(t, fmt.Sprint(req.Trace), "private")
	assert.NotContains(t, fmt.Sprint(req.Header), "private-baggage")
	assert.Zero(t, baggage.FromContext(sendCtx).Len())
	assert.Equal(t, spans[2].SpanContext(), trace.SpanContextFromContext(sendCtx))
}
