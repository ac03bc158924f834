package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// EraseEvents implements [store.Store].
func (s *Store) EraseEvents(ctx context.Context, req store.EraseEventsRequest) (store.EraseEventsResult, error) {
	limit := min(req.Limit, maxRemovedRows)
	return write(ctx, s, func(tx Tx) (result store.EraseEventsResult, err error) {
		tx.Lock(Tenants, tenantKeys(req.Tenant))
		selected, err := findEvents(tx, store.FindQuery{Tenant: req.Tenant, IDs: req.IDs, Labels: req.Labels, Limit: limit + 1})
		if err != nil || len(selected) == 0 {
			return result, err
		}
		erased, now, err := eraseEvents(tx, req.Tenant, first(selected, limit))
		if erased > 0 {
			insertTrail(tx, req.Tenant, now, req.Trail)
		}
		return store.EraseEventsResult{Erased: erased, More: erased < len(selected)}, err
	})
}

// eraseEvents removes the first of a tenant's events, as many as one call may, under the
// locks of their endpoints. Those then get new heads for their keys, and new turns.
func eraseEvents(tx Tx, tenant string, refs []Ref) (erased int, now time.Time, err error) {
	events, err := weigh(tx, refs)
	if err != nil {
		return 0, now, err
	}
	var spent budget
	if full := slices.IndexFunc(events, func(e *doomed) bool { return !spent.take(e) }); full >= 0 {
		events = events[:full]
	}
	if events, err = lockNames(tx, events, true); err != nil {
		return 0, now, err
	}
	var endpoints []Ref
	for _, e := range events {
		for _, d := range e.deliveries {
			endpoints = append(endpoints, Ref{tenant, d.endpoint})
		}
	}
	r := newRound(tx)
	r.lock(Wait, endpoints...)
	tx.ReadClock(tenant, &r.now)
	queued, err := fetch(tx, readFixed, Query{Index: Queue, Columns: deliveryColumns, Keys: deliveryKeys(events)})
	if err != nil {
		return 0, now, err
	}

	gone := make(map[int64]bool, len(queued))
	for _, e := range queued {
		gone[e.Seq] = true
		if v := r.held[e.endpointRef()]; v != nil {
			v.leave(e.Seq)
			v.unsettle(e.OrderingKey)
		}
	}
	for _, v := range r.visits {
		for i := range v.leases {
			v.leases[i].erased = v.leases[i].erased || gone[v.leases[i].seq]
		}
	}
	tx.Delete(Queue, refKeys("seq", each(queued, (*entry).ref)...))
	deleteEvents(tx, events)
	return len(events), r.now, r.save()
}

// Erase implements [store.Store].
func (s *Store) Erase(ctx context.Context, req store.EraseRequest) (store.EraseResult, error) {
	limit := min(req.Limit, maxRemovedRows)
	more, err := write(ctx, s, func(tx Tx) (more bool, err error) {
		tx.Lock(Tenants, tenantKeys(req.Tenant))
		newest, err := tenantEvents(tx, req.Tenant, page{descending: true, limit: limit + 1})
		if err != nil || len(newest) == 0 {
			return false, err
		}
		erased, _, err := eraseEvents(tx, req.Tenant, first(newest, limit))
		return erased < len(newest), err
	})
	if err == nil && !more {
		// In the same transaction, the other endpoints would be locked out of order.
		more, err = write(ctx, s, func(tx Tx) (bool, error) {
			tx.Lock(Tenants, tenantKeys(req.Tenant))
			return eraseRest(tx, req.Tenant)
		})
	}
	return store.EraseResult{More: more}, err
}

// eraseRest removes a bounded part of what a tenant has besides events. It removes only rows
// that it has read, since a wider statement could wait for an application's transaction.
func eraseRest(tx Tx, tenant string) (more bool, err error) {
	keys := tenantKeys(tenant)
	endpoints, err := fetch(tx, readRef, Query{Index: TurnsByID, Columns: "tenant, endpoint", Keys: keys, Limit: maxRemovedRows})
	if err != nil {
		return false, err
	}
	newRound(tx).lock(Wait, endpoints...)
	// Marks are read before the last look for events. So an append that commits meanwhile
	// keeps either its endpoints or its marks.
	parts := []*leftovers{
		selectLeftovers(tx, Marks, Query{Index: Marks, Columns: "tenant, endpoint, seq", Keys: keys, Limit: maxRemovedRows}),
		selectLeftovers(tx, Trail, Query{Index: TrailByTenant, Columns: "tenant, seq", Keys: keys, Limit: maxRemovedRows}),
		selectLeftovers(tx, Tallies, Query{Index: Tallies, Columns: "tenant, tally", Keys: keys, Limit: maxRemovedRows}),
		selectLeftovers(tx, Usage, Query{Index: Usage, Columns: "tenant, day", Keys: keys, Limit: maxRemovedRows}),
	}
	if left, err := tenantEvents(tx, tenant, page{descending: true, limit: 1}); err != nil || len(left) > 0 {
		return true, err
	}
	for _, part := range parts {
		tx.Delete(part.primary, part.keys)
		more = more || part.keys.Len() == maxRemovedRows
	}
	if more {
		return true, nil
	}
	deleteEndpoints(tx, endpoints)
	tx.Delete(Routings, keys)
	if len(endpoints) == maxRemovedRows {
		return true, nil
	}
	tx.Delete(Tenants, keys)
	return false, nil
}

func deleteEndpoints(tx Tx, refs []Ref) {
	keys := refKeys("endpoint", refs...)
	tx.Delete(Turns, keys)
	tx.Delete(Endpoints, keys)
}

// leftovers is some rows of a table that are to be removed.
type leftovers struct {
	primary *Index
	keys    Rows
}

// selectLeftovers queues a query for primary keys: the tenant, and then numbers.
func selectLeftovers(c Session, primary *Index, q Query) *leftovers {
	l := &leftovers{primary, NewRows(q.Columns)}
	q.Row = func(r Row) {
		l.keys.Add(r.Text())
		for range l.keys.Columns[1:] {
			l.keys.Add(r.Int())
		}
	}
	c.Select(q)
	return l
}
