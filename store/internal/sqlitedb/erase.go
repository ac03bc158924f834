package sqlitedb

import (
	"context"
	"math"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Erase implements [store.Store].
func (s *Store) Erase(ctx context.Context, req store.EraseRequest) (store.EraseResult, error) {
	var q query
	q.and("tenant = ?", req.Tenant)
	seqs, args := eventHistory.walk(q, pageAfter(0, true, oneMore(req.Limit)), "")
	return write(ctx, s, func(w *session, _ time.Time) (store.EraseResult, error) {
		result, err := w.erase(req.Tenant, seqs, args, req.Limit)
		if err != nil || result.More {
			return store.EraseResult{More: true}, err
		}
		if err := w.deleteEndpoints("tenant = ?", req.Tenant); err != nil {
			return store.EraseResult{}, err
		}
		w.cache.drop(req.Tenant)
		return store.EraseResult{}, w.exec(`DELETE FROM outhook_tenants WHERE tenant = ?`, req.Tenant)
	})
}

// EraseEvents implements [store.Remover].
func (s *Store) EraseEvents(ctx context.Context, req store.EraseEventsRequest) (store.EraseEventsResult, error) {
	return write(ctx, s, func(w *session, _ time.Time) (result store.EraseEventsResult, err error) {
		seqs, args := `SELECT seq FROM outhook_events WHERE id IN (SELECT value FROM json_each(?)) AND tenant = ?`, []any{list(req.IDs), req.Tenant}
		if len(req.Labels) > 0 {
			if seqs, args, err = w.selectFound(store.FindQuery{Tenant: req.Tenant, Labels: req.Labels, Limit: oneMore(req.Limit)}); err != nil {
				return result, err
			}
		}
		if result, err = w.erase(req.Tenant, seqs, args, req.Limit); result.Erased > 0 {
			s.erasedEvents.Store(true)
		}
		return result, err
	})
}

// oneMore is the limit that shows whether anything lies beyond another.
func oneMore(limit int) int { return min(limit, math.MaxInt-1) + 1 }

// erase removes the newest of a tenant's events whose seqs a query selects, and
// mends the queues that they were in.
func (s *session) erase(tenant, seqs string, args []any, limit int) (result store.EraseEventsResult, err error) {
	var budget sqlstore.Budget
	var erased []int64
	err = s.each(`SELECT seq, `+eventSizeColumns+` FROM outhook_events e WHERE seq IN (`+seqs+`) ORDER BY seq DESC`, args, func(row scanner) error {
		var seq, rows, bytes int64
		if err := row.Scan(&seq, &rows, &bytes); err != nil {
			return err
		}
		if result.More = len(erased) == limit || !budget.Take(rows, bytes); result.More {
			return errEnough
		}
		erased = append(erased, seq)
		return nil
	})
	if err != nil {
		return result, err
	}
	type lane struct {
		endpoint int64
		key      string
	}
	lanes, err := all(s, `SELECT DISTINCT endpoint, ordering_key FROM outhook_deliveries INDEXED BY outhook_deliveries_event
		WHERE event_seq IN (SELECT value FROM json_each(?)) AND lane IN (0, 1)`,
		[]any{list(erased)}, func(l *lane) []any { return []any{&l.endpoint, &l.key} })
	if err == nil {
		result.Erased, err = len(erased), s.deleteEvents(erased)
	}
	if err != nil || len(lanes) == 0 {
		return result, err
	}

	s.cache.drop(tenant)
	endpoints := make([]int64, len(lanes))
	for i, l := range lanes {
		if endpoints[i] = l.endpoint; l.key != "" {
			if err := s.elect(l.endpoint, l.key); err != nil {
				return result, err
			}
		}
	}
	return result, s.exec(`UPDATE outhook_turns AS t SET turn = max(not_before, (SELECT min(due) FROM (
			SELECT min(due_at) AS due FROM outhook_deliveries WHERE lane = 0 AND endpoint = t.endpoint
			UNION ALL SELECT min(due_at) FROM outhook_deliveries WHERE lane = 1 AND endpoint = t.endpoint)))
		WHERE endpoint IN (SELECT value FROM json_each(?))`, list(endpoints))
}
