package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/transfer"
)

func init() { transfer.PostgreSQL = openTables }

// tables is the database as package move sees it. This file reads it, and
// transfer_write.go fills it.
type tables struct {
	url     string
	conn    *pgx.Conn
	schema  schema
	version int
}

func openTables(ctx context.Context, url, schemaName string) (transfer.Database, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	// This names no statement, so it suits a pooler, and plans each page afresh.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	t := &tables{url: url}
	if t.conn, err = pgx.ConnectConfig(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	if t.schema, err = resolveSchema(ctx, t.conn, schemaName); err != nil {
		_ = t.Close() // the first error says more
		return nil, err
	}
	return t, nil
}

func (t *tables) Identity() string {
	config := t.conn.Config()
	return fmt.Sprintf("postgres %q %d %q %q", config.Host, config.Port, config.Database, t.schema)
}

func (t *tables) Close() error { return t.conn.Close(context.Background()) }

// readRows runs a query that should follow an index, which the planner would not
// choose on tables that have just been filled.
func readRows[T any](ctx context.Context, t *tables, fields func(*T) []any, query string, args ...any) (page []T, err error) {
	err = pgx.BeginTxFunc(ctx, t.conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off`); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, t.schema.qualify(query), args...) // its error comes with the rows
		page, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (record T, err error) {
			err = row.Scan(fields(&record)...)
			return record, err
		})
		return err
	})
	return page, err
}

func (t *tables) State(ctx context.Context) (state transfer.State, err error) {
	state.Known = len(migrations)
	var exists bool
	err = t.conn.QueryRow(ctx, `SELECT to_regclass($1::text) IS NOT NULL`, t.schema.qualify("{schema}outhook_store")).Scan(&exists)
	if err != nil || !exists {
		return state, err
	}
	c := &state.Counters
	err = t.conn.QueryRow(ctx, t.schema.qualify(`SELECT version, oldest_version, suspended, extra,
			(SELECT last_value - (NOT is_called)::int FROM {schema}outhook_event_seq),
			(SELECT last_value - (NOT is_called)::int FROM {schema}outhook_delivery_seq),
			(SELECT last_value - (NOT is_called)::int FROM {schema}outhook_attempts_seq_seq),
			greatest((SELECT last_value - (NOT is_called)::int FROM {schema}outhook_feed_position),
				(SELECT max(position) FROM {schema}outhook_events), (SELECT max(removed_position) FROM {schema}outhook_tenants))
		FROM {schema}outhook_store`)).
		Scan(&state.Schema.Version, &state.Schema.Oldest, &state.Settings.Suspended, &state.Settings.Extra, &c.Event, &c.Delivery, &c.Attempt, &c.Position)
	t.version = state.Schema.Version
	return state, err
}

func (t *tables) Count(ctx context.Context) (total int64, err error) {
	err = t.conn.QueryRow(ctx, t.schema.qualify(`SELECT (SELECT count(*) FROM {schema}outhook_tenants) + (SELECT count(*) FROM {schema}outhook_endpoints)
		+ (SELECT count(*) FROM {schema}outhook_events) + (SELECT count(*) FROM {schema}outhook_deliveries) + (SELECT count(*) FROM {schema}outhook_attempts)`)).Scan(&total)
	return total, err
}

func (t *tables) Tenants(ctx context.Context, after *transfer.Tenant) ([]transfer.Tenant, error) {
	return readRows(ctx, t, transfer.TenantFields, `SELECT tenant, suspended, extra, removed_count, removed_position FROM {schema}outhook_tenants
		WHERE $1 OR tenant > $2 ORDER BY tenant LIMIT $3`, after == nil, transfer.OrZero(after).ID, transfer.WidePageRows)
}

func (t *tables) Endpoints(ctx context.Context, after *store.Endpoint) ([]store.Endpoint, error) {
	last := transfer.OrZero(after)
	return readRows(ctx, t, endpointFields, `SELECT `+endpointColumns+` FROM {schema}outhook_endpoints e
		WHERE $1 OR (tenant, id) > ($2, $3) ORDER BY tenant, id LIMIT $4`, after == nil, last.Tenant, last.ID, transfer.WidePageRows)
}

func (t *tables) Events(ctx context.Context, after *transfer.Event) ([]transfer.Event, error) {
	page, err := readRows(ctx, t, func(e *transfer.Event) []any { return append(eventFields(&e.Event), &e.Position) },
		`SELECT `+eventColumns+`, coalesce(position, 0) FROM (
			SELECT *, sum(coalesce(length(payload), 0)) OVER (ORDER BY seq) - coalesce(length(payload), 0) AS bytes_before
			FROM {schema}outhook_events WHERE seq > $1 ORDER BY seq LIMIT $2
		) e WHERE bytes_before < $3 ORDER BY seq`, transfer.OrZero(after).Seq, transfer.PageRows, transfer.PageBytes)
	if err != nil || len(page) == 0 || t.version < 2 {
		return page, err
	}
	labels, err := readRows(ctx, t, transfer.LabelFields, `SELECT event_seq, name, value FROM {schema}outhook_labels WHERE event_seq BETWEEN $1 AND $2`,
		page[0].Seq, page[len(page)-1].Seq)
	transfer.Attach(page, labels)
	return page, err
}

func (t *tables) Deliveries(ctx context.Context, after *store.Delivery) ([]store.Delivery, error) {
	return readRows(ctx, t, deliveryFields, `SELECT `+deliveryColumns+` FROM {schema}outhook_delivery_log WHERE seq > $1 ORDER BY seq LIMIT $2`,
		transfer.OrZero(after).Seq, transfer.PageRows)
}

func (t *tables) Attempts(ctx context.Context, after *store.Attempt) ([]store.Attempt, error) {
	last := transfer.OrZero(after)
	return readRows(ctx, t, func(a *store.Attempt) []any {
		return []any{&a.Seq, &a.DeliverySeq, &a.DeliveryID, &a.Tenant, &a.EndpointID, &a.Number, &a.StartedAt, (*int64)(&a.Duration), &a.Status, &a.Error, &a.Extra, &a.Response}
	}, `SELECT seq, delivery_seq, delivery_id, tenant, endpoint_id, number, started_at, duration * 1000, status, error, extra, response
		FROM {schema}outhook_attempts WHERE delivery_seq >= $1 AND (delivery_seq > $1 OR seq > $2) ORDER BY delivery_seq, seq LIMIT $3`,
		last.DeliverySeq, last.Seq, transfer.PageRows)
}
