package mysql

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// placeSize is the most events that a read of the feed gives positions to.
const placeSize = 2000

// Events implements [store.Store].
//
// Transactions commit in another order than they took their Seq, so a reader
// first gives positions to the events that have committed, under the tenant's lock.
func (s *Store) Events(ctx context.Context, q store.EventQuery) (result store.EventsResult, err error) {
	err = s.call(ctx, func(c *session) (err error) {
		if q.ID != "" {
			result.Events, err = eventByID(ctx, c, q.Tenant, q.ID)
		} else {
			result, err = readFeed(ctx, c, q)
		}
		return err
	})
	if err != nil {
		return store.EventsResult{}, err
	}
	return result, nil
}

// seqOfEvent is a subquery for the Seq of the event with an id.
func seqOfEvent(tenant, id string) statement {
	return stmt(`(SELECT event_seq FROM {db}outhook_keys WHERE tenant = ? AND name = ?)`, tenant, idName(id))
}

func eventByID(ctx context.Context, c *session, tenant, id string) ([]store.FeedEvent, error) {
	return fetch(ctx, c, stmt(`SELECT `+eventHeader+`, payload FROM {db}outhook_events FORCE INDEX (PRIMARY) WHERE tenant = ? AND seq = ?`, tenant, seqOfEvent(tenant, id)),
		func(e *store.FeedEvent) []any { return append(eventHeaderFields(&e.Event), &e.Payload) })
}

// feedEntry is what is read of an event to decide whether it is on the page.
type feedEntry struct {
	seq, position int64
	size          int
	created       time.Time
}

func (e feedEntry) matches(q store.EventQuery) bool {
	return !e.created.Before(q.Since) && (q.Until.IsZero() || e.created.Before(q.Until))
}

func readFeed(ctx context.Context, c *session, q store.EventQuery) (result store.EventsResult, err error) {
	head, unplaced, err := place(ctx, c, q.Tenant)
	if err != nil {
		return result, err
	}
	page, next, err := feedPage(ctx, c, q, head)
	if err != nil {
		return result, err
	}
	events, err := loadEvents(ctx, c, column(page, func(e feedEntry) ref { return ref{q.Tenant, e.seq} }))
	if err != nil {
		return result, err
	}
	for _, entry := range page {
		if e, ok := events[entry.seq]; ok {
			result.Events = append(result.Events, store.FeedEvent{Event: e, Position: entry.position})
		}
	}
	result.Next, result.More = max(next, q.After), next > q.After && (next < head || unplaced)
	err = c.send(ctx, stmt(`SELECT removed_count, removed_position FROM {db}outhook_tenants WHERE tenant = ?`, q.Tenant).
		into(&result.Removed.Count, &result.Removed.Position))
	return result, err
}

// feedPage chooses the events of a page, and says up to which position it has looked.
func feedPage(ctx context.Context, c *session, q store.EventQuery, head int64) (page []feedEntry, next int64, err error) {
	look := func(after int64, limit int) ([]feedEntry, error) {
		return fetch(ctx, c, stmt(`SELECT seq, position, size, created_at FROM {db}outhook_events FORCE INDEX (by_position)
			WHERE tenant = ? AND position > ? AND position <= ? ORDER BY position LIMIT ?`, q.Tenant, after, head, limit),
			func(e *feedEntry) []any { return []any{&e.seq, &e.position, &e.size, (*micros)(&e.created)} })
	}
	limit := min(q.Limit, placeSize) + 1
	entries, err := look(q.After, limit)
	if err == nil && len(entries) == limit && !entries[0].matches(q) {
		var first int64
		if first, err = firstInPeriods(ctx, c, q); err == nil {
			limit = placeSize
			entries, err = look(first-1, limit)
		}
	}
	if err != nil {
		return nil, 0, err
	}
	size := 0
	for _, e := range entries {
		if len(page) == q.Limit || size >= sqlstore.MaxFeedBytes {
			return page, next, nil
		}
		if next = e.position; e.matches(q) {
			page, size = append(page, e), size+e.size
		}
	}
	if len(entries) < limit {
		next = head
	}
	return page, next, nil
}

// firstInPeriods returns the first position beyond the query's cursor whose event
// was created in about the query's span of time, or never.
func firstInPeriods(ctx context.Context, c *session, q store.EventQuery) (int64, error) {
	var where conditions
	where.add(`tenant = ? AND period >= ? AND position > ?`, q.Tenant, periodOf(q.Since), q.After)
	if !q.Until.IsZero() {
		where.add(`period <= ?`, periodOf(q.Until))
	}
	return leastOf(ctx, c, stmt(`SELECT MIN(position) AS n FROM {db}outhook_events FORCE INDEX (by_period) WHERE ? GROUP BY tenant, period`, where.all()))
}

// leastOf returns the least n of a query's rows, or never.
func leastOf(ctx context.Context, c *session, query statement) (int64, error) {
	least := never
	err := c.send(ctx, stmt(`? ORDER BY n LIMIT 1`, query).into(&least))
	return least, err
}

// place gives positions to a tenant's oldest events that have none. It returns
// the tenant's highest position, and whether more events may be waiting for one.
func place(ctx context.Context, c *session, tenant string) (head int64, unplaced bool, err error) {
	var seqs []int64
	waiting := func(limit int) statement {
		seqs = nil
		return collect(stmt(`SELECT seq FROM {db}outhook_events FORCE INDEX (by_position) WHERE tenant = ? AND position = ? ORDER BY seq LIMIT ?`,
			tenant, never, limit), &seqs, scalar)
	}
	if err := c.send(ctx, waiting(1)); err != nil {
		return 0, false, err
	}
	if len(seqs) > 0 {
		c.begin()
		c.queue(lockTenants(tenant)...)
		if err := c.send(ctx, c.readClock(tenant), waiting(placeSize)); err != nil {
			return 0, false, err
		}
		positions, err := takePositions(ctx, c, slices.Repeat([]string{tenant}, len(seqs)))
		if err != nil {
			return 0, false, err
		}
		// The positions of one chunk are consecutive.
		for i := 0; i < len(seqs); i += maxList {
			chunk := commas(seqs[i:min(i+maxList, len(seqs))]...)
			c.queue(stmt(`UPDATE {db}outhook_events FORCE INDEX (PRIMARY) SET position = ? + ? * (FIELD(seq, ?) - 1) WHERE tenant = ? AND seq IN (?)`,
				positions[i], c.step, chunk, tenant, chunk))
		}
		c.commit()
	}
	raise := func(position int64) { head = max(head, position) }
	err = c.send(ctx,
		visit(stmt(`SELECT position FROM {db}outhook_events FORCE INDEX (by_position) WHERE tenant = ? AND position < ? ORDER BY position DESC LIMIT 1`, tenant, never), scalar, raise),
		visit(stmt(`SELECT removed_position FROM {db}outhook_tenants WHERE tenant = ?`, tenant), scalar, raise))
	return head, len(seqs) == placeSize, err
}

// takePositions returns a new feed position for each entry of tenants.
func takePositions(ctx context.Context, c *session, tenants []string) (positions []int64, err error) {
	rows := column(tenants, func(tenant string) statement { return tuple(tenant) })
	if err := c.send(ctx, c.insertNumbered(`INSERT INTO {db}outhook_positions (tenant) VALUES ?`, rows, &positions)...); err != nil {
		return nil, err
	}
	used := make([]ref, len(positions))
	for i, position := range positions {
		used[i] = ref{tenants[i], position}
	}
	c.queue(c.deleteRefs("outhook_positions", "PRIMARY", "position", used)...)
	return positions, nil
}
