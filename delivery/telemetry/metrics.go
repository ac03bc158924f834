package telemetry

import (
	"context"
	"errors"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outhook/outhook/delivery"
)

const (
	resultKey   = attribute.Key("outhook.result")
	statusKey   = attribute.Key("outhook.status")
	responseKey = attribute.Key("outhook.response")
	reachKey    = attribute.Key("outhook.reachable")
	errorKey    = attribute.Key("error.type")
)

// Bucket boundaries, in seconds: for one call, and for time in the queue.
var (
	callBuckets  = []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}
	queueBuckets = []float64{0.005, 0.025, 0.1, 0.25, 1, 5, 15, 60, 300, 900, 3600, 21600, 86400}
)

type metrics struct {
	events, queued, finished, disabled metric.Int64Counter
	enqueue, attempt, delay, latency   metric.Float64Histogram
}

func newMetrics(meter metric.Meter) (metrics, error) {
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	seconds := func(name string, buckets []float64, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(buckets...))
		errs = append(errs, err)
		return h
	}
	m := metrics{
		events:   counter("outhook.events", "{event}", "Events that the application enqueued."),
		queued:   counter("outhook.deliveries.queued", "{delivery}", "Deliveries that enqueued events added to the queue."),
		finished: counter("outhook.deliveries.finished", "{delivery}", "Queued deliveries that succeeded or died."),
		disabled: counter("outhook.endpoints.disabled", "{endpoint}", "Endpoints that their failures disabled."),
		enqueue:  seconds("outhook.enqueue.duration", callBuckets, "Duration of a call that enqueues."),
		attempt:  seconds("outhook.attempt.duration", callBuckets, "Duration of a logged attempt."),
		delay:    seconds("outhook.attempt.delay", queueBuckets, "Time from an attempt falling due to its start."),
		latency:  seconds("outhook.delivery.duration", queueBuckets, "Time from enqueueing to success."),
	}
	return m, errors.Join(errs...)
}

func (t *Telemetry) countEnqueue(ctx context.Context, events int, took time.Duration, receipts []delivery.Receipt, err error) {
	// Older SDKs drop what is measured with a context that has ended.
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		t.metrics.enqueue.Record(ctx, took.Seconds(), t.labels(errorKey.String(enqueueError(err))))
		t.metrics.events.Add(ctx, int64(events), t.labels(resultKey.String("failed")))
		return
	}
	queued, duplicates := tally(receipts)
	t.metrics.enqueue.Record(ctx, took.Seconds(), t.labels())
	t.metrics.queued.Add(ctx, int64(queued), t.labels())
	t.metrics.events.Add(ctx, int64(events-duplicates), t.labels(resultKey.String("stored")))
	if duplicates > 0 {
		t.metrics.events.Add(ctx, int64(duplicates), t.labels(resultKey.String("duplicate")))
	}
}

// countAttempt works from the log, not the span, so that it sees attempts lost
// in a crash and leaves test events out.
func (t *Telemetry) countAttempt(ctx context.Context, a delivery.Attempt, d delivery.Delivery) {
	t.reach.record(time.Now(), d.Tenant, a.Status != 0)
	result := "failed"
	if a.Error == "" {
		result = "succeeded"
		t.metrics.finished.Add(ctx, 1, t.labels(statusKey.String("succeeded")))
		t.metrics.latency.Record(ctx, elapsed(d.CreatedAt, d.UpdatedAt), t.labels())
	}
	t.metrics.attempt.Record(ctx, a.Duration.Seconds(), t.labels(resultKey.String(result), responseKey.String(responseClass(a.Status))))
}

func (t *Telemetry) countDead(ctx context.Context, _ delivery.Delivery) {
	t.metrics.finished.Add(ctx, 1, t.labels(statusKey.String("dead")))
}

func (t *Telemetry) countDisabled(ctx context.Context, _ delivery.Endpoint) {
	t.metrics.disabled.Add(ctx, 1, t.labels())
}

func tally(receipts []delivery.Receipt) (queued, duplicates int) {
	for _, r := range receipts {
		queued += r.Queued
		if r.Duplicate {
			duplicates++
		}
	}
	return queued, duplicates
}

// elapsed is in seconds, and never negative: the times may be from two clocks.
func elapsed(from, to time.Time) float64 { return max(0, to.Sub(from).Seconds()) }

// responseClass bounds a label whose value the receiver chooses.
func responseClass(status int) string {
	switch {
	case status == 0:
		return "none"
	case status < 200 || status > 599:
		return "other"
	}
	return strconv.Itoa(status/100) + "xx"
}

// enqueueError stands in for an error's text, which may quote the payload.
func enqueueError(err error) string {
	switch {
	case errors.As(err, new(*delivery.InputError)):
		return "invalid"
	case errors.Is(err, delivery.ErrConflict):
		return "conflict"
	case errors.Is(err, delivery.ErrNotFound):
		return "not_found"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return "_OTHER"
}
