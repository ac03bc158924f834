package sqlstore

import (
	"math"
	"strings"
)

// The tables of format 3. The SQLite store's migration 003 lists their columns and says
// what each is for. Every table has a tenant, and no column but bytes is ever NULL.

// Index is a way into a table. A driver may serve several with one of its own.
type Index struct {
	Table string
	// Name is empty for the primary key, and otherwise follows the table's in the index's name.
	Name string
	// Columns are those that the index needs. A query's other keys only filter. In particular
	// an Update or a Delete may ignore the tenant, if that is not among these.
	Columns string
	// Partial is a condition that every query through the index has.
	Partial string
}

// Has reports whether a column is among the index's.
func (x *Index) Has(column string) bool {
	for own := range strings.SplitSeq(x.Columns, ", ") {
		if own == column {
			return true
		}
	}
	return false
}

// Needed leaves the tenant out of keys whose rows the index finds without it.
func (x *Index) Needed(keys Rows) Rows {
	if keys.Columns[0] != "tenant" || x.Has("tenant") {
		return keys
	}
	rest := Rows{Columns: keys.Columns[1:], Values: make([]any, 0, len(keys.Values)-keys.Len())}
	for i := range keys.Len() {
		rest.Add(keys.At(i)[1:]...)
	}
	return rest
}

func primary(table, columns string) *Index {
	return &Index{Table: "outhook_" + table, Columns: columns}
}

func (x *Index) by(name, columns, partial string) *Index {
	return &Index{Table: x.Table, Name: "by_" + name, Columns: columns, Partial: partial}
}

// The indexes. A table's own name stands for its primary key.
var (
	Records         = primary("record", "name")
	RecordsByExpiry = Records.by("expiry", "expires_at", "")

	Tenants          = primary("tenant", "tenant")
	TenantsSuspended = Tenants.by("suspension", "tenant", "suspended = 1")
	TenantsWithExtra = Tenants.by("extra", "tenant", "has_extra = 1")

	Routings = primary("routing", "tenant")

	Endpoints           = primary("endpoint", "endpoint")
	EndpointsByID       = Endpoints.by("id", "tenant, endpoint_id", "")
	EndpointsByNotice   = Endpoints.by("notice", "notice_at", "")
	EndpointsByDeletion = Endpoints.by("deletion", "deleted_at", "")

	Turns          = primary("turn", "endpoint")
	TurnsByID      = Turns.by("id", "tenant, endpoint_id", "")
	TurnsByTurn    = Turns.by("turn", "turn, endpoint", "")
	TurnsByTrouble = Turns.by("trouble", "troubled_until", "")
	TurnsByDay     = Turns.by("day", "day, tenant", "")

	Marks = primary("mark", "endpoint, seq")

	Events = primary("event", "seq")
	// A query through these two selects only "tenant, seq", and has nothing but keys.
	EventsByID  = Events.by("id", "id, tenant", "")
	EventsByKey = Events.by("key", "idempotency_key, tenant", "idempotency_key <> ''")
	// An event is unplaced until it has a position.
	EventsUnplaced   = Events.by("unplaced", "tenant, seq", "position = 0")
	EventsPlaced     = Events.by("placed", "tenant, seq", "position > 0")
	EventsByPosition = Events.by("position", "tenant, position", "position > 0")

	Labels        = primary("label", "tenant, name, value, event_seq")
	LabelsByValue = Labels.by("value", "name, value, event_seq", "")

	Deliveries           = primary("delivery", "seq")
	DeliveriesByID       = Deliveries.by("id", "id", "")
	DeliveriesByEvent    = Deliveries.by("event", "event_seq", "")
	DeliveriesByTenant   = Deliveries.by("tenant", "tenant, seq", "")
	DeliveriesByEndpoint = Deliveries.by("endpoint", "endpoint, seq", "")

	Queue      = primary("pending", "seq")
	QueueByDue = Queue.by("due", "endpoint, lane, due_at, seq", "")
	QueueByKey = Queue.by("key", "endpoint, ordering_key, lane, event_seq", "ordering_key <> ''")

	Outcomes          = primary("outcome", "seq")
	OutcomesByAttempt = Outcomes.by("attempt", "endpoint, attempt_seq", "attempt_seq > 0")

	Unsent           = primary("unsent", "seq")
	UnsentByStatus   = Unsent.by("status", "status, seq", "")
	UnsentByTenant   = Unsent.by("tenant", "tenant, status, seq", "")
	UnsentByEndpoint = Unsent.by("endpoint", "endpoint, status, seq", "")

	Attempts           = primary("attempt", "seq, attempt_seq")
	AttemptsByEndpoint = Attempts.by("endpoint", "endpoint, attempt_seq", "")

	Trail           = primary("trail", "seq")
	TrailByTenant   = Trail.by("tenant", "tenant, seq", "")
	TrailByEndpoint = Trail.by("endpoint", "tenant, endpoint_id, seq", "")
	TrailByTime     = Trail.by("time", "created_at", "")

	Usage      = primary("usage", "tenant, day")
	UsageByDay = Usage.by("day", "day, tenant", "")

	Tallies = primary("tally", "tenant, tally")
)

// Kind is the type of a column's values.
type Kind int

// The kinds, whose values are an int64, a string and a []byte.
const (
	Int Kind = iota
	Text
	Bytes
)

// KindOf returns the kind of a column, which is the same in every table that has it.
func KindOf(column string) Kind {
	switch column {
	case "tenant", "endpoint_id", "name", "value", "type", "idempotency_key", "ordering_key", "content_type",
		"disabled_reason", "disabled_cause", "last_error", "last_cause", "actor", "kind":
		return Text
	case "id", "extra", "content", "notices", "pace", "leases", "labels", "payload", "attempt", "details":
		return Bytes
	}
	return Int
}

// Never is the time of what does not happen. Times are microseconds since 1970.
const Never int64 = math.MaxInt64

// Ref names a row by its tenant, which says where it is, and its number.
type Ref struct {
	Tenant string
	N      int64
}
