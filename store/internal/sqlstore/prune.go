package sqlstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Prune implements [store.Store]. It writes nothing unless it finds something. Each shard's
// events are removed in a transaction of their own.
func (s *Store) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	var result store.PruneResult
	events, err := read(ctx, s, func(c Session) ([]*doomed, error) {
		c.ReadClock(req.Tenant, &result.Now)
		return oldestEvents(c, req)
	})
	if err != nil {
		return store.PruneResult{}, err
	}

	var spent budget
	var expired []*doomed
	for _, e := range events {
		candidate := e.candidate()
		if !candidate.Unfinished && req.Expired(result.Now, candidate) {
			if !spent.take(e) {
				break
			}
			expired = append(expired, e)
		}
		result.Examined = append(result.Examined, candidate)
	}

	removed := map[int64]bool{}
	for _, events := range byPartition(s, expired, (*doomed).tenant) {
		gone, err := write(ctx, s, func(tx Tx) ([]*doomed, error) { return s.pruneEvents(tx, events) })
		if err != nil {
			return store.PruneResult{}, err
		}
		for _, e := range gone {
			removed[e.Seq] = true
		}
	}
	for i := range result.Examined {
		result.Examined[i].Removed = removed[result.Examined[i].Place]
	}
	return result, nil
}

// oldestEvents weighs the first events of a request. It returns none only at the end.
func oldestEvents(c Session, req store.PruneRequest) ([]*doomed, error) {
	for p := (page{after: req.After, limit: min(req.Limit, maxRemovedRows)}); ; {
		var refs []Ref
		var err error
		if req.AllTenants {
			refs, err = fetch(c, readRef, p.of("seq", Query{Index: Events, Columns: "tenant, seq"}))
		} else {
			refs, err = tenantEvents(c, req.Tenant, p)
		}
		if err != nil || len(refs) == 0 {
			return nil, err
		}
		if events, err := weigh(c, refs); err != nil || len(events) > 0 {
			return events, err
		}
		p.after = refs[len(refs)-1].N
	}
}

func (e *doomed) candidate() store.Candidate {
	c := store.Candidate{Place: e.Seq, Tenant: e.Tenant, CreatedAt: e.CreatedAt}
	finishedAt := e.CreatedAt.UnixMicro()
	for _, d := range e.deliveries {
		if d.outcome.status == 0 {
			c.Unfinished = true
			return c
		}
		finishedAt = max(finishedAt, d.outcome.updatedAt)
	}
	c.FinishedAt = timeOf(finishedAt)
	return c
}

// pruneEvents checks again under lock, since a replay may have come between. It passes over
// an event if a replay or an open transaction holds one of its rows.
func (s *Store) pruneEvents(tx Tx, events []*doomed) ([]*doomed, error) {
	tenants := each(events, (*doomed).tenant)
	tx.Lock(Tenants, tenantKeys(tenants...))
	events, err := lockNames(tx, events, false)
	if err != nil {
		return nil, err
	}
	verdicts := selectVerdicts(tx, events, SkipLocked)
	positions := make(map[int64]int64, len(events))
	tx.Select(Query{Index: Events, Columns: "seq, position", Keys: refKeys("seq", each(events, (*doomed).ref)...), Row: func(r Row) {
		seq := r.Int()
		positions[seq] = r.Int()
	}})
	ends := s.selectRemovalEnds(tx, tenants)
	now, err := readClock(tx, tenants[0])
	if err != nil {
		return nil, err
	}
	events = slices.DeleteFunc(slices.Clone(events), func(e *doomed) bool {
		_, exists := positions[e.Seq]
		return !exists || slices.ContainsFunc(e.deliveries, func(d *dependent) bool { return verdicts[d.seq] != d.outcome })
	})
	deleteEvents(tx, events)

	removed := map[string]store.Removed{}
	for _, e := range events {
		total, ok := removed[e.Tenant]
		if !ok {
			total = ends[e.Tenant].removed
		}
		position := s.removedPosition(e, positions[e.Seq], ends[e.Tenant], now)
		removed[e.Tenant] = store.Removed{Count: total.Count + 1, Position: max(total.Position, position)}
	}
	saveRemoved(tx, removed)
	return events, nil
}

// selectRemovalEnds reads no more of the ends of feeds than removedPosition needs.
func (s *Store) selectRemovalEnds(c Session, tenants []string) map[string]feedEnd {
	if s.options.Serial {
		return selectRemoved(c, tenants...)
	}
	return s.selectFeedEnds(c, tenants...)
}

// removedPosition returns an event's position. One that has none yet gets one beyond all
// that the feed has returned.
func (s *Store) removedPosition(e *doomed, stored int64, end feedEnd, now time.Time) int64 {
	switch {
	case stored != 0:
		return stored
	case s.options.Serial:
		return e.Seq
	}
	return nextPosition(end.position, e.Seq, now)
}

func saveRemoved(tx Tx, removed map[string]store.Removed) {
	tenants := slices.Sorted(maps.Keys(removed))
	values := NewRows("removed_count, removed_position")
	for _, tenant := range tenants {
		values.Add(removed[tenant].Count, removed[tenant].Position)
	}
	tx.Upsert(Tenants, tenantKeys(tenants...), values)
}
