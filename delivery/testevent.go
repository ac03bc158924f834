package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/eventtype"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// TestRequest describes a test event.
type TestRequest struct {
	EndpointID string
	// Type defaults to "webhook.test", which every catalogue allows.
	Type string
	// Data defaults to the type's [EventType.Example], or else to {"test":true}.
	Data any
	// Labels are for an [Envelope] that sends them.
	Labels map[string]string
}

// SendTest sends one request to an endpoint now, and returns the receiver's
// answer: a failure is in the Attempt, not the error. Nothing is stored or
// counted, but a success ends the pause before a failing endpoint's next probe.
//
// The request has the header "webhook-test: true". It ignores the endpoint's pause,
// disabling, cap, rate and subscription. SendTest gives [ErrDisabled] for a suspended
// tenant, and a customer [ErrBlocked] for a blocked endpoint.
func (t *Tenant) SendTest(ctx context.Context, r TestRequest) (Attempt, error) {
	if r.Type = cmp.Or(strings.TrimSpace(r.Type), eventtype.Test); r.Data == nil {
		r.Data = t.d.catalog.example(r.Type)
	}
	event, to, err := t.d.prepare(&Event{Tenant: t.id, Type: r.Type, Data: r.Data, Labels: r.Labels})
	if err != nil {
		return Attempt{}, err
	}
	event.CreatedAt, event.Extra = event.OccurredAt, extra.Encode(nil, extra.Event{Labels: to.labels})
	e, settings, err := t.endpointAndSettings(ctx, r.EndpointID)
	if err != nil {
		return Attempt{}, err
	}
	if settings.Suspended {
		return Attempt{}, accepting(e, settings)
	}
	record := t.d.endpoints.Read(e)
	if err := t.checkNotBlocked(e, record); err != nil {
		return Attempt{}, err
	}
	if record.Err != nil {
		return Attempt{}, fmt.Errorf("endpoint %q: %w", e.ID, record.Err)
	}

	c, _ := t.d.contractFor(record.State.Contract)
	rules, _ := t.d.rulesFor(record.State.Contract, planName(settings)) // sending reports a missing contract
	job := &engine.Job{Test: true, Rules: rules, Endpoint: record, Event: &event, ClaimedAt: time.Now(), Claim: queue.Claim{
		Delivery: store.Delivery{ID: c.NewDeliveryID(), Tenant: t.id, EndpointID: e.ID, Attempts: 1},
		State:    extra.Delivery{Contract: record.State.Contract},
		WasDue:   event.CreatedAt,
	}}
	result := t.d.send(ctx, job, c.Timeout)
	if result.Blame == queue.Interrupted {
		return Attempt{}, ctx.Err()
	}
	if result.Error == "" && !record.State.ProbeAt.IsZero() {
		t.probeNow(ctx, e.ID)
	}
	return attemptFor(job, &result), nil
}

// probeNow ends the pause before the next probe. If that fails, the pause runs its
// course, which is no reason to keep a test's answer from the caller.
func (t *Tenant) probeNow(ctx context.Context, id string) {
	_, err := t.d.endpoints.Edit(ctx, []store.Key{t.key(id)}, func(e *endpoint.Edit) error {
		e.Record.State.ProbeAt = time.Time{}
		return nil
	})
	if err != nil {
		t.d.cfg.Logger.WarnContext(ctx, "outhook: ending the pause between probes failed", "tenant", t.id, "endpoint", id, "error", err)
	}
}
