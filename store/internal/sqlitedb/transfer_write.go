package sqlitedb

import (
	"context"
	"errors"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/internal/transfer"
)

// write runs f in one transaction.
func (t *Tables) write(ctx context.Context, f func(*session) error) error {
	return whileBusy(ctx, func() (err error) {
		tx, err := t.ReadWrite.BeginTx(uninterrupted, nil)
		if err != nil {
			return err
		}
		s := newSession(preparePooled(tx), func() error { return nil })
		if err := errors.Join(f(s), s.close()); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	})
}

// writeEach runs f for each record of a page, in one transaction.
func writeEach[T any](ctx context.Context, t *Tables, page []T, f func(*session, *T) error) error {
	return t.write(ctx, func(s *session) error {
		for i := range page {
			if err := f(s, &page[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// Migrate implements [transfer.Writer].
func (t *Tables) Migrate(ctx context.Context) error { return migrate(ctx, t.ReadWrite, false) }

// Begin implements [transfer.Writer]. It also removes the rows that an empty
// store may have, which say nothing.
func (t *Tables) Begin(ctx context.Context, origin []byte) error {
	return t.write(ctx, func(s *session) error {
		return errors.Join(s.exec(`DELETE FROM outhook_tenants`), s.exec(`DELETE FROM outhook_spans`),
			s.exec(`UPDATE outhook_store SET oldest_version = ?, extra = ?`, int64(sqlstore.Moving), origin))
	})
}

// Clear implements [transfer.Writer]. A trigger removes labels and positions.
func (t *Tables) Clear(ctx context.Context) error {
	return writeEach(ctx, t, []string{"attempts", "deliveries", "events", "turns", "endpoints", "tenants"}, func(s *session, table *string) error {
		return s.exec(`DELETE FROM outhook_` + *table)
	})
}

// PutTenants implements [transfer.Writer].
func (t *Tables) PutTenants(ctx context.Context, page []transfer.Tenant) error {
	return writeEach(ctx, t, page, func(s *session, t *transfer.Tenant) error {
		return s.exec(`INSERT INTO outhook_tenants (tenant, suspended, extra, removed_count, removed_position) VALUES (?, ?, ?, ?, ?)`,
			t.ID, t.Settings.Suspended, t.Settings.Extra, t.Removed.Count, t.Removed.Position)
	})
}

// PutEndpoints implements [transfer.Writer].
func (t *Tables) PutEndpoints(ctx context.Context, page []store.Endpoint) error {
	return writeEach(ctx, t, page, func(s *session, e *store.Endpoint) error {
		_, err := s.moveEndpoint(e)
		return err
	})
}

func (s *session) moveEndpoint(e *store.Endpoint) (ref int64, err error) {
	ref, err = s.insert(`INSERT INTO outhook_endpoints (tenant, id, disabled_reason, paused, failures, created_at, deleted_at, extra) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		e.Tenant, e.ID, e.DisabledReason, e.Paused, int64(e.Failures), e.CreatedAt.UnixMicro(), timeOrNull(e.DeletedAt), e.Extra)
	if err != nil {
		return 0, err
	}
	return ref, s.exec(`INSERT INTO outhook_turns (endpoint, not_before) VALUES (?, ?)`, ref, e.NotBefore.UnixMicro())
}

// standIn is the DisabledReason of a deleted endpoint that is not in the source.
// There, a delivery can outlive its endpoint if it was committed while that was
// being erased. Here, every delivery needs one.
const standIn = "erased before the move"

// PutEvents implements [transfer.Writer].
func (t *Tables) PutEvents(ctx context.Context, page []transfer.Event) error {
	return writeEach(ctx, t, page, func(s *session, e *transfer.Event) error {
		err := errors.Join(
			s.exec(`INSERT INTO outhook_events (seq, tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, created_at, extra, payload)
				VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
				e.Seq, e.Tenant, e.ID, e.Type, e.IdempotencyKey, e.OrderingKey, e.ContentType, e.OccurredAt.UnixMicro(), e.CreatedAt.UnixMicro(), e.Extra, e.Payload),
			s.exec(`INSERT INTO outhook_positions (seq, tenant, position) VALUES (?, ?, ?)`, e.Seq, e.Tenant, e.Position))
		for _, l := range e.Labels {
			err = errors.Join(err, s.exec(`INSERT INTO outhook_labels (event_seq, name, value, tenant) VALUES (?, ?, ?, ?)`, e.Seq, l.Name, l.Value, e.Tenant))
		}
		return err
	})
}

// PutDeliveries implements [transfer.Writer].
func (t *Tables) PutDeliveries(ctx context.Context, page []store.Delivery) error {
	return writeEach(ctx, t, page, func(s *session, d *store.Delivery) error {
		var ref int64
		err := s.one(`SELECT ref FROM outhook_endpoints WHERE tenant = ? AND id = ?`, []any{d.Tenant, d.EndpointID}, &ref)
		if err == nil && ref == 0 {
			ref, err = s.moveEndpoint(&store.Endpoint{Tenant: d.Tenant, ID: d.EndpointID, DisabledReason: standIn, CreatedAt: d.CreatedAt, DeletedAt: d.CreatedAt})
		}
		if err != nil {
			return err
		}
		return s.exec(`INSERT INTO outhook_deliveries (seq, id, tenant, endpoint, event_seq, event_id, event_type, ordering_key, created_at,
			status, lane, due_at, lease, attempts, last_status, last_error, updated_at, extra) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			d.Seq, d.ID, d.Tenant, ref, d.EventSeq, d.EventID, d.EventType, d.OrderingKey, d.CreatedAt.UnixMicro(),
			string(d.Status), laneOrNull(sqlstore.LaneOf(d.Status, d.OrderingKey)), d.DueAt.UnixMicro(), d.Lease,
			int64(d.Attempts), int64(d.LastStatus), d.LastError, d.UpdatedAt.UnixMicro(), d.Extra)
	})
}

// PutAttempts implements [transfer.Writer].
func (t *Tables) PutAttempts(ctx context.Context, page []store.Attempt) error {
	return writeEach(ctx, t, page, func(s *session, a *store.Attempt) error {
		return s.exec(`INSERT INTO outhook_attempts (seq, delivery, endpoint, number, started_at, duration, status, error, extra, response)
			VALUES (?1, ?2, (SELECT endpoint FROM outhook_deliveries WHERE seq = ?2), ?3, ?4, ?5, ?6, ?7, ?8, ?9)`,
			a.Seq, a.DeliverySeq, int64(a.Number), a.StartedAt.UnixMicro(), a.Duration.Microseconds(), int64(a.Status), a.Error, a.Extra, a.Response)
	})
}

// Settle implements [transfer.Writer]. A new event's seq is its position, so one
// counter has to pass both.
func (t *Tables) Settle(ctx context.Context, c transfer.Counters) error {
	return t.write(ctx, func(s *session) error {
		return errors.Join(
			s.exec(`UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'outhook_events'`, max(c.Event, c.Position)),
			s.exec(`UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'outhook_deliveries'`, c.Delivery),
			s.exec(`UPDATE outhook_store SET last_attempt = max(last_attempt, ?), moved_through = (SELECT seq FROM sqlite_sequence WHERE name = 'outhook_events')`, c.Attempt),
			s.exec(`UPDATE outhook_deliveries AS d SET lane = 1 WHERE lane = 2 AND seq = (
				SELECT seq FROM outhook_deliveries WHERE endpoint = d.endpoint AND ordering_key = d.ordering_key AND ordering_key <> '' AND lane IS NOT NULL
				ORDER BY lane, event_seq LIMIT 1)`),
			s.exec(`UPDATE outhook_turns AS t SET turn = max(not_before, (SELECT min(due_at) FROM outhook_deliveries WHERE lane IN (0, 1) AND endpoint = t.endpoint))`))
	})
}

// Finish implements [transfer.Writer]. Code that knows only version 1 would take
// an event's seq for its position, so it stays shut out.
func (t *Tables) Finish(ctx context.Context, settings store.Settings) error {
	return t.write(ctx, func(s *session) error {
		return s.exec(`UPDATE outhook_store SET oldest_version = 2, suspended = ?, extra = ?`, settings.Suspended, settings.Extra)
	})
}
