package mysql

import (
	"context"
	"maps"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Erase implements [store.Store].
func (s *Store) Erase(ctx context.Context, req store.EraseRequest) (result store.EraseResult, err error) {
	if checkNames(req.Tenant) != nil {
		return result, ctx.Err() // no such tenant can have been stored
	}
	newest := func(limit int) statement {
		return stmt(`FORCE INDEX (by_tenant) WHERE tenant = ? ORDER BY seq DESC LIMIT ?`, req.Tenant, min(limit, sqlstore.MaxRemovedRows))
	}
	err = s.transact(ctx, func(c *session) error {
		c.queue(c.readClock(req.Tenant))
		c.queue(lockTenants(req.Tenant)...)
		events, err := readDoomed(ctx, c, newest(req.Limit))
		if err != nil {
			return err
		}
		if _, err := s.eraseEvents(ctx, c, events); err != nil {
			return err
		}
		// Markers are read before the last look for events. So an append that commits
		// meanwhile keeps either its endpoints or its markers.
		markers, err := fetch(ctx, c, stmt(`SELECT tenant, id FROM {db}outhook_markers FORCE INDEX (by_endpoint) WHERE tenant = ? LIMIT ?`, req.Tenant, maxFold), refFields)
		if err != nil {
			return err
		}
		left, err := readDoomed(ctx, c, newest(1))
		if result.More = len(left) > 0; err != nil || result.More {
			return err
		}
		c.queue(c.deleteRefs("outhook_markers", "PRIMARY", "id", markers)...)
		if result.More = len(markers) == maxFold; result.More {
			return nil
		}
		result.More, err = eraseEndpoints(ctx, c, req.Tenant)
		return err
	})
	return result, err
}

// eraseEndpoints removes a tenant's endpoints, and after the last its own row.
func eraseEndpoints(ctx context.Context, c *session, tenant string) (more bool, err error) {
	keys, err := fetch(ctx, c, stmt(`SELECT tenant, id FROM {db}outhook_endpoints FORCE INDEX (PRIMARY) WHERE tenant = ? ORDER BY id LIMIT ?`,
		tenant, sqlstore.MaxRemovedRows), keyFields)
	c.queue(c.deleteEndpoints(keys)...)
	if more = len(keys) == sqlstore.MaxRemovedRows; !more {
		c.queue(stmt(`DELETE FROM {db}outhook_tenants WHERE tenant = ?`, tenant))
	}
	return more, err
}

// EraseEvents implements [store.Remover].
func (s *Store) EraseEvents(ctx context.Context, req store.EraseEventsRequest) (result store.EraseEventsResult, err error) {
	if checkNames(req.Tenant) != nil {
		return result, ctx.Err()
	}
	limit := min(req.Limit, maxList)
	err = s.transact(ctx, func(c *session) error {
		result = store.EraseEventsResult{}
		c.queue(c.readClock(req.Tenant))
		c.queue(lockTenants(req.Tenant)...)
		selected, err := selectToErase(ctx, c, req, limit+1)
		if err != nil || len(selected) == 0 {
			return err
		}
		events, err := readDoomed(ctx, c, stmt(`FORCE INDEX (PRIMARY) WHERE ? ORDER BY seq DESC`, among("seq", selected[:min(len(selected), limit)])))
		if err != nil {
			return err
		}
		result.Erased, err = s.eraseEvents(ctx, c, events)
		result.More = result.Erased < len(selected)
		return err
	})
	if err != nil {
		return store.EraseEventsResult{}, err
	}
	return result, nil
}

// selectToErase returns at least limit of the selected events, or all of them.
func selectToErase(ctx context.Context, c *session, req store.EraseEventsRequest, limit int) ([]ref, error) {
	if len(req.Labels) > 0 {
		return fetch(ctx, c, selectEvents(store.FindQuery{Tenant: req.Tenant, Labels: req.Labels, Limit: limit}), refFields)
	}
	found := firsts{}
	err := c.send(ctx, found.read(column(req.IDs, func(id string) store.Key { return store.Key{Tenant: req.Tenant, ID: idName(id)} }), "")...)
	return column(found.names(), func(name store.Key) ref { return ref{req.Tenant, found[name].Seq} }), err
}

// eraseEvents removes the first of some events, as many as one call may, under
// the locks of their endpoints. It returns how many.
func (s *Store) eraseEvents(ctx context.Context, c *session, events []*doomed) (int, error) {
	events, err := readDependents(ctx, c, events)
	if err != nil {
		return 0, err
	}
	var budget sqlstore.Budget
	if full := slices.IndexFunc(events, func(e *doomed) bool { return !e.fits(&budget) }); full >= 0 {
		events = events[:full]
	}
	keysOf := map[store.Key][]string{}
	for _, e := range events {
		for _, d := range e.deliveries {
			keysOf[d.endpoint] = append(keysOf[d.endpoint], d.key)
		}
	}
	h, endpoints := holdings{}, slices.Collect(maps.Keys(keysOf))
	c.queue(h.lock(s, endpoints, "FOR UPDATE")...)
	if _, err := h.takeMarkers(ctx, c, endpoints); err != nil {
		return 0, err
	}
	for key, e := range h {
		e.keys = append(e.keys, slices.DeleteFunc(keysOf[key], func(key string) bool { return key == "" })...)
	}
	c.deleteEvents(events)
	return len(events), h.settle(ctx, c, nil)
}
