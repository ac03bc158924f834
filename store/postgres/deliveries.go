package postgres

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// shortQueue is the most queued deliveries that a listing sorts. More than that
// are common enough to be found by reading the queue in order.
const shortQueue = "2000"

// Deliveries implements [store.Store]. It starts from the index that holds the
// fewest rows to pass over.
func (s *Store) Deliveries(ctx context.Context, dq store.DeliveryQuery) (_ []store.Delivery, err error) {
	l := deliveryListing{DeliveryQuery: dq}
	if !dq.Since.IsZero() || dq.Status == store.StatusSucceeded {
		if l.indexed, err = s.hasIndexes(ctx); err != nil {
			return nil, err
		}
	}
	text := l.text()
	return list(ctx, s, indexOrder, stmt(text, l.args...), deliveryFields)
}

// deliveryListing builds the statement for a query.
type deliveryListing struct {
	store.DeliveryQuery
	query
	pager
	indexed bool
}

const (
	selectDeliveries = `SELECT ` + deliveryColumns + ` FROM `
	deliveryLog      = `{schema}outhook_delivery_log`
	outcomeLog       = `{schema}outhook_outcomes o, LATERAL (
		SELECT event_seq, created_at, id, event_id, event_type, ordering_key FROM {schema}outhook_deliveries WHERE seq = o.seq LIMIT 1) d`
)

func (l *deliveryListing) text() string {
	l.and("true")
	l.pager = l.page(l.After, l.Descending, l.Limit)
	if !l.Since.IsZero() {
		l.and("created_at >= ?", l.Since)
	}
	if l.ID != "" || l.EventID != "" {
		return l.named()
	}
	if l.indexed {
		l.period("{schema}outhook_deliveries", "true", "seq", l.Since, time.Time{})
	}
	switch {
	case l.Status == store.StatusPending:
		return l.pending()
	case l.Status == store.StatusInFlight:
		return l.inFlight()
	case l.Status == store.StatusSucceeded && l.indexed && !l.AllTenants:
		return l.succeeded()
	case l.Status == store.StatusDead || l.Status == store.StatusCancelled:
		l.and("status <> 'succeeded'")
		return l.inOrder(outcomeLog)
	case l.Status == store.StatusSucceeded && l.AllTenants:
		l.and("status = 'succeeded'")
		return selectDeliveries + outcomeLog + l.where() + l.orderBy("seq")
	}
	return l.inOrder(deliveryLog)
}

// named lists the few deliveries of an id or of an event.
func (l *deliveryListing) named() string {
	l.tenant(l.Tenant, l.AllTenants)
	l.equal("id", l.ID)
	l.equal("endpoint_id", l.EndpointID)
	l.equal("status", string(l.Status))
	var few string
	if l.EventID != "" {
		few = `event_seq = (SELECT seq FROM {schema}outhook_events WHERE id = ` + l.bind(l.EventID) + ` AND tenant = ` + l.bind(l.Tenant) + `)`
	} else {
		few = `id = ` + l.bind(l.ID)
	}
	return selectDeliveries + `(SELECT * FROM ` + deliveryLog + ` WHERE ` + few + ` OFFSET 0) few` + l.where() + l.orderBy("seq")
}

// inOrder reads a table that has an index for each scope of a listing.
func (l *deliveryListing) inOrder(from string) string {
	status := string(l.Status)
	order := []string{"seq"}
	switch {
	case l.EndpointID != "":
		l.leading("endpoint_id", l.EndpointID)
		l.tenant(l.Tenant, l.AllTenants)
		order = []string{"endpoint_id", "seq"}
	case !l.AllTenants:
		l.leading("tenant", l.Tenant)
		order = []string{"tenant", "seq"}
	case status != "":
		l.leading("status", status)
		order, status = []string{"status", "seq"}, ""
	}
	l.equal("status", status)
	return selectDeliveries + from + l.where() + l.orderBy(order...)
}

// endpoints is a table of the endpoints in the listing's scope that meet a condition.
func (l *deliveryListing) endpoints(condition string) string {
	if !l.AllTenants {
		condition += ` AND tenant = ` + l.bind(l.Tenant)
	}
	if l.EndpointID != "" {
		condition += ` AND id = ` + l.bind(l.EndpointID)
	}
	return `(SELECT tenant AS t, id AS e FROM {schema}outhook_endpoints WHERE ` + condition + ` OFFSET 0) k`
}

// inFlight sorts what the endpoints have in flight, which the workers bound.
func (l *deliveryListing) inFlight() string {
	return selectDeliveries + l.endpoints("turn IS NOT NULL") + `, LATERAL (
		SELECT * FROM {schema}outhook_queue WHERE tenant = k.t AND endpoint_id = k.e AND lane = 0 OFFSET 0) q` + l.where() + l.orderBy("seq")
}

// succeeded merges a page from each endpoint. One index thus serves endpoints
// and tenants, and a second would cost every delivery another entry.
func (l *deliveryListing) succeeded() string {
	return selectDeliveries + l.endpoints("true") + `, LATERAL (` + selectDeliveries + outcomeLog + l.where() +
		` AND status = 'succeeded' AND tenant = ANY (ARRAY[k.t]) AND endpoint_id = k.e` + l.orderBy("tenant", "seq") + `) page` + l.orderBy("seq")
}

// pending sorts a short queue, and reads a long one in order.
func (l *deliveryListing) pending() string {
	l.and("lane > 0")
	if l.AllTenants {
		return selectDeliveries + `{schema}outhook_queue` + l.where() + l.orderBy("seq")
	}
	scope := `tenant = ` + l.bind(l.Tenant)
	if l.EndpointID != "" {
		scope += ` AND endpoint_id = ` + l.bind(l.EndpointID)
	}
	const short = `(SELECT count(*) FROM first_rows) < ` + shortQueue
	return `WITH first_rows AS MATERIALIZED (
			SELECT * FROM {schema}outhook_queue WHERE ` + scope + ` ORDER BY endpoint_id, lane, due_at LIMIT ` + shortQueue + `
		)
		(` + selectDeliveries + `first_rows` + l.where() + ` AND ` + short + l.orderBy("seq") + `)
		UNION ALL
		(` + selectDeliveries + `{schema}outhook_queue` + l.where() + ` AND ` + scope + ` AND NOT ` + short + l.orderBy("seq") + `)`
}
