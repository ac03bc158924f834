package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// TestRequest describes a test event.
type TestRequest struct {
	EndpointID string
	// Type defaults to "webhook.test", and Data to {"test":true}.
	Type string
	Data any
}

// SendTest sends one request to an endpoint now, and returns the receiver's
// answer: a failure is in the Attempt, not the error. Nothing is stored or
// counted, but a success ends the pause before a failing endpoint's next probe.
//
// It works on a paused or disabled endpoint and ignores its cap and rate. It gives
// [ErrDisabled] for a suspended tenant, and a customer [ErrBlocked] for a blocked
// endpoint.
func (t *Tenant) SendTest(ctx context.Context, r TestRequest) (Attempt, error) {
	if r.Data == nil {
		r.Data = map[string]bool{"test": true}
	}
	event, _, err := t.d.prepare(&Event{Tenant: t.id, Type: cmp.Or(strings.TrimSpace(r.Type), "webhook.test"), Data: r.Data})
	if err != nil {
		return Attempt{}, err
	}
	event.CreatedAt = event.OccurredAt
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
	job := &engine.Job{Endpoint: record, Event: &event, ClaimedAt: time.Now(), Claim: queue.Claim{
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
