package mysql

import (
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// never is the stored time, or feed position, of what has none.
const never int64 = math.MaxInt64

// micros scans a stored time. NULL is the zero time.
type micros time.Time

func (m *micros) Scan(src any) error {
	var n sql.NullInt64
	err := n.Scan(src)
	if *m = (micros{}); n.Valid {
		*m = micros(time.UnixMicro(n.Int64).UTC())
	}
	return err
}

// periodOf returns the step of about 17 seconds in which a time lies. Numbers
// are not given out in quite the order of the clock, so the first row since some
// time is found by taking the first of each later period.
func periodOf(t time.Time) int64 { return t.UnixMicro() >> 24 }

// maxName is the width of the columns that hold names.
const maxName = 256

// checkNames refuses names that a server outside strict mode would cut short.
func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxName {
			return fmt.Errorf("mysql: a tenant, id, type or key has %d bytes, and the limit is %d", len(name), maxName)
		}
	}
	return nil
}

// Each list of columns stands beside the functions that read and write it.

const (
	endpointState   = `paused, failures, created_at, deleted_at, disabled_reason, extra`
	endpointColumns = `tenant, id, not_before, ` + endpointState
)

func endpointFields(e *store.Endpoint) []any {
	return []any{&e.Tenant, &e.ID, (*micros)(&e.NotBefore), &e.Paused, &e.Failures, (*micros)(&e.CreatedAt), (*micros)(&e.DeletedAt), &e.DisabledReason, &e.Extra}
}

// front is the earliest due time of an endpoint's eligible deliveries, and of
// those in flight.
type front struct{ due, expiry int64 }

const (
	turnColumns     = `first_due, first_expiry, turn`
	insertEndpoints = `INSERT INTO {db}outhook_endpoints (` + endpointColumns + `, ` + turnColumns + `) VALUES ?`
)

func endpointRow(e *store.Endpoint, f front) statement {
	deleted := sql.NullInt64{Int64: e.DeletedAt.UnixMicro(), Valid: !e.DeletedAt.IsZero()}
	return tuple[any](e.Tenant, e.ID, e.NotBefore.UnixMicro(), e.Paused, e.Failures, e.CreatedAt.UnixMicro(), deleted, e.DisabledReason, e.Extra,
		f.due, f.expiry, max(e.NotBefore.UnixMicro(), min(f.due, f.expiry)))
}

// eventHeader is all of an event but its payload.
const eventHeader = `seq, tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, created_at, extra`

func eventHeaderFields(e *store.Event) []any {
	return []any{&e.Seq, &e.Tenant, &e.ID, &e.Type, &e.IdempotencyKey, &e.OrderingKey, &e.ContentType, (*micros)(&e.OccurredAt), (*micros)(&e.CreatedAt), &e.Extra}
}

const insertEvents = `INSERT INTO {db}outhook_events (` + eventHeader + `, payload, size, period, position) VALUES ?`

func eventRow(e *store.Event, position int64) statement {
	return tuple[any](seqOrNext(e.Seq), e.Tenant, e.ID, e.Type, e.IdempotencyKey, e.OrderingKey, e.ContentType, e.OccurredAt.UnixMicro(), e.CreatedAt.UnixMicro(),
		e.Extra, e.Payload, len(e.Payload), periodOf(e.CreatedAt), position)
}

// seqOrNext has the server number a row whose Seq is zero.
func seqOrNext(seq int64) sql.NullInt64 { return sql.NullInt64{Int64: seq, Valid: seq != 0} }

const insertLabels = `INSERT INTO {db}outhook_labels (event_seq, tenant, name, value) VALUES ?`

func labelRows(e *store.Event, labels []store.Label) []statement {
	return column(labels, func(l store.Label) statement { return tuple[any](e.Seq, e.Tenant, l.Name, l.Value) })
}

const (
	deliveryState    = `status, due_at, lease, attempts, last_status, last_error, updated_at, extra`
	deliveryColumns  = `seq, event_seq, created_at, id, tenant, endpoint_id, event_id, event_type, ordering_key, ` + deliveryState
	insertDeliveries = `INSERT INTO {db}outhook_deliveries (` + deliveryColumns + `, period, lane, outcome) VALUES ?`
)

func deliveryFields(d *store.Delivery) []any {
	return []any{&d.Seq, &d.EventSeq, (*micros)(&d.CreatedAt), &d.ID, &d.Tenant, &d.EndpointID, &d.EventID, &d.EventType, &d.OrderingKey,
		(*string)(&d.Status), (*micros)(&d.DueAt), &d.Lease, &d.Attempts, &d.LastStatus, &d.LastError, (*micros)(&d.UpdatedAt), &d.Extra}
}

// outcomes are the stored numbers of the finished statuses. The others have 0.
var outcomes = map[store.Status]int{store.StatusSucceeded: 1, store.StatusDead: 2, store.StatusCancelled: 3}

