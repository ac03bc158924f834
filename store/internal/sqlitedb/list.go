package sqlitedb

import (
	"context"
	"fmt"

	"github.com/outhook/outhook/store"
)

const endpointRef = `(SELECT ref FROM outhook_endpoints WHERE tenant = ? AND id = ?)`

var (
	deliveriesByID     = index{table: deliveriesTable, name: "outhook_deliveries_id"}
	deliveriesByEvent  = index{table: deliveriesTable, name: "outhook_deliveries_event"}
	deliveryQueue      = index{table: deliveriesTable, name: "outhook_deliveries_queue"}
	attemptsByDelivery = index{table: "outhook_attempts", name: "outhook_attempts_delivery"}
)

// Endpoints implements [store.Store].
func (s *Store) Endpoints(ctx context.Context, eq store.EndpointQuery) ([]store.Endpoint, error) {
	var q query
	q.and("p.deleted_at IS NULL")
	if eq.AllTenants || eq.After.Tenant != eq.Tenant {
		q.and("(p.tenant, p.id) > (?, ?)", eq.After.Tenant, eq.After.ID)
	} else {
		q.and("p.id > ?", eq.After.ID)
	}
	if !eq.AllTenants {
		q.and("p.tenant = ?", eq.Tenant)
	}
	if eq.ID != "" {
		q.and("p.id = ?", eq.ID)
	}
	if eq.Failing {
		q.and("(p.failures > 0 OR p.disabled_reason <> '')")
	}
	if eq.Containing != "" {
		q.and("instr(p.extra, ?) > 0", []byte(eq.Containing))
	}
	return read(ctx, s, func(r *session) ([]store.Endpoint, error) {
		rows, err := all(r, fmt.Sprintf("SELECT %s%s ORDER BY p.tenant, p.id LIMIT %d", endpointColumns, q.where(), eq.Limit), q.args, endpointFields)
		endpoints := make([]store.Endpoint, len(rows))
		for i := range rows {
			endpoints[i] = rows[i].Endpoint
		}
		return endpoints, err
	})
}

// Deliveries implements [store.Store].
func (s *Store) Deliveries(ctx context.Context, dq store.DeliveryQuery) ([]store.Delivery, error) {
	return read(ctx, s, func(r *session) ([]store.Delivery, error) {
		p, err := r.skipTo(deliveriesTable, dq.Since, pageAfter(dq.After, dq.Descending, dq.Limit))
		if err != nil {
			return nil, err
		}
		if dq.Status == store.StatusPending && dq.ID == "" && dq.EventID == "" {
			if found, err := r.pendingNearby(dq, p); err != nil || len(found) == p.limit {
				return found, err
			}
		}
		seqs, args := selectDeliveries(dq, p)
		return r.deliveries(seqs, args, p)
	})
}

// deliveries reads the deliveries whose seqs a query selects.
func (s *session) deliveries(seqs string, args []any, p page) ([]store.Delivery, error) {
	return all(s, `SELECT `+listedDeliveryColumns+`, d.tenant, p.id FROM outhook_deliveries d CROSS JOIN outhook_endpoints p ON p.ref = d.endpoint
		WHERE d.seq IN (`+seqs+`) ORDER BY d.seq `+p.direction(), args,
		func(d *store.Delivery) []any { return append(deliveryFields(d), &d.Tenant, &d.EndpointID) })
}

// selectDeliveries picks a page from the index that has the fewest rows to pass over.
func selectDeliveries(dq store.DeliveryQuery, p page) (seqs string, args []any) {
	switch {
	case dq.ID != "":
		return deliveriesByID.sorted(historyFilter(dq), p)
	case dq.EventID != "":
		return deliveriesByEvent.sorted(historyFilter(dq), p)
	case dq.Status == store.StatusPending || dq.Status == store.StatusInFlight:
		return deliveryQueue.sorted(queueFilter(dq), p)
	case dq.Status == store.StatusSucceeded:
		dq.Status = "" // the index holds no others
		return sentDeliveries.walk(historyFilter(dq), p, "")
	case dq.Status != "":
		return unsentDeliveries.walk(historyFilter(dq), p, "")
	}
	return deliveryHistory.walk(historyFilter(dq), p, "")
}

// deepBacklog is how many pending deliveries are too many to sort for each page.
const deepBacklog = 2000

// pendingNearby tries to fill a page of a deep backlog from the nearest spans of
// the history, since the queue's index is not in the order of seq.
func (s *session) pendingNearby(dq store.DeliveryQuery, p page) ([]store.Delivery, error) {
	backlog := queueFilter(store.DeliveryQuery{Tenant: dq.Tenant, AllTenants: dq.AllTenants, EndpointID: dq.EndpointID, Status: dq.Status})
	var depth int
	err := s.one(fmt.Sprintf("SELECT count(*) FROM (SELECT 1%s LIMIT %d)", deliveryQueue.from(backlog), deepBacklog), backlog.args, &depth)
	if err != nil || depth < deepBacklog {
		return nil, err
	}
	// The stretch ends after as many rows as would have made a backlog deep.
	history := historyFilter(store.DeliveryQuery{Tenant: dq.Tenant, AllTenants: dq.AllTenants, EndpointID: dq.EndpointID})
	stretch, args := deliveryHistory.walk(history, page{low: p.low, high: p.high, descending: p.descending, limit: deepBacklog + p.limit}, "")
	filter := historyFilter(store.DeliveryQuery{AllTenants: true, Status: dq.Status, Since: dq.Since})
	filter.and("seq IN ("+stretch+")", args...)
	return s.deliveries(fmt.Sprintf("SELECT seq FROM outhook_deliveries NOT INDEXED%s ORDER BY seq %s LIMIT %d", filter.where(), p.direction(), p.limit), filter.args, p)
}

