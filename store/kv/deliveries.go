package kv

import (
	"context"
	"maps"
	"slices"

	"github.com/outhook/outhook/store"
)

func (t *txn) delivery(seq int64) store.Delivery { return need(t, deliveries.bySeq(seq), deliveryForm) }

func (t *txn) deliveriesOf(eventSeq int64) (found []store.Delivery) {
	for seq := range each[int64](t, under(deliveriesByEvent.bySeq(eventSeq)), number) {
		found = append(found, t.delivery(seq))
	}
	if t.err != nil {
		return nil
	}
	return found
}

// Deliveries implements [store.Store].
func (s *Store) Deliveries(ctx context.Context, q store.DeliveryQuery) ([]store.Delivery, error) {
	return read(ctx, s, func(t *txn) (found []store.Delivery) {
		indexes := t.deliveryIndexes(q)
		for i := range indexes {
			indexes[i] = indexes[i].atLeast(t.lowestSeq(q.Since))
		}
		for after := q.After; len(found) < q.Limit; {
			seqs := t.merge(indexes, after, q.Descending, q.Limit)
			for _, seq := range seqs {
				if d := t.delivery(seq); deliveryMatches(q, &d) && len(found) < q.Limit {
					found = append(found, d)
				}
				after = seq
			}
			if len(seqs) < q.Limit {
				break
			}
		}
		return found
	})
}

func deliveryMatches(q store.DeliveryQuery, d *store.Delivery) bool {
	return allows(q.ID, d.ID) && allows(q.EndpointID, d.EndpointID) && allows(q.EventID, d.EventID) &&
		allows(q.Status, d.Status) && !d.CreatedAt.Before(q.Since)
}

// deliveryIndexes returns the narrowest spans that together hold a query's matches, and
// only deliveries of its tenant.
func (t *txn) deliveryIndexes(q store.DeliveryQuery) []span {
	var prefix key
	switch {
	case q.AllTenants:
		prefix = deliveriesByStatus.key()
	case q.ID != "":
		return []span{under(deliveriesByID.ofTenant(q.Tenant).name(q.ID))}
	case q.EventID != "":
		seq, _ := load[int64](t, eventName{eventsByID, q.Tenant, q.EventID}.key(), number)
		return []span{under(deliveriesByEvent.bySeq(seq))}
	case q.EndpointID != "":
		prefix = deliveriesByEndpoint.ofEndpoint(store.Key{Tenant: q.Tenant, ID: q.EndpointID})
	default:
		prefix = deliveriesByTenant.ofTenant(q.Tenant)
	}
	var indexes []span
	for _, status := range statuses {
		if allows(q.Status, status) {
			indexes = append(indexes, under(slices.Clip(prefix).status(status)))
		}
	}
	return indexes
}

// merge returns a page of the Seqs in several indexes.
func (t *txn) merge(indexes []span, after int64, descending bool, limit int) []int64 {
	var seqs []int64
	for _, index := range indexes {
		seqs = append(seqs, t.seqs(index.page(after, descending), limit)...)
	}
	return page(seqs, after, descending, limit)
}

// Attempts implements [store.Store].
func (s *Store) Attempts(ctx context.Context, q store.AttemptQuery) ([]store.Attempt, error) {
	return read(ctx, s, func(t *txn) []store.Attempt {
		if q.DeliveryID != "" {
			return t.attemptsOfDelivery(q)
		}
		log := under(attempts.ofEndpoint(store.Key{Tenant: q.Tenant, ID: q.EndpointID}))
		return collect(t, log.page(q.After, q.Descending), q.Limit, attemptForm)
	})
}

// attemptsOfDelivery allows for several deliveries with one id, which nothing prevents.
func (t *txn) attemptsOfDelivery(q store.AttemptQuery) (found []store.Attempt) {
	logs := map[int64]store.Key{}
	for _, seq := range t.seqs(under(deliveriesByID.ofTenant(q.Tenant).name(q.DeliveryID)), all) {
		if d := t.delivery(seq); allows(q.EndpointID, d.EndpointID) {
			for _, attempt := range t.seqs(under(attemptsByDelivery.bySeq(seq)).page(q.After, q.Descending), q.Limit) {
				logs[attempt] = endpointOf(&d)
			}
		}
	}
	for _, seq := range page(slices.Collect(maps.Keys(logs)), q.After, q.Descending, q.Limit) {
		found = append(found, need(t, attempts.ofEndpoint(logs[seq]).num(seq), attemptForm))
	}
	return found
}

// Count implements [store.Store]. Its cost follows the number of endpoints, and with
// Unfinished, of those that have unfinished deliveries.
func (s *Store) Count(ctx context.Context, q store.CountQuery) (store.Counts, error) {
	return read(ctx, s, func(t *txn) store.Counts {
		c := store.Counts{Now: t.now}
		var oldest queueEntry
		for entry := range each(t, selectEndpoints(busyEndpoints, q.AllTenants, q.Tenant, q.EndpointID), endpointEntryForm) {
			e := need(t, endpoints.byKey(entry.Key), endpointForm)
			c.Pending += e.count(store.StatusPending)
			c.InFlight += e.count(store.StatusInFlight)
			oldest = earlier(oldest, e.firstDue)
			oldest = earlier(oldest, first(t, under(ordered.ofEndpoint(entry.Key)), queueEntryForm))
		}
		c.OldestDue = oldest.at
		if q.Unfinished {
			return c
		}
		for e := range each(t, selectEndpoints(endpoints, q.AllTenants, q.Tenant, q.EndpointID), endpointForm) {
			c.Succeeded += e.count(store.StatusSucceeded)
			c.Dead += e.count(store.StatusDead)
			c.Cancelled += e.count(store.StatusCancelled)
		}
		return c
	})
}
