package postgres

import (
	"context"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// placeSize is the fewest events that a read of the feed gives positions to.
const placeSize = 1000

// Events implements [store.Store].
//
// Transactions commit in another order than they took their Seq, so a reader
// first gives positions to the events that have committed, under the tenant's
// lock. Positions are plain numbers, and so survive a dump and restore.
func (s *Store) Events(ctx context.Context, eq store.EventQuery) (result store.EventsResult, err error) {
	if eq.ID != "" {
		result.Events, err = list(ctx, s, freshPlans, stmt(`SELECT `+eventColumns+` FROM {schema}outhook_events e WHERE id = $1 AND tenant = $2`, eq.ID, eq.Tenant),
			func(e *store.FeedEvent) []any { return eventFields(&e.Event) })
		return result, err
	}

	head, unplaced, err := s.place(ctx, eq.Tenant, max(placeSize, eq.Limit))
	if err != nil {
		return result, err
	}

	var q query
	q.and("tenant = ? AND position > ? AND position <= ?", eq.Tenant, eq.After, head)
	if !eq.Since.IsZero() {
		q.and("created_at >= ?", eq.Since)
	}
	if !eq.Until.IsZero() {
		q.and("created_at < ?", eq.Until)
	}
	if !eq.Since.IsZero() || !eq.Until.IsZero() {
		indexed, err := s.hasIndexes(ctx)
		if err != nil {
			return result, err
		}
		if indexed {
			q.period("{schema}outhook_events", "position IS NOT NULL AND tenant = "+q.bind(eq.Tenant), "position", eq.Since, eq.Until)
		}
	}
	limit, maxBytes := q.bind(eq.Limit), q.bind(sqlstore.MaxFeedBytes)
	err = s.transact(ctx, indexOrder,
		collect(stmt(`SELECT `+eventColumns+`, position, followed FROM (
				SELECT *, lead(seq) OVER feed IS NOT NULL AS followed, sum(coalesce(length(payload), 0)) OVER feed - coalesce(length(payload), 0) AS bytes_before
				FROM {schema}outhook_events`+q.where()+` WINDOW feed AS (ORDER BY position) ORDER BY position LIMIT `+limit+`
			) e WHERE bytes_before < `+maxBytes+` ORDER BY position`, q.args...),
			&result.Events, func(e *store.FeedEvent) []any { return append(eventFields(&e.Event), &e.Position, &result.More) }),
		stmt(`SELECT removed_count, removed_position FROM {schema}outhook_tenants WHERE tenant = $1`, eq.Tenant).
			into(&result.Removed.Count, &result.Removed.Position),
	)
	if err != nil {
		return store.EventsResult{}, err
	}
	if result.More {
		result.Next = result.Events[len(result.Events)-1].Position
	} else {
		result.Next, result.More = max(head, eq.After), unplaced && head > eq.After
	}
	return result, nil
}

// place gives positions to up to size of a tenant's events. It returns the
// tenant's highest position, and whether more events may be waiting for one.
// Payloads are read afterwards, so that a slow reader holds no lock.
func (s *Store) place(ctx context.Context, tenant string, size int) (head int64, unplaced bool, err error) {
	err = s.transact(ctx, indexOrder, s.lockTenants(tenant),
		stmt(`WITH next AS MATERIALIZED (
				SELECT seq, nextval($3::text::regclass) AS position FROM (
					SELECT seq FROM {schema}outhook_events WHERE tenant = $1 AND position IS NULL ORDER BY position, seq LIMIT $2::bigint
				) committed
			), placed AS (
				UPDATE {schema}outhook_events e SET position = next.position FROM next WHERE e.seq = next.seq RETURNING 1
			)
			SELECT count(*) = $2::bigint FROM placed`, tenant, size, s.schema.qualify("{schema}outhook_feed_position")).into(&unplaced),
		stmt(`SELECT greatest(0,
			(SELECT max(position) FROM {schema}outhook_events WHERE tenant = $1),
			(SELECT removed_position FROM {schema}outhook_tenants WHERE tenant = $1))`, tenant).into(&head),
	)
	return head, unplaced, err
}
