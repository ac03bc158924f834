package delivery

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// unqueuedJob returns a job that sends event to an endpoint without storing
// either, and the endpoint's contract.
func (t *Tenant) unqueuedJob(ctx context.Context, endpointID string, event *store.Event) (*engine.Job, *contract, error) {
	e, settings, err := t.endpointAndSettings(ctx, endpointID)
	if err != nil {
		return nil, nil, err
	}
	if settings.Suspended {
		return nil, nil, accepting(e, settings)
	}
	record := t.d.endpoints.Read(e)
	if err := t.checkNotBlocked(e, record); err != nil {
		return nil, nil, err
	}
	if record.Err != nil {
		return nil, nil, fmt.Errorf("endpoint %q: %w", e.ID, record.Err)
	}

	// A missing contract fails the attempt. Without the plan, the contract's rules judge it.
	c, _ := t.d.contractFor(record.State.Contract)
	rules := cmp.Or(c.rules[planName(settings)], c.rules[""])
	event.CreatedAt = event.OccurredAt
	return &engine.Job{Endpoint: record, Event: event, Rules: rules, ClaimedAt: time.Now(), Claim: queue.Claim{
		Delivery: store.Delivery{ID: c.NewDeliveryID(), Tenant: t.id, EndpointID: e.ID, Attempts: 1},
		State:    extra.Delivery{Contract: record.State.Contract},
		WasDue:   event.CreatedAt,
	}}, c, nil
}
