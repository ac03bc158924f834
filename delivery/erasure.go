package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/store"
)

// maxErasedIDs is how many ids one call of EraseEvents may name.
const maxErasedIDs = 100_000

// EventSelector names the events to erase, either by IDs or by Labels.
type EventSelector struct {
	// IDs may have up to 100,000 entries. One that the tenant lacks is skipped.
	IDs []string
	// Labels must all be on an event, with exactly these values.
	Labels map[string]string
}

// EraseEvents removes the selected events, with their deliveries and attempts, in
// small batches. Their unsent deliveries are never sent, though a request that is in
// flight still arrives. Later events with the same ordering key go on, and feed cursors
// stay valid. The events' ids and idempotency keys are forgotten.
//
// After an error, erased counts what was done: call it again. It gives
// [errors.ErrUnsupported] if the store is not a [store.Remover].
func (t *Tenant) EraseEvents(ctx context.Context, s EventSelector) (erased int, err error) {
	requests, err := s.requests(t.id)
	if err := cmp.Or(t.err, err); err != nil {
		return 0, err
	}
	remover, ok := t.d.store.(store.Remover)
	if !ok {
		return 0, fmt.Errorf("erasing events needs a store that implements store.Remover: %w", errors.ErrUnsupported)
	}
	for len(requests) > 0 {
		result, err := remover.EraseEvents(ctx, requests[0])
		if err != nil {
			return erased, err
		}
		t.d.wake() // for what waited behind an ordering key
		if erased += result.Erased; !result.More {
			requests = requests[1:]
		}
	}
	return erased, nil
}

// requests checks the selector strictly, since erasing cannot be undone: a blank
// value is more likely a bug than a wish.
func (s EventSelector) requests(tenant string) ([]store.EraseEventsRequest, error) {
	switch {
	case len(s.IDs) > 0 && len(s.Labels) > 0:
		return nil, invalid("IDs", "cannot be combined with Labels")
	case len(s.IDs) > maxErasedIDs:
		return nil, overLimit("IDs", inputcode.TooMany, maxErasedIDs, fmt.Sprintf("has %d entries; the limit is %d", len(s.IDs), maxErasedIDs))
	case len(s.Labels) > 0:
		labels, err := cleanLabels(s.Labels)
		return []store.EraseEventsRequest{{Tenant: tenant, Labels: storeLabels(labels), Limit: bulkSize}}, err
	case len(s.IDs) == 0:
		return nil, refuse("IDs", inputcode.Empty, "give the IDs or the Labels of the events to erase")
	}
	ids := make([]string, len(s.IDs))
	for i, id := range s.IDs {
		ids[i] = strings.TrimSpace(id)
		if err := checkWord("IDs", ids[i]); err != nil {
			return nil, explained(err, fmt.Sprint("entry ", i))
		}
	}
	slices.Sort(ids)
	var requests []store.EraseEventsRequest
	for batch := range slices.Chunk(slices.Compact(ids), bulkSize) {
		requests = append(requests, store.EraseEventsRequest{Tenant: tenant, IDs: batch, Limit: bulkSize})
	}
	return requests, nil
}

// Erase removes all of the tenant's data, in small batches: endpoints, events,
// deliveries, attempts and any suspension. Requests already in flight still
// arrive. If it fails part of the way, call it again.
func (t *Tenant) Erase(ctx context.Context) error {
	if t.err != nil {
		return t.err
	}
	defer t.d.endpoints.ClearCache()
	if err := t.d.endpoints.EditAll(ctx, t.id, (*endpoint.Edit).Delete); err != nil {
		return err
	}
	if err := t.d.eraseAll(ctx, t.creationsID()); err != nil {
		return err
	}
	return t.d.eraseAll(ctx, t.id)
}

func (d *Dispatcher) eraseAll(ctx context.Context, tenant string) error {
	for {
		result, err := d.store.Erase(ctx, store.EraseRequest{Tenant: tenant, Limit: bulkSize})
		if err != nil || !result.More {
			return err
		}
	}
}
