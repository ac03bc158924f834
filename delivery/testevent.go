package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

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
// counted. It works on a paused or disabled endpoint and ignores its cap and
// rate, but gives [ErrDisabled] for a suspended tenant.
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
	return attemptFor(job, &result), nil
}
