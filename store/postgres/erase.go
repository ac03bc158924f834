package postgres

import (
	"context"
	"slices"

	"github.com/outhook/outhook/store"
)

// Erase implements [store.Store].
func (s *Store) Erase(ctx context.Context, req store.EraseRequest) (result store.EraseResult, err error) {
	var q query
	c, err := s.examine(ctx, &q, `SELECT seq FROM {schema}outhook_events WHERE tenant = ANY (`+q.bind([]string{req.Tenant})+`::text[])
		ORDER BY tenant DESC, position DESC, seq DESC LIMIT `+q.bind(req.Limit), nil)
	if err != nil {
		return result, err
	}
	err = s.transact(ctx, fixedPlans, s.lockTenants(req.Tenant),
		stmt(`SELECT count(*) FROM (SELECT FROM {schema}outhook_endpoints WHERE tenant = $1 ORDER BY id FOR NO KEY UPDATE) held`, req.Tenant),
		deleteEvents(c.affordable(req.Limit)),
		// One snapshot decides all this, so an append that commits meanwhile
		// keeps either its endpoints or its markers.
		stmt(`WITH state AS MATERIALIZED (
				SELECT EXISTS (SELECT FROM {schema}outhook_events WHERE tenant = $1) AS more
			), markers AS (
				DELETE FROM {schema}outhook_markers WHERE tenant = $1 AND NOT (SELECT more FROM state)
			), endpoints AS (
				DELETE FROM {schema}outhook_endpoints WHERE tenant = $1 AND NOT (SELECT more FROM state)
			), settings AS (
				DELETE FROM {schema}outhook_tenants WHERE tenant = $1 AND NOT (SELECT more FROM state)
			)
			SELECT more FROM state`, req.Tenant).into(&result.More),
	)
	return result, err
}

// EraseEvents implements [store.Remover].
func (s *Store) EraseEvents(ctx context.Context, req store.EraseEventsRequest) (store.EraseEventsResult, error) {
	var q query
	var chosen string
	if len(req.Labels) > 0 {
		chosen = q.labelled(store.FindQuery{Tenant: req.Tenant, Labels: req.Labels, Limit: req.Limit + 1})
	} else {
		chosen = `SELECT e.seq FROM unnest(` + q.bind(slices.Compact(slices.Sorted(slices.Values(req.IDs)))) + `::text[]) wanted (id), LATERAL (
			SELECT seq FROM {schema}outhook_events WHERE id = wanted.id AND tenant = ` + q.bind(req.Tenant) + ` LIMIT 1
		) e LIMIT ` + q.bind(req.Limit+1)
	}
	c, err := s.examine(ctx, &q, chosen, nil)
	if err != nil || c.chosen == 0 {
		return store.EraseEventsResult{}, err
	}
	seqs := c.affordable(req.Limit)
	result := store.EraseEventsResult{More: len(seqs) < c.chosen}
	if err := s.withConn(ctx, func(send sender) error { return s.eraseEvents(ctx, send, req.Tenant, seqs, &result.Erased) }); err != nil {
		return store.EraseEventsResult{}, err
	}
	return result, nil
}

// eraseEvents deletes events under the locks of their endpoints, which then get
// new heads for their ordering keys, and new turns.
func (s *Store) eraseEvents(ctx context.Context, send sender, tenant string, seqs []int64, erased *int) error {
	var targets []store.Target
	keys := map[string][]string{}
	err := send(ctx, begin, fixedPlans, s.lockTenants(tenant),
		stmt(`SELECT DISTINCT endpoint_id, ordering_key FROM (
			SELECT endpoint_id, ordering_key FROM {schema}outhook_deliveries WHERE event_seq = ANY ($1::bigint[]) OFFSET 0) d`, seqs).each(func(row scanner) error {
			var id, key string
			err := row.Scan(&id, &key)
			if keys[id] == nil {
				targets = append(targets, store.Target{Key: store.Key{Tenant: tenant, ID: id}})
			}
			keys[id] = append(keys[id], key)
			return err
		}))
	if err != nil {
		return err
	}
	ls := newLocks(targets)
	if err := send(ctx, ls.take(), ls.read(allMarkers, false), deleteEvents(seqs).into(erased)); err != nil {
		return err
	}
	held := ls.held()
	for _, l := range held {
		l.keys = slices.DeleteFunc(keys[l.target.ID], func(key string) bool { return key == "" })
	}
	statements := elect(held)
	return send(ctx, append(statements, saveTurns(column(held, (*locked).row)), commit)...)
}
