package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// The bounds of one read of the feed.
const (
	// maxPlaced is how many events it gives positions to.
	maxPlaced = 2000
	// maxPassed is how many events it looks at, if it filters them by time.
	maxPassed = 4000
	// maxFeedBytes is the size of events at which it stops early.
	maxFeedBytes = 8 << 20
)

// Events implements [store.Store].
//
// Transactions may commit in another order than they took their Seq. So a reader first
// gives positions to the events that have committed, under the tenant's lock.
func (s *Store) Events(ctx context.Context, q store.EventQuery) (store.EventsResult, error) {
	unplaced, err := s.place(ctx, q.Tenant)
	if err != nil {
		return store.EventsResult{}, err
	}
	return read(ctx, s, func(c Session) (result store.EventsResult, err error) {
		// The end is read first, so that whatever commits meanwhile lies beyond it.
		ends := s.selectFeedEnds(c, q.Tenant)
		if err := c.Flush(); err != nil {
			return result, err
		}
		end := ends[q.Tenant].position
		entries, next, err := s.feedPage(c, q, end)
		if err != nil {
			return result, err
		}
		events := make(map[int64]store.Event, len(entries))
		c.Select(eventsQuery(each(entries, func(e feedEntry) Ref { return Ref{q.Tenant, e.seq} }), true, events))
		ends = selectRemoved(c, q.Tenant)
		if err := c.Flush(); err != nil {
			return result, err
		}
		for _, entry := range entries {
			if e, ok := events[entry.seq]; ok {
				result.Events = append(result.Events, store.FeedEvent{Event: e, Position: entry.position})
			}
		}
		result.Next = max(next, q.After)
		result.More = next > q.After && (next < end || unplaced)
		result.Removed = ends[q.Tenant].removed
		return result, nil
	})
}

// feedEnd is how far a tenant's feed has come.
type feedEnd struct {
	removed store.Removed
	// position is the highest that an event has had.
	position int64
}

// selectRemoved queues a query for what was removed from the feeds of tenants.
func selectRemoved(c Session, tenants ...string) map[string]feedEnd {
	ends := map[string]feedEnd{}
	c.Select(Query{Index: Tenants, Columns: "tenant, removed_count, removed_position", Keys: tenantKeys(tenants...), Row: func(r Row) {
		tenant, removed := r.Text(), store.Removed{Count: r.Int(), Position: r.Int()}
		ends[tenant] = feedEnd{removed, removed.Position}
	}})
	return ends
}

// selectFeedEnds queues the queries for the ends of feeds.
func (s *Store) selectFeedEnds(c Session, tenants ...string) map[string]feedEnd {
	ends := selectRemoved(c, tenants...)
	last := func(index *Index, column string) {
		c.Select(Query{Index: index, Columns: "tenant, " + column, Keys: tenantKeys(tenants...), Order: column, Descending: true, Limit: 1, Row: func(r Row) {
			ref := readRef(r)
			ends[ref.Tenant] = feedEnd{ends[ref.Tenant].removed, max(ends[ref.Tenant].position, ref.N)}
		}})
	}
	last(EventsByPosition, "position")
	if s.options.Serial {
		last(EventsUnplaced, "seq")
	}
	return ends
}

// nextPosition returns one for an event, given the last. It is no lower than the Seq, so
// that a listing can skip to a time. Nor is it behind the clock, so that none is used again
// after an erasure or a restore.
func nextPosition(last, seq int64, now time.Time) int64 { return max(last+1, seq, now.UnixMicro()) }

