package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// maxErasedIDs is how many ids one call of EraseEvents may name.
const maxErasedIDs = 100_000

// EventSelector names the events to erase, either by IDs or by Labels.
type EventSelector struct {
	// IDs may have up to 100,000 entries. One that the tenant lacks is skipped.
	IDs []string
	// Labels must all be on an event, with each of these values.
	Labels map[string]string
}

// EraseEvents removes the selected events, with their deliveries, attempts and notices, in
// small batches. Their unsent deliveries are never sent. A request that is in flight still
// arrives, before the next of its ordering key. Feed cursors stay valid, and the events' ids
// and idempotency keys are forgotten. The audit trail says how they were selected, without
// the ids or the labels' values.
//
// After an error, erased counts what was done: call it again.
func (t *Tenant) EraseEvents(ctx context.Context, s EventSelector) (erased int, err error) {
	requests, err := s.requests(t.id)
	if err := cmp.Or(t.err, err); err != nil {
		return 0, err
	}
	for len(requests) > 0 {
		req := requests[0]
		if erased == 0 {
			req.Trail = t.trail(ChangeEventsErased, "", s.describe())
		}
		result, err := t.d.store.EraseEvents(ctx, req)
		if err != nil {
			return erased, err
		}
		t.d.wake() // for what waited behind an ordering key
		erased += result.Erased
		if !result.More {
			requests = requests[1:]
		}
	}
	return erased, t.d.services.DropOrphanedNotices(ctx, t.id)
}

func (s EventSelector) describe() record.FieldChange {
	if len(s.IDs) > 0 {
		return record.FieldChange{Name: "IDs", New: strconv.Itoa(len(s.IDs)), Secret: true}
	}
	return record.FieldChange{Name: "Labels", New: valueText(slices.Sorted(maps.Keys(s.Labels))), Secret: true}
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
		return []store.EraseEventsRequest{{Tenant: tenant, Labels: labels, Limit: bulkSize}}, err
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

// Erase removes all of the tenant's data, in small batches: endpoints, events, deliveries,
// attempts, settings, usage and the audit trail. It also revokes its access tokens. Requests
// already in flight still arrive. If it fails part of the way, call it again.
func (t *Tenant) Erase(ctx context.Context) error {
	if t.err != nil {
		return t.err
	}
	if err := record.ErasureOf(t.id).Keep(ctx, t.d.store, record.Erasure{At: tokenClock()}, 2*record.MaxTokenLifetime); err != nil {
		return err
	}
	defer t.d.endpoints.ClearCache()
	if err := t.d.endpoints.EditAll(ctx, t.id, deleteEndpoint); err != nil {
		return err
	}
	if err := errors.Join(record.CreationsOf(t.id).Delete(ctx, t.d.store), record.BlocksOf(t.id).Delete(ctx, t.d.store)); err != nil {
		return err
	}
	for {
		result, err := t.d.store.Erase(ctx, store.EraseRequest{Tenant: t.id, Limit: bulkSize})
		if err != nil || !result.More {
			return err
		}
	}
}
