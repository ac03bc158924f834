package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// maxMarkers is how many markers Ready reads past. Beyond it, as after a spell
// with no dispatcher, it folds some into turns first.
const maxMarkers = 1024

// turnRow is an endpoint's stored turn, or the turn that its markers ask for.
type turnRow struct {
	store.Key
	turn    time.Time
	markers int
	orphan  bool
}

// turns is one reading of the endpoints' turns.
type turns struct {
	now  time.Time
	rows []turnRow
}

// Ready implements [store.Store]. It never waits for a lock, and takes one round
// trip unless markers have piled up. Then it folds a bounded part of them, and
// if too many are still left, its Next asks to be called again at once.
func (s *Store) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	var t turns
	var behind bool
	_, err := s.withPrimary(ctx, func(send sender) error {
		if err := send(ctx, t.read(q)...); err != nil || t.complete() {
			return err
		}
		folded, err := s.fold(ctx, send, t.read(q))
		behind = folded > 0 && !t.complete()
		return err
	})
	if err != nil {
		return store.ReadyResult{}, err
	}
	result := t.ready(q)
	if behind {
		result.Next = t.now.Add(time.Microsecond)
	}
	return result, nil
}

// read returns a transaction that fills t anew.
func (t *turns) read(q store.ReadyQuery) []statement {
	t.rows = nil
	// NOT IN makes a hash table of the tenants to skip; <> ALL would compare each row with them all.
	return transaction(fixedPlans, collect(stmt(`
		(SELECT tenant, id, turn, 0, false FROM {schema}outhook_endpoints
			WHERE turn IS NOT NULL AND tenant NOT IN (SELECT unnest($1::text[])) ORDER BY turn LIMIT $2)
		UNION ALL
		SELECT m.tenant, m.endpoint_id, greatest(e.not_before, m.due_at), m.n, e.not_before IS NULL FROM (
			SELECT tenant, endpoint_id, min(due_at) AS due_at, count(*) AS n
			FROM (SELECT * FROM {schema}outhook_markers ORDER BY tenant, endpoint_id LIMIT $3) some_markers GROUP BY 1, 2
		) m LEFT JOIN LATERAL (SELECT not_before FROM {schema}outhook_endpoints WHERE tenant = m.tenant AND id = m.endpoint_id LIMIT 1) e ON true`,
		q.SkipTenants, q.Limit, maxMarkers,
	), &t.rows, func(r *turnRow) []any { return []any{&r.Tenant, &r.ID, &r.turn, &r.markers, &r.orphan} }), readClock(&t.now))
}

// complete reports that t saw every marker, and an endpoint for each.
func (t *turns) complete() bool {
	markers := 0
	for _, row := range t.rows {
		if markers += row.markers; row.orphan {
			return false
		}
	}
	return markers < maxMarkers
}

func (t *turns) ready(q store.ReadyQuery) store.ReadyResult {
	result := store.ReadyResult{Now: t.now}
	skipped := make(map[string]bool, len(q.SkipTenants))
	for _, tenant := range q.SkipTenants {
		skipped[tenant] = true
	}
	slices.SortStableFunc(t.rows, func(a, b turnRow) int { return a.turn.Compare(b.turn) })
	listed := make(map[store.Key]bool, len(t.rows))
	for _, row := range t.rows {
		if listed[row.Key] || skipped[row.Tenant] {
			continue
		}
		if row.turn.After(t.now) {
			result.Next = row.turn
			break
		}
		listed[row.Key] = true
		if result.Endpoints = append(result.Endpoints, row.Key); len(result.Endpoints) == q.Limit {
			break
		}
	}
	return result
}
