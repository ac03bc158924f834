package postgres

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Prune implements [store.Store]. It writes nothing unless it finds something.
func (s *Store) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	var q query
	chosen := `SELECT seq FROM {schema}outhook_events WHERE seq > ` + q.bind(req.After) + ` ORDER BY seq LIMIT ` + q.bind(req.Limit)
	c, err := s.examine(ctx, &q, chosen, &req.Age)
	if err != nil {
		return store.PruneResult{}, err
	}
	var result store.PruneResult
	statements, last := s.prune(c, req, &result.Removed)
	if last != nil {
		result.Next = last.seq
	} else {
		statements = append(statements, pruneEndpoints(c.now.Add(-req.Age), req.Limit))
	}
	if err := s.transact(ctx, fixedPlans, statements...); err != nil {
		return store.PruneResult{}, err
	}
	return result, nil
}

// PruneTenant implements [store.Remover].
//
// It goes through the index of the feed: the events that have a position, and
// then the others by Seq. Its cursor is twice a position, or twice a Seq plus one.
func (s *Store) PruneTenant(ctx context.Context, tenant string, req store.PruneRequest) (store.PruneResult, error) {
	var q query
	events := `(SELECT seq FROM {schema}outhook_events WHERE tenant = ANY (` + q.bind([]string{tenant}) + `::text[]) AND `
	const inOrder = ` ORDER BY tenant, position, seq OFFSET 0)`
	chosen := events + `position IS NULL AND seq > ` + q.bind(req.After%2*(req.After/2)) + inOrder
	if req.After%2 == 0 {
		chosen = events + `position > ` + q.bind(req.After/2) + inOrder + ` UNION ALL ` + chosen
	}
	c, err := s.examine(ctx, &q, `SELECT seq FROM (`+chosen+`) feed LIMIT `+q.bind(req.Limit), &req.Age)
	if err != nil {
		return store.PruneResult{}, err
	}
	var result store.PruneResult
	statements, last := s.prune(c, req, &result.Removed)
	switch {
	case last == nil:
	case last.position > 0:
		result.Next = 2 * last.position
	default:
		result.Next = 2*last.seq + 1
	}
	if len(statements) == 0 {
		return result, nil
	}
	if err := s.transact(ctx, fixedPlans, statements...); err != nil {
		return store.PruneResult{}, err
	}
	return result, nil
}

// prune returns the statements that remove the candidates that are old enough,
// and the last candidate that it dealt with, or nil if that was the end.
func (s *Store) prune(c candidates, req store.PruneRequest, removed *int) (statements []statement, last *candidate) {
	cutoff := c.now.Add(-req.Age)
	var budget sqlstore.Budget
	var seqs []int64
	var tenants []string
	for i, e := range c.examined {
		if e.created.After(cutoff) {
			last = nil
			break
		}
		if !e.settled.After(cutoff) {
			if !budget.Take(e.rows, e.bytes) {
				break
			}
			seqs, tenants = append(seqs, e.seq), append(tenants, e.tenant)
		}
		if last = &c.examined[i]; i+1 == c.chosen && c.chosen < req.Limit {
			last = nil
		}
	}
	if len(seqs) > 0 {
		statements = []statement{s.lockTenants(tenants...), s.pruneEvents(seqs, cutoff).into(removed)}
	}
	return statements, last
}

// pruneEvents checks again under lock, since a replay may have come between. It
// never waits for one.
func (s *Store) pruneEvents(seqs []int64, cutoff time.Time) statement {
	return stmt(`WITH doomed AS MATERIALIZED (
			SELECT seq FROM unnest($1::bigint[]) e (seq) WHERE 0 = (
				SELECT count(*) FROM {schema}outhook_deliveries d WHERE event_seq = e.seq
				AND (SELECT true FROM {schema}outhook_outcomes WHERE seq = d.seq AND updated_at <= $2 FOR UPDATE SKIP LOCKED) IS NULL)
		)`+deleteDoomed+`, noted AS (
			INSERT INTO {schema}outhook_tenants AS t (tenant, removed_count, removed_position)
			SELECT tenant, count(*), CASE WHEN count(position) < count(*) THEN nextval($3::text::regclass) ELSE max(position) END FROM gone GROUP BY tenant
			ON CONFLICT (tenant) DO UPDATE SET
				removed_count = t.removed_count + excluded.removed_count, removed_position = greatest(t.removed_position, excluded.removed_position)
		)
		SELECT count(*) FROM gone`, seqs, cutoff, s.schema.qualify("{schema}outhook_feed_position"))
}

// pruneEndpoints tests the turn because that, unlike the subquery, is tested
// again if the row has just changed.
func pruneEndpoints(cutoff time.Time, limit int) statement {
	return stmt(`DELETE FROM {schema}outhook_endpoints WHERE ctid = ANY (ARRAY(
		SELECT ctid FROM {schema}outhook_endpoints e WHERE deleted_at <= $1 AND turn IS NULL
		AND (SELECT true FROM {schema}outhook_deliveries WHERE endpoint_id = e.id AND tenant = e.tenant LIMIT 1) IS NULL
		LIMIT $2 FOR UPDATE SKIP LOCKED))`, cutoff, limit)
}