func deliveryRow(d *store.Delivery) statement {
	return tuple[any](seqOrNext(d.Seq), d.EventSeq, d.CreatedAt.UnixMicro(), d.ID, d.Tenant, d.EndpointID, d.EventID, d.EventType, d.OrderingKey,
		string(d.Status), d.DueAt.UnixMicro(), d.Lease, d.Attempts, d.LastStatus, d.LastError, d.UpdatedAt.UnixMicro(), d.Extra,
		periodOf(d.CreatedAt), int64(sqlstore.LaneOf(d.Status, d.OrderingKey)), outcomes[d.Status])
}

func endpointOf(d *store.Delivery) store.Key { return store.Key{Tenant: d.Tenant, ID: d.EndpointID} }

const (
	attemptColumns = `seq, delivery_seq, delivery_id, tenant, endpoint_id, number, started_at, duration, status, error, extra, response`
	insertAttempts = `INSERT INTO {db}outhook_attempts (` + attemptColumns + `) VALUES ?`
)

func attemptFields(a *store.Attempt) []any {
	return []any{&a.Seq, &a.DeliverySeq, &a.DeliveryID, &a.Tenant, &a.EndpointID, &a.Number, (*micros)(&a.StartedAt), (*microseconds)(&a.Duration),
		&a.Status, &a.Error, &a.Extra, &a.Response}
}

func attemptRow(a *store.Attempt) statement {
	return tuple[any](seqOrNext(a.Seq), a.DeliverySeq, a.DeliveryID, a.Tenant, a.EndpointID, a.Number, a.StartedAt.UnixMicro(), a.Duration.Microseconds(),
		a.Status, a.Error, a.Extra, a.Response)
}

// microseconds scans a stored duration.
type microseconds time.Duration

func (m *microseconds) Scan(src any) error {
	var n sql.NullInt64
	err := n.Scan(src)
	*m = microseconds(time.Duration(n.Int64) * time.Microsecond)
	return err
}

// ref names a row by a number. The tenant tells Vitess which shard has it.
type ref struct {
	tenant string
	n      int64
}

func refFields(r *ref) []any { return []any{&r.tenant, &r.n} }

// among matches the rows whose column has one of the refs' numbers.
func among(column string, refs []ref) statement {
	return stmt(`tenant IN ? AND `+column+` IN ?`,
		tuple(distinct(refs, func(r ref) string { return r.tenant })...), tuple(distinct(refs, func(r ref) int64 { return r.n })...))
}

// amongKeys matches the rows whose tenant and column are one of the keys.
func amongKeys(id string, keys []store.Key) statement {
	return stmt(`tenant IN ? AND (?)`, tuple(distinct(keys, func(k store.Key) string { return k.Tenant })...),
		join(column(keys, func(k store.Key) statement { return stmt(`tenant = ? AND `+id+` = ?`, k.Tenant, k.ID) }), " OR "))
}

// deleteFrom deletes through an index. Left to choose, a server scans a small
// table, and then waits for the rows of every open transaction.
func (c *session) deleteFrom(table, index string, where statement) statement {
	if c.vitess {
		return stmt(`DELETE /*+ INDEX(`+table+" `"+index+"`) */ FROM {db}"+table+` WHERE ?`, where)
	}
	return stmt(`DELETE {db}`+table+` FROM {db}`+table+` FORCE INDEX (`+index+`) WHERE ?`, where)
}

// deleteRefs deletes the rows whose indexed column has one of the refs' numbers.
func (c *session) deleteRefs(table, index, column string, refs []ref) []statement {
	return chunked(refs, func(refs []ref) statement { return c.deleteFrom(table, index, among(column, refs)) })
}

// deleteKeys deletes by a primary key of tenant and id. Other is a BIGINT column
// outside that key: if a statement reads only the key, MariaDB may scan the table
// in spite of FORCE INDEX.
func (c *session) deleteKeys(table, id, other string, keys []store.Key) []statement {
	return chunked(keys, func(keys []store.Key) statement {
		return c.deleteFrom(table, "PRIMARY", stmt(`? AND `+other+` <= ?`, amongKeys(id, keys), never))
	})
}

// insertNumbered inserts rows that the server numbers, and returns the numbers.
// Those of one statement are consecutive. The clock must have been read.
func (c *session) insertNumbered(text string, rows []statement, numbers *[]int64) []statement {
	statements := inserts(text, rows)
	for i := range statements {
		n := int64(len(statements[i].args) / len(rows[0].args))
		statements[i].result = func(result sql.Result) error {
			first, err := result.LastInsertId()
			if err == nil && first <= 0 {
				err = fmt.Errorf("mysql: the server did not number a new row; on Vitess, check the VSchema's sequences")
			}
			for j := range n {
				*numbers = append(*numbers, first+j*c.step)
			}
			return err
		}
	}
	return statements
}
