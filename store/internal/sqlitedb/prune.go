package sqlitedb

import (
	"context"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Prune implements [store.Store].
func (s *Store) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	var q query
	q.and("seq > ?", req.After)
	return write(ctx, s, func(w *session, now time.Time) (store.PruneResult, error) {
		cutoff := now.Add(-req.Age).UnixMicro()
		result, err := w.prune(q, req.Limit, cutoff)
		if err != nil || result.Next != 0 {
			return result, err
		}
		used := deliveryHistory.inAnySpan(query{conditions: []string{"tenant = p.tenant AND endpoint = p.ref"}})
		return result, w.deleteEndpoints(fmt.Sprintf(`deleted_at <= ? AND NOT EXISTS (SELECT 1%s) LIMIT %d`, deliveryHistory.from(used), req.Limit), cutoff)
	})
}

// PruneTenant implements [store.Remover].
func (s *Store) PruneTenant(ctx context.Context, tenant string, req store.PruneRequest) (store.PruneResult, error) {
	var own, q query
	own.and("tenant = ?", tenant)
	seqs, args := eventHistory.walk(own, pageAfter(req.After, false, req.Limit), "")
	q.and("seq IN ("+seqs+")", args...)
	return write(ctx, s, func(w *session, now time.Time) (store.PruneResult, error) {
		return w.prune(q, req.Limit, now.Add(-req.Age).UnixMicro())
	})
}

// prune examines the events that q selects, in order, and removes the expired.
func (s *session) prune(q query, limit int, cutoff int64) (result store.PruneResult, err error) {
	var (
		budget   sqlstore.Budget
		expired  []int64
		removed  = map[string]store.Removed{}
		examined int
		last     int64
	)
	// An event whose time is damaged is kept, and does not stop the others.
	err = s.each(`SELECT seq, tenant, coalesce((SELECT position FROM outhook_positions m WHERE m.seq = e.seq), seq),
		typeof(created_at) = 'integer' AND created_at > ?,
		created_at > ? OR EXISTS (SELECT 1 FROM outhook_deliveries d WHERE d.event_seq = e.seq AND (d.lane IS NOT NULL OR d.updated_at > ?)),
		`+eventSizeColumns+` FROM outhook_events e`+q.where()+` ORDER BY seq`, append([]any{cutoff, cutoff, cutoff}, q.args...), func(row scanner) error {
		var (
			seq, position, rows, bytes int64
			tenant                     string
			young, needed              bool
		)
		if err := row.Scan(&seq, &tenant, &position, &young, &needed, &rows, &bytes); err != nil {
			return err
		}
		if young {
			return errEnough
		}
		if needed {
			bytes = 0 // its rows were read, but nothing of it is written
		}
		if !budget.Take(rows, bytes) {
			result.Next = last
			return errEnough
		}
		if last = seq; !needed {
			expired = append(expired, seq)
			removed[tenant] = store.Removed{Count: removed[tenant].Count + 1, Position: max(removed[tenant].Position, position)}
		}
		if examined++; examined == limit {
			result.Next = seq
			return errEnough
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	for tenant, r := range removed {
		err := s.exec(`INSERT INTO outhook_tenants (tenant, removed_count, removed_position) VALUES (?1, ?2, ?3)
			ON CONFLICT (tenant) DO UPDATE SET removed_count = removed_count + ?2, removed_position = max(removed_position, ?3)`,
			tenant, r.Count, r.Position)
		if err != nil {
			return result, err
		}
	}
	result.Removed = len(expired)
	return result, s.deleteEvents(expired)
}
