package kv

import (
	"context"
	"math"

	"github.com/outhook/outhook/store"
)

// maxFeedBytes is about how much payload one call of Events returns.
const maxFeedBytes = 16 << 20

func (t *txn) event(seq int64, withPayload bool) store.FeedEvent {
	e := need(t, events.bySeq(seq), eventForm)
	if withPayload {
		e.Payload = t.bytes(payloads.bySeq(seq))
	}
	return e
}

// Events implements [store.Store]. An event's position is its Seq, unless it was imported.
func (s *Store) Events(ctx context.Context, q store.EventQuery) (store.EventsResult, error) {
	return read(ctx, s, func(t *txn) store.EventsResult {
		res := store.EventsResult{Next: q.After}
		res.Removed, _ = load(t, removals.byTenant(q.Tenant), removedForm)
		feed, size := under(feeds.ofTenant(q.Tenant)).above(q.After), 0
		for seq := range each[int64](t, feed.atLeast(t.lowestSeq(q.Since)), number) {
			if len(res.Events) >= q.Limit || size >= maxFeedBytes || t.spent() {
				res.More = true
				return res
			}
			e := t.event(seq, false)
			res.Next = e.Position
			if !e.CreatedAt.Before(q.Since) && (q.Until.IsZero() || e.CreatedAt.Before(q.Until)) {
				e.Payload = t.bytes(payloads.bySeq(seq))
				size += len(e.Payload)
				res.Events = append(res.Events, e)
			}
		}
		res.Next = max(res.Next, res.Removed.Position)
		return res
	})
}

// FindEvents implements [store.Store].
func (s *Store) FindEvents(ctx context.Context, q store.FindQuery) ([]store.Event, error) {
	return read(ctx, s, func(t *txn) (found []store.Event) {
		for _, seq := range t.find(q) {
			found = append(found, t.event(seq, q.Payloads).Event)
		}
		return found
	})
}

// find returns the Seqs of a page of events.
func (t *txn) find(q store.FindQuery) []int64 {
	if len(q.Labels) > 0 {
		return t.findLabelled(q)
	}
	index, names := eventsByID, q.IDs
	if q.IdempotencyKey != "" {
		index, names = eventsByKey, []string{q.IdempotencyKey}
	}
	var seqs []int64
	for _, name := range names {
		if q.AllTenants {
			seqs = append(seqs, t.seqs(under(index.key().name(name)), all)...)
		} else if seq, found := load[int64](t, eventName{index, q.Tenant, name}.key(), number); found {
			seqs = append(seqs, seq)
		}
	}
	return page(seqs, q.After, true, q.Limit)
}

// findLabelled intersects the labels' indexes. Each in turn skips to the highest Seq that
// the others still allow, so the cost follows the rarest label.
func (t *txn) findLabelled(q store.FindQuery) (seqs []int64) {
	indexes := make([]span, len(q.Labels))
	for i, l := range q.Labels {
		prefix := eventsByTenantLabel.ofTenant(q.Tenant)
		if q.AllTenants {
			prefix = eventsByLabel.key()
		}
		indexes[i] = under(prefix.label(l)).page(q.After, true)
	}
	candidate, agreed := int64(math.MaxInt64), 0
	for i := 0; len(seqs) < q.Limit; i = (i + 1) % len(indexes) {
		seq := first[int64](t, indexes[i].atMost(candidate), number)
		if seq == 0 {
			break
		}
		if seq != candidate {
			candidate, agreed = seq, 0
		}
		agreed++
		if agreed == len(indexes) {
			seqs = append(seqs, seq)
			candidate, agreed = seq-1, 0
		}
	}
	return seqs
}
