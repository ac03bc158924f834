package postgres

import (
	"context"
	"slices"
	"sync"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// The bounds of one fold.
const (
	foldEndpoints = 2048
	foldTenants   = 512
	foldMarkers   = 32_768
)

// markerSweep is where the next fold starts. Folds go round all the endpoints
// that have markers, so none is left out for long. They go round the tenants as
// well, so that a small tenant need not wait for the end of a wide one.
type markerSweep struct {
	mu       sync.Mutex
	endpoint store.Key
	tenant   string
}

// fold turns some markers into stored turns, sends the statements in after with
// its commit, and returns how many endpoints it got.
func (s *Store) fold(ctx context.Context, send sender, after []statement) (int, error) {
	keys, err := s.sweep.next(ctx, send)
	if err != nil {
		return 0, err
	}
	ls := newLocks(column(keys, func(k store.Key) store.Target { return store.Target{Key: k, IfFree: true} }))
	if err := send(ctx, begin, fixedPlans, ls.take(), ls.read(int64(foldMarkers/max(1, len(keys))), false)); err != nil {
		return 0, err
	}
	held := ls.held()
	var rows []endpointRow
	for _, l := range held {
		if !l.settled {
			rows = append(rows, l.row())
		}
	}
	return len(held), send(ctx, append([]statement{saveTurns(rows), commit}, after...)...)
}

// markedEndpoint is an endpoint that has markers.
type markedEndpoint struct {
	store.Key
	// byTenant reports that it was chosen as the first of its tenant.
	byTenant bool
	orphan   bool
}

// next chooses the endpoints of a fold. Each step of the two searches jumps to
// the next endpoint or tenant in the index, however many markers lie between.
func (w *markerSweep) next(ctx context.Context, send sender) ([]store.Key, error) {
	w.mu.Lock()
	fromEndpoint, fromTenant := w.endpoint, w.tenant
	w.mu.Unlock()
	const first = `SELECT tenant, endpoint_id FROM {schema}outhook_markers WHERE `
	const only = ` ORDER BY tenant, endpoint_id LIMIT 1`
	var found []markedEndpoint
	err := send(ctx, transaction(fixedPlans, collect(stmt(`WITH RECURSIVE endpoints AS (
			(`+first+`(tenant, endpoint_id) >= ($1, $2)`+only+`)
			UNION ALL
			SELECT next.* FROM endpoints m, LATERAL (`+first+`(tenant, endpoint_id) > (m.tenant, m.endpoint_id)`+only+`) next
		), tenants AS (
			(`+first+`tenant >= $3`+only+`)
			UNION ALL
			SELECT next.* FROM tenants m, LATERAL (`+first+`tenant > m.tenant`+only+`) next
		)
		SELECT *, (SELECT true FROM {schema}outhook_endpoints WHERE tenant = m.tenant AND id = m.endpoint_id) IS NULL FROM (
			(SELECT *, false FROM endpoints LIMIT $4) UNION ALL (SELECT *, true FROM tenants LIMIT $5)
		) m`, fromEndpoint.Tenant, fromEndpoint.ID, fromTenant, foldEndpoints, foldTenants,
	), &found, func(m *markedEndpoint) []any { return []any{&m.Tenant, &m.ID, &m.byTenant, &m.orphan} }))...)
	if err != nil {
		return nil, err
	}

	var keys, orphans []store.Key
	var endpoints, tenants int
	fromEndpoint, fromTenant = store.Key{}, "" // a search that reached the end starts again
	for _, m := range found {
		if keys = append(keys, m.Key); m.orphan {
			orphans = append(orphans, m.Key)
		}
		if m.byTenant {
			if tenants++; tenants == foldTenants {
				fromTenant = m.Tenant
			}
		} else if endpoints++; endpoints == foldEndpoints {
			fromEndpoint = m.Key
		}
	}
	w.mu.Lock()
	w.endpoint, w.tenant = fromEndpoint, fromTenant
	w.mu.Unlock()
	slices.SortFunc(keys, sqlstore.CompareKeys)
	return slices.Compact(keys), adopt(ctx, send, orphans)
}

// adopt gives a deleted endpoint to markers that have none, so that their
// deliveries end. A marker has no endpoint if that was erased or pruned while
// the marker's transaction was open.
func adopt(ctx context.Context, send sender, orphans []store.Key) error {
	if len(orphans) == 0 {
		return nil
	}
	tenants, ids := keyColumns(orphans)
	err := send(ctx, transaction(fixedPlans, shortLockWait, stmt(`INSERT INTO {schema}outhook_endpoints
			(tenant, id, disabled_reason, paused, failures, created_at, deleted_at, not_before)
		SELECT *, '', false, 0, now(), now(), now() FROM unnest($1::text[], $2::text[]) ON CONFLICT DO NOTHING`, tenants, ids))...)
	if hasCode(err, lockNotAvailable) { // someone else is creating one of them
		return send(ctx, stmt("ROLLBACK"))
	}
	return err
}
