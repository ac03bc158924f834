package sqlitedb

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Append implements [store.Store].
func (s *Store) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	return write(ctx, s, func(w *session, now time.Time) (store.AppendResult, error) { return w.append(req, now) })
}

func (s *session) append(req store.AppendRequest, now time.Time) (store.AppendResult, error) {
	result := store.AppendResult{Events: make([]store.Appended, len(req.Events))}
	for i := range req.Events {
		var err error
		if result.Events[i], err = s.appendOne(req, i, now); err != nil {
			return store.AppendResult{}, err
		}
	}
	return result, nil
}

// appendOne routes before it writes, so that a refused event changes nothing.
func (s *session) appendOne(req store.AppendRequest, i int, now time.Time) (store.Appended, error) {
	e := &req.Events[i]
	tenant, err := s.listedTenant(e.Tenant)
	if err != nil {
		return store.Appended{}, err
	}
	deliveries, refusal := req.Route(i, store.Routing{Now: now, Settings: tenant.settings, Endpoints: tenant.routing})
	if refusal != nil {
		return s.repeat(e, refusal)
	}

	seq, err := s.insert(`INSERT OR IGNORE INTO outhook_events
		(tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, created_at, extra, payload)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.Tenant, e.ID, e.Type, e.IdempotencyKey, e.OrderingKey, e.ContentType, e.OccurredAt.UnixMicro(), now.UnixMicro(), e.Extra, e.Payload)
	if err != nil {
		return store.Appended{}, err
	}
	if seq == 0 {
		return s.repeat(e, errors.New("sqlite: the event was not inserted"))
	}
	if len(req.Labels) > 0 {
		for _, l := range req.Labels[i] {
			if err := s.exec(`INSERT INTO outhook_labels (event_seq, name, value, tenant) VALUES (?, ?, ?, ?)`, seq, l.Name, l.Value, e.Tenant); err != nil {
				return store.Appended{}, err
			}
		}
	}
	for j := range deliveries {
		d := &deliveries[j]
		at, ok := tenant.place(d.EndpointID)
		if !ok {
			return store.Appended{}, fmt.Errorf("sqlite: a delivery is for endpoint %q, which its routing did not offer", d.EndpointID)
		}
		if err := s.insertDelivery(d, e, seq, tenant.live[at], now); err != nil {
			return store.Appended{}, err
		}
	}
	return store.Appended{ID: e.ID, Seq: seq}, s.inserted(eventsTable, seq, seq)
}

// repeat reports the stored event that e repeats, or fails with otherwise.
func (s *session) repeat(e *store.Event, otherwise error) (store.Appended, error) {
	found, err := all(s, `SELECT `+eventColumns+` FROM outhook_events e WHERE id = ?2 AND tenant = ?1
		UNION ALL SELECT `+eventColumns+` FROM outhook_events e WHERE idempotency_key = ?3 AND idempotency_key <> '' AND tenant = ?1`,
		[]any{e.Tenant, e.ID, e.IdempotencyKey}, eventFields)
	if err != nil {
		return store.Appended{}, err
	}
	if len(found) == 0 {
		return store.Appended{}, otherwise
	}
	return sqlstore.Repeat(&found[0], e)
}

func (s *session) insertDelivery(d *store.Delivery, e *store.Event, eventSeq int64, to *endpointRow, now time.Time) error {
	lane := sqlstore.LaneOf(d.Status, e.OrderingKey)
	if lane == sqlstore.Behind {
		// With one writer, nothing can finish between this look and the insert.
		var behind bool
		err := s.one(`SELECT EXISTS (SELECT 1 FROM outhook_deliveries
			WHERE endpoint = ? AND ordering_key = ? AND ordering_key <> '' AND lane IS NOT NULL)`, []any{to.ref, e.OrderingKey}, &behind)
		if err != nil {
			return err
		}
		if !behind {
			lane = sqlstore.Eligible
		}
	}
	seq, err := s.insert(`INSERT INTO outhook_deliveries
		(id, tenant, endpoint, event_seq, event_id, event_type, ordering_key, created_at,
		status, lane, due_at, lease, attempts, last_status, last_error, updated_at, extra)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		d.ID, e.Tenant, to.ref, eventSeq, e.ID, e.Type, e.OrderingKey, now.UnixMicro(),
		string(d.Status), laneOrNull(lane), d.DueAt.UnixMicro(), d.Lease, int64(d.Attempts), int64(d.LastStatus), d.LastError, d.UpdatedAt.UnixMicro(), d.Extra)
	if err == nil {
		err = s.inserted(deliveriesTable, seq, seq)
	}
	if err != nil || lane != sqlstore.Eligible {
		return err
	}
	if to.head != nil {
		to.head.firstDue = min(to.head.firstDue, d.DueAt.UnixMicro())
	}
	return s.advanceTurn(to, d.DueAt, now)
}

// advanceTurn brings an endpoint's turn forward for a new eligible delivery.
//
// If the clock has stepped back since NotBefore was written, that time may only
// mean "now" on the old clock. The endpoint is then listed early, as rule 12
// allows, and the next update works NotBefore out again.
func (s *session) advanceTurn(row *endpointRow, due, now time.Time) error {
	turn := due.UnixMicro()
	if row.writtenAt <= now.UnixMicro() {
		turn = max(turn, row.NotBefore.UnixMicro())
	}
	if turn >= row.turn {
		return nil
	}
	row.turn = turn
	return s.exec(`UPDATE outhook_turns SET turn = ? WHERE endpoint = ?`, turn, row.ref)
}
