package sqlitedb

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/transfer"
	"github.com/outhook/outhook/store/sqlite/migrations"
)

// Tables is a file as package move sees it. This file reads it, and
// transfer_write.go fills it.
type Tables struct {
	// Path is absolute. ReadOnly and ReadWrite connect to it when first used, so
	// a file that is only read is neither created nor written.
	Path                string
	ReadOnly, ReadWrite *sql.DB

	version int
}

var _ transfer.Database = (*Tables)(nil)

// Identity implements [transfer.Database].
func (t *Tables) Identity() string { return "sqlite " + t.Path }

// Close closes the writer last, since only that can fold the log into the file.
func (t *Tables) Close() error { return errors.Join(t.ReadOnly.Close(), t.ReadWrite.Close()) }

// readRows stops early once full, if that is set, returns true for a record.
func readRows[T any](ctx context.Context, t *Tables, fields func(*T) []any, full func(*T) bool, query string, args ...any) (page []T, err error) {
	err = whileBusy(ctx, func() (err error) {
		rows, err := t.ReadOnly.QueryContext(uninterrupted, query, args...)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, rows.Close()) }()
		for page = nil; rows.Next(); {
			page = append(page, *new(T))
			record := &page[len(page)-1]
			if err := rows.Scan(fields(record)...); err != nil || full != nil && full(record) {
				return err
			}
		}
		return rows.Err()
	})
	return page, err
}

func readNumber(ctx context.Context, t *Tables, query string) (int64, error) {
	numbers, err := readRows(ctx, t, func(n *int64) []any { return []any{n} }, nil, query)
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}

// State implements [transfer.Reader].
func (t *Tables) State(ctx context.Context) (transfer.State, error) {
	state := transfer.State{Known: len(migrations.Steps())}
	if _, err := os.Stat(t.Path); errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if n, err := readNumber(ctx, t, `SELECT count(*) FROM sqlite_master WHERE name = 'outhook_store'`); err != nil || n == 0 {
		return state, err
	}
	found, err := readRows(ctx, t, func(s *transfer.State) []any {
		return []any{&s.Schema.Version, &s.Schema.Oldest, &s.Settings.Suspended, &s.Settings.Extra, &s.Counters.Event, &s.Counters.Delivery, &s.Counters.Attempt}
	}, nil, `SELECT version, oldest_version, suspended, extra,
		coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'outhook_events'), 0),
		coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'outhook_deliveries'), 0),
		coalesce((SELECT max(seq) FROM outhook_attempts), 0) FROM outhook_store`)
	if err != nil || len(found) == 0 {
		return state, errors.Join(errors.New("the table outhook_store does not hold an Outhook schema version"), err)
	}
	found[0].Known, found[0].Counters.Position = state.Known, found[0].Counters.Event
	state, t.version = found[0], found[0].Schema.Version
	if t.version >= 2 {
		var removed int64
		removed, err = readNumber(ctx, t, `SELECT last_attempt FROM outhook_store`)
		state.Counters.Attempt = max(state.Counters.Attempt, removed)
	}
	return state, err
}

// Count implements [transfer.Reader].
func (t *Tables) Count(ctx context.Context) (int64, error) {
	return readNumber(ctx, t, `SELECT (SELECT count(*) FROM outhook_tenants) + (SELECT count(*) FROM outhook_endpoints)
		+ (SELECT count(*) FROM outhook_events) + (SELECT count(*) FROM outhook_deliveries) + (SELECT count(*) FROM outhook_attempts)`)
}

// beyond is the comparison that starts a listing after a record, or at its start.
func beyond[T any](after *T) string {
	if after == nil {
		return ">="
	}
	return ">"
}

// Tenants implements [transfer.Reader].
func (t *Tables) Tenants(ctx context.Context, after *transfer.Tenant) ([]transfer.Tenant, error) {
	return readRows(ctx, t, transfer.TenantFields, nil, `SELECT tenant, suspended, extra, removed_count, removed_position FROM outhook_tenants
		WHERE tenant `+beyond(after)+` ? ORDER BY tenant LIMIT ?`, transfer.OrZero(after).ID, transfer.WidePageRows)
}