// place gives positions to a tenant's oldest events that have none. It reports whether more
// may be waiting for one.
func (s *Store) place(ctx context.Context, tenant string) (more bool, err error) {
	if s.options.Serial {
		return false, nil
	}
	waiting := Query{Index: EventsUnplaced, Columns: "tenant, seq", Keys: tenantKeys(tenant)}
	refs, err := read(ctx, s, func(c Session) ([]Ref, error) { return fetch(c, readRef, page{limit: 1}.of("seq", waiting)) })
	if err != nil || len(refs) == 0 {
		return false, err
	}
	return write(ctx, s, func(tx Tx) (bool, error) {
		var now time.Time
		tx.Lock(Tenants, waiting.Keys)
		tx.ReadClock(tenant, &now)
		ends := s.selectFeedEnds(tx, tenant)
		refs, err := fetch(tx, readRef, page{limit: maxPlaced}.of("seq", waiting))
		if err != nil {
			return false, err
		}
		positions, last := NewRows("position"), ends[tenant].position
		for _, ref := range refs {
			last = nextPosition(last, ref.N, now)
			positions.Add(last)
		}
		tx.Update(Events, refKeys("seq", refs...), positions)
		return len(refs) == maxPlaced, nil
	})
}

// feedEntry is what is read of an event to decide whether it is on the page.
type feedEntry struct {
	position, seq, size int64
	createdAt           time.Time
}

func readFeedEntry(r Row) feedEntry { return feedEntry{r.Int(), r.Int(), r.Int(), timeOf(r.Int())} }

// feedPage chooses the events of a page, and says up to which position it has looked.
func (s *Store) feedPage(c Session, q store.EventQuery, end int64) (chosen []feedEntry, next int64, err error) {
	lowest, err := lowestSince(c, q.Since)
	if err != nil {
		return nil, 0, err
	}
	var size int64
	p := page{after: max(q.After, lowest-1), limit: oneMore(min(q.Limit, maxPassed))}
	for passed := 0; passed < maxPassed; passed += p.limit {
		if passed > 0 {
			p.limit = maxPlaced
		}
		entries, err := s.feedEntries(c, q.Tenant, p, end)
		if err != nil {
			return nil, 0, err
		}
		for _, e := range entries {
			matches := !e.createdAt.Before(q.Since) && (q.Until.IsZero() || e.createdAt.Before(q.Until))
			if matches && (len(chosen) == q.Limit || size >= maxFeedBytes) {
				return chosen, p.after, nil
			}
			if matches {
				chosen = append(chosen, e)
				size += e.size
			}
			p.after = e.position
		}
		if len(entries) < p.limit {
			return chosen, end, nil
		}
		if !s.options.Serial && !slices.ContainsFunc(entries, func(e feedEntry) bool { return e.seq >= lowest }) {
			if p.after, err = skipOlder(c, q.Tenant, lowest, p.after, end); err != nil {
				return nil, 0, err
			}
		}
	}
	return chosen, p.after, nil
}

// skipOlder returns a position up to which, from after on, every Seq is below lowest. Events
// that waited long for their positions have recent ones, so a position says too little.
func skipOlder(c Session, tenant string, lowest, after, end int64) (int64, error) {
	c.Select(Query{ // adding 0 keeps a planner from walking the positions
		Index: EventsPlaced, Columns: "MIN(position + 0)", Keys: tenantKeys(tenant), Where: SQL("seq >= ? AND position + 0 > ?", lowest, after),
		Row: func(r Row) {
			if first := r.Int(); first != 0 {
				end = min(end, first-1)
			}
		},
	})
	err := c.Flush()
	return end, err
}

// feedEntries returns a page of a feed, up to its end.
func (s *Store) feedEntries(c Session, tenant string, p page, end int64) ([]feedEntry, error) {
	var entries []feedEntry
	through := func(index *Index, column string) {
		collect(c, &entries, readFeedEntry, p.of(column, Query{
			Index: index, Columns: column + ", seq, size, created_at", Keys: tenantKeys(tenant), Where: SQL(column+" <= ?", end),
		}))
	}
	through(EventsByPosition, "position")
	if s.options.Serial {
		through(EventsUnplaced, "seq")
	}
	err := c.Flush()
	return cut(p, entries, func(e feedEntry) int64 { return e.position }), err
}
