package sqlitedb

import (
	"context"
	"fmt"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Events implements [store.Store]. Appends commit one at a time, so an event's
// seq is its feed position. Only events that were moved here from another kind
// of database have other positions, and those all come first.
func (s *Store) Events(ctx context.Context, eq store.EventQuery) (store.EventsResult, error) {
	return read(ctx, s, func(r *session) (result store.EventsResult, err error) {
		if eq.ID != "" {
			result.Events, err = all(r, `SELECT `+eventColumns+` FROM outhook_events e WHERE id = ? AND tenant = ?`, []any{eq.ID, eq.Tenant},
				func(e *store.FeedEvent) []any { return eventFields(&e.Event) })
			return result, err
		}
		if result, err = r.feed(eq); err != nil {
			return result, err
		}
		err = r.one(`SELECT removed_count, removed_position FROM outhook_tenants WHERE tenant = ?`, []any{eq.Tenant},
			&result.Removed.Count, &result.Removed.Position)
		return result, err
	})
}

func (s *session) feed(eq store.EventQuery) (result store.EventsResult, err error) {
	// The end is read first, so that whatever commits meanwhile lies beyond it.
	var movedThrough int64
	err = s.one(`SELECT max(?, coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'outhook_events'), 0)), moved_through FROM outhook_store`,
		[]any{eq.After}, &result.Next, &movedThrough)
	if err != nil {
		return result, err
	}
	p, err := s.skipTo(eventsTable, eq.Since, page{high: result.Next, limit: oneMore(eq.Limit)})
	if err != nil {
		return result, err
	}

	var period query
	var worth string
	if !eq.Since.IsZero() {
		period.and("created_at >= ?", eq.Since.UnixMicro())
	}
	if !eq.Until.IsZero() {
		period.and("created_at < ?", eq.Until.UnixMicro())
		worth = beganBefore(eq.Until)
	}
	size := 0
	take := func(row scanner) error {
		if n := len(result.Events); n == eq.Limit || size >= sqlstore.MaxFeedBytes {
			result.Next, result.More = result.Events[n-1].Position, true
			return errEnough
		}
		var e store.FeedEvent
		err := row.Scan(append(eventFields(&e.Event), &e.Position)...)
		result.Events, size = append(result.Events, e), size+len(e.Payload)
		return err
	}

	if max(eq.After, p.low-1) < movedThrough {
		q := period
		q.and("m.tenant = ? AND m.position > ? AND +m.seq >= ?", eq.Tenant, eq.After, p.low)
		err = s.each(fmt.Sprintf(`SELECT %s, m.position FROM outhook_positions m CROSS JOIN outhook_events e ON e.seq = m.seq%s ORDER BY m.position LIMIT %d`,
			eventColumns, q.where(), p.limit), q.args, take)
		if err != nil || result.More {
			return result, err
		}
	}
	p.low = max(p.low, pageAfter(max(eq.After, movedThrough), false, 0).low)
	period.and("tenant = ?", eq.Tenant)
	seqs, args := eventHistory.walk(period, p, worth)
	err = s.each(`SELECT `+eventColumns+`, e.seq FROM outhook_events e WHERE e.seq IN (`+seqs+`) ORDER BY e.seq`, args, take)
	return result, err
}
