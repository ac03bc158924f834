package postgres

import (
	"database/sql"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Each list of columns stands beside the function that says where they go.

const (
	endpointHead    = `e.tenant, e.id, e.disabled_reason, e.paused, e.failures, e.created_at, e.deleted_at, e.not_before`
	endpointColumns = endpointHead + `, e.extra`
)

func endpointFields(e *store.Endpoint) []any {
	return []any{&e.Tenant, &e.ID, &e.DisabledReason, &e.Paused, &e.Failures, &e.CreatedAt, (*zeroIfNull)(&e.DeletedAt), &e.NotBefore, &e.Extra}
}

const (
	eventHead    = `e.seq, e.tenant, e.id, e.type, e.idempotency_key, e.ordering_key, e.content_type, e.occurred_at, e.created_at, e.extra`
	eventColumns = eventHead + `, e.payload`
)

func eventFields(e *store.Event) []any {
	return []any{&e.Seq, &e.Tenant, &e.ID, &e.Type, &e.IdempotencyKey, &e.OrderingKey, &e.ContentType, &e.OccurredAt, &e.CreatedAt, &e.Extra, &e.Payload}
}

const (
	fixedColumns    = `seq, event_seq, created_at, id, tenant, endpoint_id, event_id, event_type, ordering_key`
	stateColumns    = `status, due_at, lease, attempts, last_status, last_error, updated_at, extra`
	deliveryColumns = fixedColumns + `, ` + stateColumns
)

func deliveryFields(d *store.Delivery) []any {
	return []any{&d.Seq, &d.EventSeq, &d.CreatedAt, &d.ID, &d.Tenant, &d.EndpointID, &d.EventID, &d.EventType, &d.OrderingKey,
		(*string)(&d.Status), &d.DueAt, &d.Lease, &d.Attempts, &d.LastStatus, &d.LastError, &d.UpdatedAt, &d.Extra}
}

// stateArrays is the types of what stateArgs returns, as parameters 1 to 9.
const stateArrays = `$1::smallint[], $2::text[], $3::timestamptz[], $4::bigint[], $5::bigint[], $6::bigint[], $7::text[], $8::timestamptz[], $9::bytea[]`

// stateArgs returns the lane and the stateColumns of deliveries, and then more.
func stateArgs(ds []*store.Delivery, more ...any) []any {
	return append([]any{
		column(ds, func(d *store.Delivery) int16 { return int16(sqlstore.LaneOf(d.Status, d.OrderingKey)) }),
		column(ds, func(d *store.Delivery) string { return string(d.Status) }),
		column(ds, func(d *store.Delivery) time.Time { return d.DueAt }),
		column(ds, func(d *store.Delivery) int64 { return d.Lease }),
		column(ds, func(d *store.Delivery) int64 { return int64(d.Attempts) }),
		column(ds, func(d *store.Delivery) int64 { return int64(d.LastStatus) }),
		column(ds, func(d *store.Delivery) string { return d.LastError }),
		column(ds, func(d *store.Delivery) time.Time { return d.UpdatedAt }),
		column(ds, func(d *store.Delivery) []byte { return d.Extra }),
	}, more...)
}

// column makes an array parameter. Rows travel as one array for each column,
// so that a statement's text, and so its plan, serves any number of them.
func column[R, V any](rows []R, value func(R) V) []V {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

func seqsOf(ds []*store.Delivery) []int64 {
	return column(ds, func(d *store.Delivery) int64 { return d.Seq })
}

// zeroIfNull scans a time that may be NULL.
type zeroIfNull time.Time

func (z *zeroIfNull) Scan(src any) error {
	var t sql.NullTime
	err := t.Scan(src)
	*z = zeroIfNull(t.Time)
	return err
}

func labelColumns(labels []store.Label) (names, values []string) {
	return column(labels, func(l store.Label) string { return l.Name }), column(labels, func(l store.Label) string { return l.Value })
}

func keyColumns(keys []store.Key) (tenants, ids []string) {
	return column(keys, func(k store.Key) string { return k.Tenant }), column(keys, func(k store.Key) string { return k.ID })
}
