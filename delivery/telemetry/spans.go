package telemetry

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/outhook/outhook/delivery"
)

// stored is how a trace is kept with an event. The application's global propagator
// is not used, since it may add baggage, or differ between nodes.
var stored propagation.TraceContext

func (t *Telemetry) startEnqueue(ctx context.Context, events []delivery.Event) (map[string]string, func([]delivery.Receipt, error)) {
	started := time.Now()
	ctx, span := t.tracer.Start(ctx, "outhook.enqueue", trace.WithSpanKind(trace.SpanKindProducer),
		trace.WithAttributes(t.common...), trace.WithAttributes(attribute.Int("outhook.enqueue.events", len(events))))
	carrier := propagation.MapCarrier{}
	stored.Inject(ctx, carrier)

	return carrier, func(receipts []delivery.Receipt, err error) {
		defer span.End()
		t.countEnqueue(ctx, len(events), time.Since(started), receipts, err)
		if err != nil {
			span.SetAttributes(errorKey.String(enqueueError(err)))
			span.SetStatus(codes.Error, "")
			return
		}
		queued, duplicates := tally(receipts)
		span.SetAttributes(attribute.Int("outhook.enqueue.queued", queued), attribute.Int("outhook.enqueue.duplicates", duplicates))
		// Only now are these known to be short, valid text.
		if len(events) == 1 {
			span.SetAttributes(eventAttributes(events[0].Tenant, receipts[0].EventID, events[0].Type)...)
		}
	}
}

// startAttempt begins a trace of its own. As a child, a retry would stretch the
// enqueueing request's trace over hours, and one Run would be one endless trace.
func (t *Telemetry) startAttempt(ctx context.Context, req *delivery.Request) (context.Context, func(delivery.Attempt)) {
	t.metrics.delay.Record(context.WithoutCancel(ctx), elapsed(req.DueAt, req.Time), t.labels())

	var links []trace.Link
	enqueued := stored.Extract(context.Background(), propagation.MapCarrier(req.Trace))
	for _, link := range []trace.Link{trace.LinkFromContext(enqueued), trace.LinkFromContext(ctx)} {
		if link.SpanContext.IsValid() {
			links = append(links, link)
		}
	}
	// An instrumented Transport would pass the context's baggage to the receiver.
	ctx, span := t.tracer.Start(baggage.ContextWithoutBaggage(ctx), "outhook.attempt",
		trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(links...),
		trace.WithAttributes(t.common...), trace.WithAttributes(requestAttributes(req)...))

	return ctx, func(a delivery.Attempt) {
		defer span.End()
		if a.Status != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", a.Status))
		}
		if a.Status == 0 {
			// One that the sender takes for its own fault is not logged, so countAttempt misses it.
			t.reach.record(time.Now(), req.Tenant, false)
		}
		if a.Error != "" {
			span.SetAttributes(errorKey.String(attemptError(ctx, a)))
			// The dispatcher has removed the endpoint's secrets from this text.
			span.SetStatus(codes.Error, a.Error)
		}
	}
}

// attemptError names the kind of a failure, from a small set. A response is named by
// its status, as in OpenTelemetry's conventions for HTTP. The context is the attempt's.
func attemptError(ctx context.Context, a delivery.Attempt) string {
	deadline, limited := ctx.Deadline()
	switch {
	case a.Status != 0:
		return strconv.Itoa(a.Status)
	case errors.Is(ctx.Err(), context.Canceled):
		return "cancelled"
	case limited && !time.Now().Before(deadline): // a dial can notice this before ctx does
		return "timeout"
	}
	return "_OTHER"
}

func eventAttributes(tenant, id, eventType string) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("outhook.tenant", tenant),
		attribute.String("outhook.event.id", id),
		attribute.String("outhook.event.type", eventType),
	}
}

// requestAttributes takes only the host and port from the URL: the rest is secret.
func requestAttributes(req *delivery.Request) []attribute.KeyValue {
	attrs := append(eventAttributes(req.Tenant, req.EventID, req.Type),
		attribute.String("outhook.endpoint.id", req.EndpointID),
		attribute.String("outhook.delivery.id", req.DeliveryID),
		attribute.Int("outhook.attempt.number", req.Attempt),
	)
	if u, err := url.Parse(req.URL); err == nil {
		attrs = append(attrs, attribute.String("server.address", u.Hostname()))
		if port, err := strconv.Atoi(u.Port()); err == nil {
			attrs = append(attrs, attribute.Int("server.port", port))
		}
	}
	return attrs
}
