package mysql

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Prune implements [store.Store]. It writes nothing unless it finds something.
// On Vitess, each shard's events are removed in a transaction of their own.
func (s *Store) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	result, cutoff, err := s.prune(ctx, "", stmt(`FORCE INDEX (PRIMARY) WHERE seq > ?`, req.After), req)
	if err == nil && result.Next == 0 {
		err = s.pruneEndpoints(ctx, cutoff, req.Limit)
	}
	return result, err
}

// PruneTenant implements [store.Remover].
func (s *Store) PruneTenant(ctx context.Context, tenant string, req store.PruneRequest) (store.PruneResult, error) {
	result, _, err := s.prune(ctx, tenant, stmt(`FORCE INDEX (by_tenant) WHERE tenant = ? AND seq > ?`, tenant, req.After), req)
	return result, err
}

// prune examines the events that a part of a query selects, by the clock of a tenant's shard.
func (s *Store) prune(ctx context.Context, tenant string, which statement, req store.PruneRequest) (result store.PruneResult, cutoff time.Time, err error) {
	var expired []*doomed
	err = s.call(ctx, func(c *session) error {
		limit := min(req.Limit, sqlstore.MaxRemovedRows)
		c.queue(c.readClock(tenant))
		old, err := readDoomed(ctx, c, stmt(`? ORDER BY seq LIMIT ?`, which, limit))
		if err != nil {
			return err
		}
		cutoff = c.now.Add(-req.Age)
		if young := slices.IndexFunc(old, func(e *doomed) bool { return e.CreatedAt.After(cutoff) }); young >= 0 {
			old = old[:young]
		}
		examined, err := readDependents(ctx, c, old)
		expired, examined = chooseExpired(examined, cutoff)
		if len(examined) > 0 && (len(examined) < len(old) || len(old) == limit) {
			result.Next = examined[len(examined)-1].Seq
		}
		return err
	})
	if err != nil {
		return store.PruneResult{}, cutoff, err
	}
	for _, events := range byShard(s, expired, func(e *doomed) string { return e.Tenant }) {
		removed := 0
		err := s.transact(ctx, func(c *session) (err error) {
			removed, err = pruneEvents(ctx, c, events, cutoff)
			return err
		})
		if err != nil {
			return store.PruneResult{}, cutoff, err
		}
		result.Removed += removed
	}
	return result, cutoff, nil
}

// chooseExpired returns the events to remove, and those that it got to examine.
func chooseExpired(events []*doomed, cutoff time.Time) (expired, examined []*doomed) {
	var budget sqlstore.Budget
	for i, e := range events {
		if slices.ContainsFunc(e.deliveries, func(d dependent) bool { return d.lane != sqlstore.Finished || d.updated.After(cutoff) }) {
			continue
		}
		if !e.fits(&budget) {
			return expired, events[:i]
		}
		expired = append(expired, e)
	}
	return expired, events
}

// pruneEvents checks again under lock, since a replay may have come between. It
// passes over an event if a replay or an open transaction holds one of its rows.
func pruneEvents(ctx context.Context, c *session, events []*doomed, cutoff time.Time) (removed int, err error) {
	c.queue(lockTenants(distinct(events, func(e *doomed) string { return e.Tenant })...)...)
	c.queue(c.readClock(events[0].Tenant))
	names, finished, positions := firsts{}, map[int64]bool{}, map[int64]int64{}
	c.queue(names.read(doomedNames(events), "FOR UPDATE SKIP LOCKED")...)
	c.queue(chunked(deliveryRefs(events), func(refs []ref) statement {
		return visit(stmt(`SELECT seq FROM {db}outhook_deliveries FORCE INDEX (PRIMARY) WHERE ? AND lane < 0 AND updated_at <= ? FOR UPDATE SKIP LOCKED`,
			among("seq", refs), cutoff.UnixMicro()), scalar, func(seq int64) { finished[seq] = true })
	})...)
	err = c.send(ctx, chunked(column(events, (*doomed).ref), func(refs []ref) statement {
		return visit(stmt(`SELECT seq, position FROM {db}outhook_events FORCE INDEX (PRIMARY) WHERE ?`, among("seq", refs)),
			pairFields, func(r [2]int64) { positions[r[0]] = r[1] })
	})...)
	if err != nil {
		return 0, err
	}
	events = slices.DeleteFunc(slices.Clone(events), func(e *doomed) bool {
		return positions[e.Seq] == 0 || slices.ContainsFunc(e.deliveries, func(d dependent) bool { return !finished[d.seq] }) ||
			slices.ContainsFunc(namesOf(&e.Event), func(name store.Key) bool { return names[name] == nil })
	})
	totals := map[string]store.Removed{}
	for _, e := range events {
		totals[e.Tenant] = store.Removed{Count: totals[e.Tenant].Count + 1, Position: max(totals[e.Tenant].Position, positions[e.Seq])}
	}
	c.deleteEvents(events)
	return len(events), recordRemoved(ctx, c, totals)
}

// recordRemoved adds to the tenants' records. An event that had no position gets
// a new one, beyond all that the feed has returned.
func recordRemoved(ctx context.Context, c *session, totals map[string]store.Removed) error {
	var unplaced []string
	for tenant, total := range totals {
		if total.Position == never {
			unplaced = append(unplaced, tenant)
		}
	}
	positions, err := takePositions(ctx, c, unplaced)
	for i, position := range positions {
		totals[unplaced[i]] = store.Removed{Count: totals[unplaced[i]].Count, Position: position}
	}
	var rows []statement
	for tenant, total := range totals {
		rows = append(rows, tuple[any](tenant, total.Count, total.Position))
	}
	c.queue(inserts(`INSERT INTO {db}outhook_tenants (tenant, removed_count, removed_position) VALUES ? ON DUPLICATE KEY UPDATE
		removed_count = removed_count + VALUES(removed_count), removed_position = GREATEST(removed_position, VALUES(removed_position))`, rows)...)
	return err
}

// pruneEndpoints removes deleted endpoints that have no deliveries left.
func (s *Store) pruneEndpoints(ctx context.Context, cutoff time.Time, limit int) error {
	unused := stmt(`deleted_at <= ? AND NOT EXISTS (SELECT 1 FROM {db}outhook_deliveries d WHERE d.tenant = e.tenant AND d.endpoint_id = e.id)`, cutoff.UnixMicro())
	keys, err := list(ctx, s, stmt(`SELECT tenant, id FROM {db}outhook_endpoints e FORCE INDEX (by_deletion) WHERE ? LIMIT ?`, unused, min(limit, maxList)), keyFields)
	if err != nil {
		return err
	}
	for _, keys := range byShard(s, keys, func(k store.Key) string { return k.Tenant }) {
		err := s.transact(ctx, func(c *session) error {
			h := holdings{}
			c.queue(h.lock(s, keys, "FOR UPDATE SKIP LOCKED")...)
			still, err := fetch(ctx, c, stmt(`SELECT tenant, id FROM {db}outhook_endpoints e FORCE INDEX (PRIMARY) WHERE ? AND ?`, amongKeys("id", keys), unused), keyFields)
			c.queue(c.deleteEndpoints(slices.DeleteFunc(still, func(k store.Key) bool { return h[k] == nil }))...)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *session) deleteEndpoints(keys []store.Key) []statement {
	return c.deleteKeys("outhook_endpoints", "id", "turn", keys)
}
