package kv

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// enough reports that a call should stop. It does one thing, however much work that is.
func (t *txn) enough(done, limit int) bool { return done >= limit || done > 0 && t.spent() }

// drain shows remove the first records of a span, and reports whether any are left.
func drain[T any](t *txn, s span, limit int, f form[T], remove func(T)) bool {
	removed := 0
	for record := range each(t, s, f) {
		if t.enough(removed, limit) {
			return true
		}
		remove(record)
		removed++
	}
	return false
}

// removeEvent deletes an event, its deliveries and their attempts.
func (t *txn) removeEvent(e *store.FeedEvent, its []store.Delivery) {
	for i := range its {
		t.queue(endpointOf(&its[i])).remove(&its[i])
	}
	t.delete(eventIndexes(e)...)
	t.delete(events.bySeq(e.Seq), payloads.bySeq(e.Seq))
}

// eraseEvents removes up to limit events. It asks selected for the Seqs of one more than
// that, to learn whether any are left.
func (t *txn) eraseEvents(limit int, selected func(limit int) []int64) (res store.EraseEventsResult) {
	for _, seq := range selected(min(limit, maxWork) + 1) {
		if t.enough(res.Erased, limit) {
			res.More = true
			break
		}
		t.removeEvent(new(t.event(seq, false)), t.deliveriesOf(seq))
		res.Erased++
	}
	return res
}

// Prune implements [store.Store]. An event's place is its Seq, and within a tenant its position.
func (s *Store) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	return write(ctx, s, func(t *txn) (store.PruneResult, error) {
		res := store.PruneResult{Now: t.now}
		examine := func(e store.FeedEvent, place int64) {
			res.Examined = append(res.Examined, t.prune(&e, place, req.Expired))
		}
		if req.AllTenants {
			drain(t, under(events.key()).above(req.After), req.Limit, eventForm, func(e store.FeedEvent) { examine(e, e.Seq) })
			return res, nil
		}
		drain[int64](t, under(feeds.ofTenant(req.Tenant)).above(req.After), req.Limit, number, func(seq int64) {
			e := t.event(seq, false)
			examine(e, e.Position)
		})
		return res, nil
	})
}

// prune examines an event, and removes it if it has expired.
func (t *txn) prune(e *store.FeedEvent, place int64, expired func(time.Time, store.Candidate) bool) store.Candidate {
	c := store.Candidate{Place: place, Tenant: e.Tenant, CreatedAt: e.CreatedAt}
	its, finishedAt := t.deliveriesOf(e.Seq), e.CreatedAt
	for i := range its {
		if !its[i].Status.Finished() {
			c.Unfinished = true
			return c
		}
		finishedAt = later(finishedAt, its[i].UpdatedAt)
	}
	c.FinishedAt = finishedAt
	c.Removed = t.err == nil && expired(t.now, c)
	if c.Removed {
		t.removeEvent(e, its)
		removed, _ := load(t, removals.byTenant(e.Tenant), removedForm)
		removed.Count++
		removed.Position = max(removed.Position, e.Position)
		save(t, removals.byTenant(e.Tenant), &removed, removedForm)
	}
	return c
}

// Sweep implements [store.Store].
func (s *Store) Sweep(ctx context.Context, req store.SweepRequest) (store.SweepResult, error) {
	return write(ctx, s, func(t *txn) (store.SweepResult, error) {
		// aged is empty for an age of zero.
		aged := func(in table, age time.Duration) span {
			if age == 0 {
				return span{}
			}
			return under(in.key()).through(t.now.Add(-age))
		}
		moreRecords := drain[string](t, under(recordsByExpiry.key()).through(t.now), req.Limit, text, func(name string) {
			t.setRecord(store.Record{Name: name})
		})
		moreUsage := drain(t, aged(usages, req.UsageAge), req.Limit, usageForm, func(u store.Usage) {
			t.removeUsage(u.Day, u.Tenant)
		})
		moreTrail := t.removeTrail(aged(trailByTime, req.TrailAge), req.Limit)
		moreEndpoints := t.sweepEndpoints(aged(emptied, req.EndpointAge), req.Limit)
		return store.SweepResult{More: moreRecords || moreUsage || moreTrail || moreEndpoints}, nil
	})
}

// sweepEndpoints is [drain] for emptied endpoints, and passes over those that a lease keeps.
func (t *txn) sweepEndpoints(s span, limit int) bool {
	removed := 0
	for e := range each(t, s, endpointEntryForm) {
		if !t.isEmpty(under(leases.ofEndpoint(e.Key)).above(t.now.UnixMicro())) {
			continue
		}
		if t.enough(removed, limit) {
			return true
		}
		t.queue(e.Key).drop()
		removed++
	}
	return false
}

// EraseEvents implements [store.Store].
func (s *Store) EraseEvents(ctx context.Context, req store.EraseEventsRequest) (store.EraseEventsResult, error) {
	return write(ctx, s, func(t *txn) (store.EraseEventsResult, error) {
		res := t.eraseEvents(req.Limit, func(limit int) []int64 {
			return t.find(store.FindQuery{Tenant: req.Tenant, IDs: req.IDs, Labels: req.Labels, Limit: limit})
		})
		if res.Erased > 0 {
			t.addTrail(req.Tenant, req.Trail)
		}
		return res, nil
	})
}

// Erase implements [store.Store].
func (s *Store) Erase(ctx context.Context, req store.EraseRequest) (store.EraseResult, error) {
	defer s.routes.forget(req.Tenant)
	return write(ctx, s, func(t *txn) (store.EraseResult, error) {
		tenant := req.Tenant
		newest := func(limit int) []int64 { return t.seqs(under(feeds.ofTenant(tenant)).backwards(), limit) }
		more := t.eraseEvents(req.Limit, newest).More ||
			t.removeTrail(under(trailByTenant.ofTenant(tenant)), all) ||
			drain(t, under(usagesByTenant.ofTenant(tenant)), all, instant, func(day time.Time) { t.removeUsage(day, tenant) }) ||
			drain(t, under(endpoints.byTenant(tenant)), all, endpointForm, func(e endpointRecord) { t.queue(e.Key()).drop() })
		if !more {
			t.setSettings(tenant, store.Settings{})
			t.listTenant(tenants, tenant, false)
			t.set(removals.byTenant(tenant), nil)
		}
		return store.EraseResult{More: more}, nil
	})
}
