package memory

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Prune implements [store.Store].
func (s *Store) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	if err := s.lock(ctx); err != nil {
		return store.PruneResult{}, err
	}
	defer s.mu.Unlock()

	cutoff := clock().Add(-req.Age)
	res := s.prune(s.events, req, cutoff)
	if res.Next == 0 {
		s.pruneEndpoints(cutoff, req.Limit)
	}
	return res, nil
}

// PruneTenant implements [store.Remover].
func (s *Store) PruneTenant(ctx context.Context, tenant string, req store.PruneRequest) (store.PruneResult, error) {
	if err := s.lock(ctx); err != nil {
		return store.PruneResult{}, err
	}
	defer s.mu.Unlock()

	return s.prune(s.tenant(tenant).events, req, clock().Add(-req.Age)), nil
}

// prune removes what has expired among some events, which are in order of Seq.
func (s *Store) prune(events []*event, req store.PruneRequest, cutoff time.Time) store.PruneResult {
	var (
		last    = req.After
		expired []*event
		res     store.PruneResult
	)
	for examined, ev := range beyond(events, req.After, false) {
		if ev.CreatedAt.After(cutoff) {
			break
		}
		if examined >= req.Limit {
			res.Next = last
			break
		}
		last = ev.Seq
		if ev.finishedBy(cutoff) {
			expired = append(expired, ev)
		}
	}
	for _, ev := range expired {
		s.removeEvent(ev)
		removed := &s.tenant(ev.Tenant).removed
		removed.Count++
		removed.Position = max(removed.Position, ev.Seq)
	}
	res.Removed = len(expired)
	return res
}

func (ev *event) finishedBy(cutoff time.Time) bool {
	return !slices.ContainsFunc(ev.deliveries, func(d *delivery) bool {
		return !d.Status.Finished() || d.UpdatedAt.After(cutoff)
	})
}

func (s *Store) pruneEndpoints(cutoff time.Time, limit int) {
	s.endpoints = slices.DeleteFunc(s.endpoints, func(ep *endpoint) bool {
		gone := limit > 0 && ep.deleted() && !ep.DeletedAt.After(cutoff) && len(ep.deliveries) == 0
		if gone {
			limit--
		}
		return gone
	})
}

// Erase implements [store.Store].
func (s *Store) Erase(ctx context.Context, req store.EraseRequest) (store.EraseResult, error) {
	if err := s.lock(ctx); err != nil {
		return store.EraseResult{}, err
	}
	defer s.mu.Unlock()

	t := s.tenant(req.Tenant)
	for range min(req.Limit, len(t.events)) {
		s.removeEvent(t.events[len(t.events)-1])
	}
	if len(t.events) > 0 {
		return store.EraseResult{More: true}, nil
	}
	s.endpoints = slices.DeleteFunc(s.endpoints, func(ep *endpoint) bool { return ep.Tenant == req.Tenant })
	delete(s.tenants, req.Tenant)
	return store.EraseResult{}, nil
}

// EraseEvents implements [store.Remover].
func (s *Store) EraseEvents(ctx context.Context, req store.EraseEventsRequest) (store.EraseEventsResult, error) {
	if err := s.lock(ctx); err != nil {
		return store.EraseEventsResult{}, err
	}
	defer s.mu.Unlock()

	var selected index[*event, bySeq[*event]]
	for _, id := range slices.Compact(slices.Sorted(slices.Values(req.IDs))) {
		if ev := s.names[name{tenant: req.Tenant, id: id}]; ev != nil {
			selected.add(ev)
		}
	}
	for _, ev := range s.withRarest(req.Labels) {
		if len(selected) > req.Limit {
			break
		}
		if ev.Tenant == req.Tenant && ev.has(req.Labels) {
			selected.add(ev)
		}
	}
	res := store.EraseEventsResult{Erased: min(len(selected), req.Limit), More: len(selected) > req.Limit}
	for _, ev := range selected[:res.Erased] {
		s.removeEvent(ev)
	}
	return res, nil
}

// removeEvent takes an event, its deliveries and their attempts out of every
// index.
func (s *Store) removeEvent(ev *event) {
	t := s.tenant(ev.Tenant)
	s.events.remove(ev)
	t.events.remove(ev)
	s.removeLabels(ev)
	for _, n := range namesOf(ev.Event) {
		delete(s.names, n)
	}
	for _, d := range ev.deliveries {
		s.deliveries.remove(d)
		t.deliveries.remove(d)
		t.deliveriesByID[d.ID] = slices.DeleteFunc(t.deliveriesByID[d.ID], func(other *delivery) bool { return other == d })
		if len(t.deliveriesByID[d.ID]) == 0 {
			delete(t.deliveriesByID, d.ID)
		}
		for _, a := range d.attempts {
			d.endpoint.attempts.remove(a)
		}
		d.endpoint.deliveries.remove(d)
		d.endpoint.queue.remove(d)
		s.schedule(d.endpoint)
	}
}
