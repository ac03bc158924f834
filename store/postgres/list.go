package postgres

import (
	"context"

	"github.com/outhook/outhook/store"
)

// Endpoints implements [store.Store].
func (s *Store) Endpoints(ctx context.Context, eq store.EndpointQuery) ([]store.Endpoint, error) {
	var q query
	q.tenant(eq.Tenant, eq.AllTenants)
	q.and("deleted_at IS NULL AND (tenant, id) > (?, ?)", eq.After.Tenant, eq.After.ID)
	q.equal("id", eq.ID)
	if eq.Failing {
		q.and("(failures > 0 OR disabled_reason <> '')")
	}
	if eq.Containing != "" {
		q.and("position(?::bytea IN extra) > 0", []byte(eq.Containing))
	}
	text := "SELECT " + endpointColumns + " FROM {schema}outhook_endpoints e" + q.where() + " ORDER BY tenant, id LIMIT " + q.bind(eq.Limit)
	return list(ctx, s, indexOrder, stmt(text, q.args...), endpointFields)
}

// Attempts implements [store.Store].
func (s *Store) Attempts(ctx context.Context, aq store.AttemptQuery) ([]store.Attempt, error) {
	var q query
	q.tenant(aq.Tenant, false)
	q.equal("endpoint_id", aq.EndpointID)
	from := "{schema}outhook_attempts"
	if aq.DeliveryID != "" {
		from = `(SELECT * FROM {schema}outhook_attempts
			WHERE delivery_seq = ANY (ARRAY(SELECT seq FROM {schema}outhook_deliveries WHERE id = ` + q.bind(aq.DeliveryID) + `)) OFFSET 0) a`
	}
	page := q.page(aq.After, aq.Descending, aq.Limit)
	text := `SELECT seq, delivery_seq, delivery_id, tenant, endpoint_id, number, started_at, duration * 1000, status, error, extra, response
		FROM ` + from + q.where() + page.orderBy("seq")
	return list(ctx, s, indexOrder, stmt(text, q.args...), func(a *store.Attempt) []any {
		return []any{&a.Seq, &a.DeliverySeq, &a.DeliveryID, &a.Tenant, &a.EndpointID, &a.Number, &a.StartedAt, (*int64)(&a.Duration), &a.Status, &a.Error, &a.Extra, &a.Response}
	})
}

// Count implements [store.Store].
func (s *Store) Count(ctx context.Context, cq store.CountQuery) (c store.Counts, err error) {
	var q query
	q.tenant(cq.Tenant, cq.AllTenants)
	q.equal("endpoint_id", cq.EndpointID)
	var total int
	text := `SELECT count(*) FILTER (WHERE lane > 0), count(*) FILTER (WHERE lane = 0), min(due_at) FILTER (WHERE lane > 0)`
	fields := []any{&c.Pending, &c.InFlight, (*zeroIfNull)(&c.OldestDue)}
	if !cq.Unfinished {
		unsent := `, (SELECT count(*) FROM {schema}outhook_outcomes` + q.where() + ` AND status = `
		text += unsent + `'dead')` + unsent + `'cancelled'), (SELECT count(*) FROM {schema}outhook_deliveries` + q.where() + `)`
		fields = append(fields, &c.Dead, &c.Cancelled, &total)
	}
	err = s.transact(ctx, freshPlans, stmt(text+` FROM {schema}outhook_queue`+q.where(), q.args...).into(fields...), readClock(&c.Now))
	c.Succeeded = max(0, total-c.Pending-c.InFlight-c.Dead-c.Cancelled)
	return c, err
}
