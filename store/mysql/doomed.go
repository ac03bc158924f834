package mysql

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// doomed is an event that a call may remove, with what hangs on it.
type doomed struct {
	// Event has only its Seq, tenant, names and time of creation.
	store.Event
	size       int64
	deliveries []dependent
}

// dependent is a delivery of a doomed event.
type dependent struct {
	seq, eventSeq, attempts int64
	orderingKey
	lane    sqlstore.Lane
	updated time.Time
}

func (d *doomed) ref() ref { return ref{d.Tenant, d.Seq} }

// readDoomed lists the events that the rest of a query, from its index on, selects.
func readDoomed(ctx context.Context, c *session, rest statement) ([]*doomed, error) {
	var events []*doomed
	err := c.send(ctx, visit(stmt(`SELECT seq, tenant, id, idempotency_key, created_at, size FROM {db}outhook_events ?`, rest),
		func(d *doomed) []any {
			return []any{&d.Seq, &d.Tenant, &d.ID, &d.IdempotencyKey, (*micros)(&d.CreatedAt), &d.size}
		}, func(d doomed) { events = append(events, &d) }))
	return events, err
}

// readDependents reads the deliveries of the first events: of as many as have
// about the rows that one call may remove, and of one at least. It returns those events.
func readDependents(ctx context.Context, c *session, events []*doomed) ([]*doomed, error) {
	read, rows := 0, int64(0)
	for chunk := range slices.Chunk(events, maxList) {
		counts := map[int64]int64{}
		err := c.send(ctx, visit(stmt(`SELECT event_seq, COUNT(*) FROM {db}outhook_deliveries FORCE INDEX (by_event) WHERE ? GROUP BY event_seq`,
			among("event_seq", column(chunk, (*doomed).ref))), pairFields, func(r [2]int64) { counts[r[0]] = r[1] }))
		if err != nil {
			return nil, err
		}
		for _, e := range chunk {
			if rows < sqlstore.MaxRemovedRows {
				read, rows = read+1, rows+1+counts[e.Seq]
			}
		}
		if rows >= sqlstore.MaxRemovedRows {
			break
		}
	}
	events = events[:read]
	bySeq := make(map[int64]*doomed, len(events))
	for _, e := range events {
		bySeq[e.Seq], e.deliveries = e, nil
	}
	return events, c.send(ctx, chunked(events, func(events []*doomed) statement {
		return visit(stmt(`SELECT seq, event_seq, attempts, tenant, endpoint_id, ordering_key, lane, updated_at FROM {db}outhook_deliveries FORCE INDEX (by_event) WHERE ?`,
			among("event_seq", column(events, (*doomed).ref))), func(d *dependent) []any {
			return []any{&d.seq, &d.eventSeq, &d.attempts, &d.endpoint.Tenant, &d.endpoint.ID, &d.key, &d.lane, (*micros)(&d.updated)}
		}, func(d dependent) { bySeq[d.eventSeq].deliveries = append(bySeq[d.eventSeq].deliveries, d) })
	})...)
}

// fits reports whether the call's budget has room for the event.
func (d *doomed) fits(budget *sqlstore.Budget) bool {
	rows := int64(1)
	for _, delivery := range d.deliveries {
		rows += 1 + delivery.attempts
	}
	return budget.Take(rows, d.size)
}

func deliveryRefs(events []*doomed) (refs []ref) {
	for _, e := range events {
		for _, d := range e.deliveries {
			refs = append(refs, ref{e.Tenant, d.seq})
		}
	}
	return refs
}

func doomedNames(events []*doomed) []store.Key {
	return slices.Concat(column(events, func(e *doomed) []store.Key { return namesOf(&e.Event) })...)
}

// deleteEvents queues the removal of events and all that hangs on them.
func (c *session) deleteEvents(events []*doomed) {
	refs, deliveries := column(events, (*doomed).ref), deliveryRefs(events)
	c.queue(slices.Concat(
		c.deleteNames(doomedNames(events)),
		c.deleteRefs("outhook_attempts", "by_delivery", "delivery_seq", deliveries),
		c.deleteRefs("outhook_deliveries", "PRIMARY", "seq", deliveries),
		c.deleteRefs("outhook_labels", "PRIMARY", "event_seq", refs),
		c.deleteRefs("outhook_events", "PRIMARY", "seq", refs),
	)...)
}
