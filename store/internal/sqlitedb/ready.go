package sqlitedb

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// readySQL has no LIMIT, since binding one makes SQLite plan the query again.
const readySQL = `SELECT p.tenant, p.id, CAST(t.turn AS INTEGER) FROM outhook_turns t CROSS JOIN outhook_endpoints p ON p.ref = t.endpoint
	WHERE t.turn IS NOT NULL AND p.tenant NOT IN (SELECT value FROM json_each(?)) ORDER BY t.turn`

// Ready implements [store.Store].
func (s *Store) Ready(ctx context.Context, q store.ReadyQuery) (result store.ReadyResult, err error) {
	err = whileBusy(ctx, func() error {
		result = store.ReadyResult{Now: clock()}
		var key store.Key
		var turn time.Time
		fields := []any{&key.Tenant, &key.ID, (*micros)(&turn)}
		return eachRow(ctx, s.ready, []any{list(q.SkipTenants)}, func(row scanner) error {
			if err := row.Scan(fields...); err != nil {
				return err
			}
			if turn.After(result.Now) {
				result.Next = turn
				return errEnough
			}
			if result.Endpoints = append(result.Endpoints, key); len(result.Endpoints) >= q.Limit {
				return errEnough
			}
			return nil
		})
	})
	return result, err
}
