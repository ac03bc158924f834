package sqlitedb

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Each list of columns stands beside the function that says where they go.
//
// SQLite lets anyone store text in a column of integers. A CAST makes a number
// of it, so that one damaged row does not fail calls that are about other
// endpoints too. Only the deliveries of a view are read as they are.

const endpointColumns = `p.ref, p.tenant, p.id, p.disabled_reason, p.paused <> 0, CAST(p.failures AS INTEGER),
	CAST(p.created_at AS INTEGER), CAST(p.deleted_at AS INTEGER), p.extra,
	CAST(t.not_before AS INTEGER), coalesce(CAST(t.turn AS INTEGER), 0x7fffffffffffffff), CAST(t.written_at AS INTEGER)
	FROM outhook_endpoints p JOIN outhook_turns t ON t.endpoint = p.ref`

// endpointRow is an endpoint with what the store keeps beside it.
type endpointRow struct {
	store.Endpoint
	ref  int64
	turn int64
	// writtenAt is when an update or a put last wrote the turn.
	writtenAt int64
	// head is nil until an update has read it.
	head   *queueHead
	tenant *cachedTenant
}

// noTurn stands for NULL, and is later than any turn.
const noTurn = math.MaxInt64

func endpointFields(e *endpointRow) []any {
	return []any{&e.ref, &e.Tenant, &e.ID, &e.DisabledReason, &e.Paused, &e.Failures,
		(*micros)(&e.CreatedAt), (*micros)(&e.DeletedAt), &e.Extra, (*micros)(&e.NotBefore), &e.turn, &e.writtenAt}
}

const (
	eventHeadColumns = `e.seq, e.tenant, e.id, e.type, e.idempotency_key, e.ordering_key, e.content_type,
		CAST(e.occurred_at AS INTEGER), CAST(e.created_at AS INTEGER), e.extra`
	eventColumns = eventHeadColumns + `, e.payload`
)

func eventFields(e *store.Event) []any {
	return []any{&e.Seq, &e.Tenant, &e.ID, &e.Type, &e.IdempotencyKey, &e.OrderingKey, &e.ContentType,
		(*micros)(&e.OccurredAt), (*micros)(&e.CreatedAt), &e.Extra, &e.Payload}
}

// These leave out the tenant and the endpoint, which an update knows.
const (
	deliveryColumns = `d.seq, d.id, d.event_seq, d.event_id, d.event_type, d.ordering_key, d.created_at,
		d.status, d.due_at, d.lease, d.attempts, d.last_status, d.last_error, d.updated_at, d.extra`
	listedDeliveryColumns = `d.seq, d.id, d.event_seq, d.event_id, d.event_type, d.ordering_key, CAST(d.created_at AS INTEGER),
		d.status, CAST(d.due_at AS INTEGER), d.lease, d.attempts, d.last_status, d.last_error, CAST(d.updated_at AS INTEGER), d.extra`
)

func deliveryFields(d *store.Delivery) []any {
	return []any{&d.Seq, &d.ID, &d.EventSeq, &d.EventID, &d.EventType, &d.OrderingKey, (*micros)(&d.CreatedAt),
		(*string)(&d.Status), (*micros)(&d.DueAt), &d.Lease, &d.Attempts, &d.LastStatus, &d.LastError, (*micros)(&d.UpdatedAt), &d.Extra}
}

// micros scans a time from microseconds since 1970, and the zero time from NULL.
type micros time.Time

func (m *micros) Scan(src any) error {
	switch n := src.(type) {
	case nil:
		*m = micros{}
	case int64:
		*m = micros(time.UnixMicro(n).UTC())
	default:
		return fmt.Errorf("a time is stored as %T, not as an integer", src)
	}
	return nil
}

// nullable makes an argument that is NULL when n is the given stand-in.
func nullable(n, null int64) any {
	if n == null {
		return nil
	}
	return n
}

func timeOrNull(t time.Time) any { return nullable(t.UnixMicro(), time.Time{}.UnixMicro()) }

func laneOrNull(lane sqlstore.Lane) any { return nullable(int64(lane), int64(sqlstore.Finished)) }

// list makes the argument of json_each, which is how a query takes a list.
func list[T string | int64](values []T) string {
	if len(values) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(values) // strings and integers always encode
	return string(text)
}
