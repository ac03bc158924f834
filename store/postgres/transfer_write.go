package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/internal/transfer"
)

// tableRows are rows for some columns of one table.
type tableRows struct {
	table, columns string
	rows           [][]any
}

func (r *tableRows) add(values ...any) { r.rows = append(r.rows, values) }

// copyIn stores rows in one transaction.
func (t *tables) copyIn(ctx context.Context, all ...tableRows) error {
	return pgx.BeginFunc(ctx, t.conn, func(tx pgx.Tx) error {
		for _, r := range all {
			if len(r.rows) == 0 {
				continue
			}
			if _, err := tx.CopyFrom(ctx, pgx.Identifier{string(t.schema), r.table}, strings.Split(r.columns, ", "), pgx.CopyFromRows(r.rows)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tables) exec(ctx context.Context, sql string, args ...any) error {
	_, err := t.conn.Exec(ctx, t.schema.qualify(sql), args...)
	return err
}

func (t *tables) Migrate(ctx context.Context) error {
	s, err := Open(ctx, t.url, Config{Schema: string(t.schema)})
	if err != nil {
		return err
	}
	return s.Close()
}

// Begin also removes the rows of tenants, which in an empty store say nothing.
func (t *tables) Begin(ctx context.Context, origin []byte) error {
	return t.exec(ctx, `WITH gone AS (DELETE FROM {schema}outhook_tenants) UPDATE {schema}outhook_store SET oldest_version = $1, extra = $2`, sqlstore.Moving, origin)
}

func (t *tables) Clear(ctx context.Context) error {
	return t.exec(ctx, `TRUNCATE {schema}outhook_tenants, {schema}outhook_endpoints, {schema}outhook_markers, {schema}outhook_events, {schema}outhook_labels,
		{schema}outhook_deliveries, {schema}outhook_queue, {schema}outhook_outcomes, {schema}outhook_attempts`)
}

func (t *tables) PutTenants(ctx context.Context, page []transfer.Tenant) error {
	return t.copyIn(ctx, tableRows{"outhook_tenants", "tenant, suspended, extra, removed_count, removed_position", column(page, func(t transfer.Tenant) []any {
		return []any{t.ID, t.Settings.Suspended, t.Settings.Extra, t.Removed.Count, t.Removed.Position}
	})})
}

func (t *tables) PutEndpoints(ctx context.Context, page []store.Endpoint) error {
	return t.copyIn(ctx, tableRows{"outhook_endpoints", "tenant, id, disabled_reason, paused, failures, created_at, deleted_at, not_before, extra",
		column(page, func(e store.Endpoint) []any {
			var deleted *time.Time
			if !e.DeletedAt.IsZero() {
				deleted = &e.DeletedAt
			}
			return []any{e.Tenant, e.ID, e.DisabledReason, e.Paused, e.Failures, e.CreatedAt, deleted, e.NotBefore, e.Extra}
		})})
}

func (t *tables) PutEvents(ctx context.Context, page []transfer.Event) error {
	events := tableRows{table: "outhook_events",
		columns: "seq, position, tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, created_at, extra, payload, labelled"}
	labels := tableRows{table: "outhook_labels", columns: "event_seq, tenant, name, value"}
	for _, e := range page {
		var labelled *bool
		for _, l := range e.Labels {
			labelled = new(true)
			labels.add(e.Seq, e.Tenant, l.Name, l.Value)
		}
		events.add(e.Seq, e.Position, e.Tenant, e.ID, e.Type, e.IdempotencyKey, e.OrderingKey, e.ContentType, e.OccurredAt, e.CreatedAt, e.Extra, e.Payload, labelled)
	}
	return t.copyIn(ctx, events, labels)
}

func (t *tables) PutDeliveries(ctx context.Context, page []store.Delivery) error {
	deliveries := tableRows{table: "outhook_deliveries", columns: fixedColumns}
	queue := tableRows{table: "outhook_queue", columns: deliveryColumns + ", lane"}
	outcomes := tableRows{table: "outhook_outcomes", columns: stateColumns + ", seq, tenant, endpoint_id"}
	for _, d := range page {
		fixed := []any{d.Seq, d.EventSeq, d.CreatedAt, d.ID, d.Tenant, d.EndpointID, d.EventID, d.EventType, d.OrderingKey}
		state := []any{string(d.Status), d.DueAt, d.Lease, d.Attempts, d.LastStatus, d.LastError, d.UpdatedAt, d.Extra}
		deliveries.add(fixed...)
		if d.Status.Finished() {
			outcomes.add(append(state, d.Seq, d.Tenant, d.EndpointID)...)
		} else {
			queue.add(append(append(fixed, state...), int16(sqlstore.LaneOf(d.Status, d.OrderingKey)))...)
		}
	}
	return t.copyIn(ctx, deliveries, queue, outcomes)
}

func (t *tables) PutAttempts(ctx context.Context, page []store.Attempt) error {
	return t.copyIn(ctx, tableRows{"outhook_attempts", "seq, delivery_seq, delivery_id, tenant, endpoint_id, number, started_at, duration, status, error, extra, response",
		column(page, func(a store.Attempt) []any {
			return []any{a.Seq, a.DeliverySeq, a.DeliveryID, a.Tenant, a.EndpointID, a.Number, a.StartedAt, a.Duration.Microseconds(), a.Status, a.Error, a.Extra, a.Response}
		})})
}

// Settle leaves markers, so the first update of each endpoint elects its heads
// and works out its turn. A marker too many does no harm.
func (t *tables) Settle(ctx context.Context, c transfer.Counters) error {
	for sequence, last := range map[string]int64{
		"outhook_event_seq": c.Event, "outhook_delivery_seq": c.Delivery, "outhook_attempts_seq_seq": c.Attempt, "outhook_feed_position": c.Position,
	} {
		err := t.exec(ctx, `SELECT setval($1::text::regclass, $2::bigint) FROM {schema}`+sequence+` WHERE last_value - (NOT is_called)::int < $2::bigint`,
			t.schema.qualify("{schema}"+sequence), last)
		if err != nil {
			return err
		}
	}
	return t.exec(ctx, `INSERT INTO {schema}outhook_markers (tenant, endpoint_id, ordering_key, due_at)
			SELECT tenant, endpoint_id, ordering_key, min(due_at) FROM {schema}outhook_queue GROUP BY 1, 2, 3;
		ANALYZE {schema}outhook_endpoints, {schema}outhook_events, {schema}outhook_labels, {schema}outhook_deliveries, {schema}outhook_outcomes, {schema}outhook_attempts`)
}

func (t *tables) Finish(ctx context.Context, settings store.Settings) error {
	return t.exec(ctx, `UPDATE {schema}outhook_store SET oldest_version = 1, suspended = $1, extra = $2`, settings.Suspended, settings.Extra)
}
