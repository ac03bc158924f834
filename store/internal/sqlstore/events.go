package sqlstore

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// eventColumns are those of an event but its payload.
const eventColumns = "seq, tenant, id, type, idempotency_key, ordering_key, content_type, created_at, occurred_at, labels, extra"

var noEvents = NewRows(eventColumns + ", payload, size, position")

func addEvent(rows *Rows, e *store.Event, position int64) {
	labels := packLabels(e.Labels)
	rows.Add(e.Seq, e.Tenant, PackID(e.ID), e.Type, e.IdempotencyKey, e.OrderingKey, e.ContentType, e.CreatedAt.UnixMicro(),
		e.OccurredAt.UnixMicro(), labels, e.Extra, e.Payload, int64(len(labels)+len(e.Extra)+len(e.Payload)), position)
}

var noLabels = NewRows("tenant, name, value, event_seq")

func addLabels(rows *Rows, e *store.Event) {
	for _, l := range e.Labels {
		rows.Add(e.Tenant, l.Name, l.Value, e.Seq)
	}
}

// eventsQuery returns a query that puts events in a map, by Seq.
func eventsQuery(refs []Ref, payloads bool, into map[int64]store.Event) Query {
	columns := eventColumns + ", NULL"
	if payloads {
		columns = eventColumns + ", payload"
	}
	return Query{Index: Events, Columns: columns, Keys: refKeys("seq", refs...), Row: func(r Row) {
		e := store.Event{
			Seq: r.Int(), Tenant: r.Text(), ID: unpackID(r.Bytes()), Type: r.Text(), IdempotencyKey: r.Text(), OrderingKey: r.Text(),
			ContentType: r.Text(), CreatedAt: timeOf(r.Int()), OccurredAt: timeOf(r.Int()), Labels: readLabels(r), Extra: r.Bytes(), Payload: r.Bytes(),
		}
		into[e.Seq] = e
	}}
}

func loadEvents(c Session, refs []Ref, payloads bool) (map[int64]store.Event, error) {
	events := make(map[int64]store.Event, len(refs))
	c.Select(eventsQuery(refs, payloads, events))
	return events, c.Flush()
}

// head is what a delivery shows of its event.
type head struct {
	id, eventType string
	createdAt     time.Time
}

func (h head) name(d *store.Delivery) {
	d.EventID = h.id
	d.EventType = h.eventType
	d.CreatedAt = h.createdAt
}

// selectHeads queues a query for the heads of events, by Seq.
func selectHeads(c Session, refs []Ref) map[int64]head {
	heads := make(map[int64]head, len(refs))
	c.Select(Query{Index: Events, Columns: "seq, id, type, created_at", Keys: refKeys("seq", refs...), Row: func(r Row) {
		seq := r.Int()
		heads[seq] = head{unpackID(r.Bytes()), r.Text(), timeOf(r.Int())}
	}})
	return heads
}

// lowestSince returns a number that no event or delivery created since a time lies below,
// and no such event's position.
func lowestSince(c Session, since time.Time) (int64, error) {
	if since.IsZero() {
		return 0, nil
	}
	var lowest int64
	c.Run(SQL("SELECT unclocked_until FROM {db}outhook_epoch WHERE tenant = ''").Each(func(r Row) {
		if since.UnixMicro() > r.Int() {
			lowest = max(0, store.SeqFloor(since))
		}
	}))
	err := c.Flush()
	return lowest, err
}

// FindEvents implements [store.Store].
func (s *Store) FindEvents(ctx context.Context, q store.FindQuery) ([]store.Event, error) {
	return read(ctx, s, func(c Session) (found []store.Event, err error) {
		for rest := q; ; rest.Limit = q.Limit - len(found) {
			refs, err := findEvents(c, rest)
			if err != nil {
				return nil, err
			}
			events, err := loadEvents(c, refs, q.Payloads)
			if err != nil {
				return nil, err
			}
			for _, ref := range refs {
				if e, ok := events[ref.N]; ok {
					found = append(found, e)
				}
			}
			if len(refs) < rest.Limit || len(found) == q.Limit {
				return found, nil
			}
			rest.After = refs[len(refs)-1].N
		}
	})
}

// findEvents returns the events of a search's page.
func findEvents(c Session, q store.FindQuery) ([]Ref, error) {
	in, p := scope{tenant: q.Tenant, all: q.AllTenants}, page{q.After, true, q.Limit}
	if len(q.Labels) > 0 {
		return findLabelled(c, in, q.Labels, p)
	}
	query := Query{Index: EventsByKey, Columns: "tenant, seq", Keys: in.with("idempotency_key", q.IdempotencyKey)}
	if q.IdempotencyKey == "" {
		query.Index = EventsByID
		query.Keys = Rows{Columns: in.with("id").Columns}
		for _, id := range slices.Compact(slices.Sorted(slices.Values(q.IDs))) {
			query.Keys.Add(in.with("id", PackID(id)).Values...)
		}
	}
	refs, err := fetch(c, readRef, query)
	return cut(p, refs, Ref.number), err
}

// commonLabel is how many of a label's events are counted to judge how rare it is.
const commonLabel = 1000

// findLabelled walks the events of the label that looks rarest, and looks the others up.
func findLabelled(c Session, in scope, labels []store.Label, p page) ([]Ref, error) {
	through := func(l store.Label, p page) Query {
		return p.of("event_seq", Query{Index: in.index(LabelsByValue, Labels, nil), Columns: "tenant, event_seq", Keys: in.with("name, value", l.Name, l.Value)})
	}
	rarest := 0
	if len(labels) > 1 {
		counts := make([]int, len(labels))
		for i, l := range labels {
			q := through(l, page{p.after, true, commonLabel})
			q.Row = func(Row) { counts[i]++ }
			c.Select(q)
		}
		if err := c.Flush(); err != nil {
			return nil, err
		}
		rarest = slices.Index(counts, slices.Min(counts))
	}
	q := through(labels[rarest], p)
	var others []Statement
	for i, l := range labels {
		if i != rarest {
			others = append(others, SQL(`(SELECT 1 FROM {db}outhook_label o
				WHERE o.tenant = t.tenant AND o.name = ? AND o.value = ? AND o.event_seq = t.event_seq)`, l.Name, l.Value))
		}
	}
	if len(others) > 0 { // Vitess takes exponential time to plan one condition for each
		q.Where = SQL("? IS NOT NULL", Join(" + ", others...))
	}
	return fetch(c, readRef, q)
}

// oneMore is the limit that shows whether anything lies beyond another.
func oneMore(limit int) int { return min(limit, math.MaxInt32-1) + 1 }

// tenantEvents returns a page of a tenant's events by Seq. Those without a position come
// first, so that one which gets its position meanwhile is not missed.
func tenantEvents(c Session, tenant string, p page) ([]Ref, error) {
	var refs []Ref
	for _, index := range []*Index{EventsUnplaced, EventsPlaced} {
		collect(c, &refs, readRef, p.of("seq", Query{Index: index, Columns: "tenant, seq", Keys: tenantKeys(tenant)}))
	}
	err := c.Flush()
	return cut(p, refs, Ref.number), err
}
