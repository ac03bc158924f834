package mysql

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// appendItem is one event on its way in.
type appendItem struct {
	event   store.Event
	summary *store.Event
	labels  []store.Label
	route   func(store.Routing) ([]store.Delivery, error)

	deliveries []store.Delivery
	// first is the summary of the event that this one repeats, if it does.
	first *store.Event
	err   error
}

func itemsOf(req store.AppendRequest) []*appendItem {
	items := make([]*appendItem, len(req.Events))
	for i, e := range req.Events {
		e.Seq = 0
		items[i] = &appendItem{event: e, summary: summarize(&e), route: func(r store.Routing) ([]store.Delivery, error) { return req.Route(i, r) }}
		if len(req.Labels) > 0 {
			items[i].labels = req.Labels[i]
		}
	}
	return items
}

func firstError(items []*appendItem) error {
	return cmp.Or(column(items, func(item *appendItem) error { return item.err })...)
}

func resultOf(items []*appendItem) store.AppendResult {
	return store.AppendResult{Events: column(items, func(item *appendItem) store.Appended {
		stored := cmp.Or(item.first, item.summary)
		return store.Appended{ID: stored.ID, Seq: stored.Seq, Duplicate: item.first != nil}
	})}
}

// insertion is the work of storing some events.
type insertion struct {
	items    []*appendItem
	routings map[string]*store.Routing
	// taken are the names of stored events.
	taken firsts
	// fresh are the items to store, and claimed are their names.
	fresh   []*appendItem
	claimed firsts
}

// prepare reads what routing needs and which names are taken. It takes no lock.
func prepare(ctx context.Context, c *session, items []*appendItem) (*insertion, error) {
	in := &insertion{items: items, routings: map[string]*store.Routing{}, taken: firsts{}}
	tenants := distinct(items, func(item *appendItem) string { return item.event.Tenant })
	for _, tenant := range tenants {
		in.routings[tenant] = &store.Routing{}
	}
	c.queue(c.readClock(tenants[0]))
	c.queue(chunked(tenants, func(tenants []string) statement {
		return visit(stmt(`SELECT `+endpointColumns+` FROM {db}outhook_endpoints FORCE INDEX (PRIMARY)
			WHERE tenant IN ? AND deleted_at IS NULL ORDER BY tenant, id`, tuple(tenants...)), endpointFields, func(e store.Endpoint) {
			in.routings[e.Tenant].Endpoints = append(in.routings[e.Tenant].Endpoints, e)
		})
	})...)
	c.queue(readSettings(tenants, func(t store.TenantSettings) { in.routings[t.Tenant].Settings = t.Settings })...)
	names := slices.Concat(column(items, func(item *appendItem) []store.Key { return namesOf(&item.event) })...)
	return in, c.send(ctx, in.taken.read(names, "")...)
}

// decide routes each item, and finds it new, repeated or refused.
func (in *insertion) decide(now time.Time) {
	in.fresh, in.claimed = nil, firsts{}
	for _, item := range in.items {
		e, routing := &item.event, in.routings[item.event.Tenant]
		routing.Now, e.CreatedAt, e.Seq, item.first = now, now, 0, nil
		if item.deliveries, item.err = item.route(*routing); item.err == nil {
			item.err = item.checkNames()
		}
		names := namesOf(e)
		for _, name := range names {
			item.first = cmp.Or(item.first, in.taken[name], in.claimed[name])
		}
		switch {
		case item.first != nil:
			_, item.err = sqlstore.Repeat(item.first, item.summary)
		case item.err == nil:
			in.fresh = append(in.fresh, item)
			for _, name := range names {
				in.claimed[name] = item.summary
			}
		}
	}
}

func (item *appendItem) checkNames() error {
	e := &item.event
	names := []string{e.Tenant, e.ID, e.Type, e.IdempotencyKey, e.OrderingKey}
	for i := range item.deliveries {
		names = append(names, item.deliveries[i].ID)
	}
	return checkNames(names...)
}

// insertEvents stores the fresh events and learns their numbers.
func (in *insertion) insertEvents(ctx context.Context, c *session) error {
	var seqs []int64
	rows := column(in.fresh, func(item *appendItem) statement { return eventRow(&item.event, never) })
	if err := c.send(ctx, c.insertNumbered(insertEvents, rows, &seqs)...); err != nil {
		return err
	}
	for i, item := range in.fresh {
		item.event.Seq, item.summary.Seq = seqs[i], seqs[i]
	}
	return nil
}

// dependents returns the statements that store the fresh events' labels,
// deliveries and markers.
func (in *insertion) dependents() []statement {
	var labels, deliveries []statement
	marks := markers{}
	for _, item := range in.fresh {
		e := &item.event
		labels = append(labels, labelRows(e, item.labels)...)
		for _, d := range item.deliveries {
			d.Seq, d.Tenant, d.CreatedAt = 0, e.Tenant, e.CreatedAt
			d.EventSeq, d.EventID, d.EventType, d.OrderingKey = e.Seq, e.ID, e.Type, e.OrderingKey
			deliveries = append(deliveries, deliveryRow(&d))
			marks.add(&d)
		}
	}
	return slices.Concat(inserts(insertLabels, labels), inserts(insertDeliveries, deliveries), marks.write())
}

// markers holds the earliest due time of the new deliveries of each endpoint and
// ordering key.
type markers map[orderingKey]int64

// orderingKey is one endpoint's share of an ordering key.
type orderingKey struct {
	endpoint store.Key
	key      string
}

func (m markers) add(d *store.Delivery) {
	at := orderingKey{endpointOf(d), d.OrderingKey}
	if due, ok := m[at]; !d.Status.Finished() && (!ok || d.DueAt.UnixMicro() < due) {
		m[at] = d.DueAt.UnixMicro()
	}
}

func (m markers) write() []statement {
	return inserts(`INSERT INTO {db}outhook_markers (id, tenant, endpoint_id, ordering_key, due_at) VALUES ?`,
		column(slices.Collect(maps.Keys(m)), func(at orderingKey) statement {
			return tuple[any](rand.Int64(), at.endpoint.Tenant, at.endpoint.ID, at.key, m[at])
		}))
}