// Endpoints implements [transfer.Reader].
func (t *Tables) Endpoints(ctx context.Context, after *store.Endpoint) ([]store.Endpoint, error) {
	last := transfer.OrZero(after)
	return readRows(ctx, t, func(e *store.Endpoint) []any {
		return []any{&e.Tenant, &e.ID, &e.DisabledReason, &e.Paused, &e.Failures, (*micros)(&e.CreatedAt), (*micros)(&e.DeletedAt), &e.Extra, (*micros)(&e.NotBefore)}
	}, nil, `SELECT tenant, id, disabled_reason, paused, failures, created_at, deleted_at, extra, not_before
		FROM outhook_endpoints p CROSS JOIN outhook_turns t ON t.endpoint = p.ref
		WHERE (tenant, id) `+beyond(after)+` (?, ?) AND disabled_reason <> ? ORDER BY tenant, id LIMIT ?`, last.Tenant, last.ID, standIn, transfer.WidePageRows)
}

// Events implements [transfer.Reader].
func (t *Tables) Events(ctx context.Context, after *transfer.Event) ([]transfer.Event, error) {
	position, size := `e.seq`, 0
	if t.version >= 2 {
		position = `coalesce((SELECT position FROM outhook_positions WHERE seq = e.seq), e.seq)`
	}
	page, err := readRows(ctx, t, func(e *transfer.Event) []any { return append(eventFields(&e.Event), &e.Position) }, func(e *transfer.Event) bool {
		size += len(e.Payload)
		return size >= transfer.PageBytes
	}, `SELECT `+eventColumns+`, `+position+` FROM outhook_events e WHERE seq > ? ORDER BY seq LIMIT ?`, transfer.OrZero(after).Seq, transfer.PageRows)
	if err != nil || len(page) == 0 || t.version < 2 {
		return page, err
	}
	labels, err := readRows(ctx, t, transfer.LabelFields, nil, `SELECT event_seq, name, value FROM outhook_labels WHERE event_seq BETWEEN ? AND ?`,
		page[0].Seq, page[len(page)-1].Seq)
	transfer.Attach(page, labels)
	return page, err
}

// Deliveries implements [transfer.Reader].
func (t *Tables) Deliveries(ctx context.Context, after *store.Delivery) ([]store.Delivery, error) {
	return readRows(ctx, t, func(d *store.Delivery) []any { return append(deliveryFields(d), &d.Tenant, &d.EndpointID) }, nil,
		`SELECT `+listedDeliveryColumns+`, d.tenant, p.id FROM outhook_deliveries d LEFT JOIN outhook_endpoints p ON p.ref = d.endpoint
		WHERE d.seq > ? ORDER BY d.seq LIMIT ?`, transfer.OrZero(after).Seq, transfer.PageRows)
}

// Attempts implements [transfer.Reader].
func (t *Tables) Attempts(ctx context.Context, after *store.Attempt) ([]store.Attempt, error) {
	last := transfer.OrZero(after)
	return readRows(ctx, t, func(a *store.Attempt) []any {
		return []any{&a.Seq, &a.DeliverySeq, &a.DeliveryID, &a.Tenant, &a.EndpointID, &a.Number, (*micros)(&a.StartedAt), (*int64)(&a.Duration),
			&a.Status, &a.Error, &a.Extra, &a.Response}
	}, nil, `SELECT a.seq, a.delivery, d.id, p.tenant, p.id, a.number, CAST(a.started_at AS INTEGER), a.duration * 1000, a.status, a.error, a.extra, a.response
		FROM outhook_attempts a INDEXED BY outhook_attempts_delivery
		LEFT JOIN outhook_deliveries d ON d.seq = a.delivery LEFT JOIN outhook_endpoints p ON p.ref = a.endpoint
		WHERE a.delivery >= ?1 AND (a.delivery > ?1 OR a.seq > ?2) ORDER BY a.delivery, a.seq LIMIT ?3`, last.DeliverySeq, last.Seq, transfer.PageRows)
}