// historyFilter has all of a query's conditions.
func historyFilter(dq store.DeliveryQuery) (q query) {
	if !dq.AllTenants {
		q.and("tenant = ?", dq.Tenant)
	}
	if dq.ID != "" {
		q.and("id = ?", dq.ID)
	}
	if dq.Status != "" {
		q.and("status = ?", string(dq.Status))
	}
	if dq.EndpointID != "" {
		q.and("endpoint = "+endpointRef, dq.Tenant, dq.EndpointID)
	}
	if dq.EventID != "" {
		q.and("event_seq = (SELECT seq FROM outhook_events WHERE id = ? AND tenant = ?)", dq.EventID, dq.Tenant)
	}
	if !dq.Since.IsZero() {
		q.and("created_at >= ?", dq.Since.UnixMicro())
	}
	return q
}

// queueFilter selects unfinished deliveries by what the queue's index holds.
func queueFilter(dq store.DeliveryQuery) (q query) {
	switch dq.Status {
	case store.StatusInFlight:
		q.and("lane = 0")
	case store.StatusPending:
		q.and("lane IN (1, 2)")
	default:
		q.and("lane IN (0, 1, 2)")
	}
	switch {
	case dq.EndpointID != "":
		q.and("endpoint = "+endpointRef, dq.Tenant, dq.EndpointID)
	case !dq.AllTenants:
		q.and("endpoint IN (SELECT ref FROM outhook_endpoints WHERE tenant = ?)", dq.Tenant)
	}
	if !dq.Since.IsZero() {
		q.and("created_at >= ?", dq.Since.UnixMicro())
	}
	return q
}

// Attempts implements [store.Store].
func (s *Store) Attempts(ctx context.Context, aq store.AttemptQuery) ([]store.Attempt, error) {
	p := pageAfter(aq.After, aq.Descending, aq.Limit)
	var q query
	if aq.EndpointID != "" {
		q.and("endpoint = "+endpointRef, aq.Tenant, aq.EndpointID)
	}
	seqs, args := attemptHistory.walk(q, p, "")
	if aq.DeliveryID != "" {
		q.and("delivery IN (SELECT seq FROM outhook_deliveries WHERE id = ? AND tenant = ?)", aq.DeliveryID, aq.Tenant)
		seqs, args = attemptsByDelivery.sorted(q, p)
	}
	text := `SELECT a.seq, a.delivery, d.id, p.tenant, p.id, a.number, CAST(a.started_at AS INTEGER), a.duration * 1000, a.status, a.error, a.extra, a.response
		FROM outhook_attempts a CROSS JOIN outhook_deliveries d ON d.seq = a.delivery CROSS JOIN outhook_endpoints p ON p.ref = a.endpoint
		WHERE a.seq IN (` + seqs + `) ORDER BY a.seq ` + p.direction()
	return read(ctx, s, func(r *session) ([]store.Attempt, error) {
		return all(r, text, args, func(a *store.Attempt) []any {
			return []any{&a.Seq, &a.DeliverySeq, &a.DeliveryID, &a.Tenant, &a.EndpointID, &a.Number,
				(*micros)(&a.StartedAt), (*int64)(&a.Duration), &a.Status, &a.Error, &a.Extra, &a.Response}
		})
	})
}

// Count implements [store.Store]. It reads indexes only.
func (s *Store) Count(ctx context.Context, cq store.CountQuery) (store.Counts, error) {
	scope := store.DeliveryQuery{Tenant: cq.Tenant, AllTenants: cq.AllTenants, EndpointID: cq.EndpointID}
	c := store.Counts{Now: clock()}
	text := `SELECT count(*) FILTER (WHERE lane > 0), count(*) FILTER (WHERE lane = 0), min(due_at) FILTER (WHERE lane > 0 AND typeof(due_at) = 'integer')`
	fields := []any{&c.Pending, &c.InFlight, (*micros)(&c.OldestDue)}
	var args []any
	count := func(into *int, x index, status store.Status) {
		finished := scope
		finished.Status = status
		q := x.inAnySpan(historyFilter(finished))
		text, fields, args = text+", (SELECT count(*)"+x.from(q)+")", append(fields, into), append(args, q.args...)
	}
	if !cq.Unfinished {
		count(&c.Succeeded, sentDeliveries, "")
		count(&c.Dead, unsentDeliveries, store.StatusDead)
		count(&c.Cancelled, unsentDeliveries, store.StatusCancelled)
	}
	queued := queueFilter(scope)
	return read(ctx, s, func(r *session) (store.Counts, error) {
		err := r.one(text+deliveryQueue.from(queued), append(args, queued.args...), fields...)
		return c, err
	})
}
