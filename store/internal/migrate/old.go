package migrate

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// This file reads formats 1 and 2. Labels are also in each event's Extra, and the other
// tables that it leaves out are indexes of the rest.

// fenced begins the name of an old table once it has been renamed.
const fenced = "old_"

// oldTables has those of every kind of database.
var oldTables = []string{
	"tenants", "endpoints", "turns", "markers", "events", "keys", "labels", "positions", "spans", "deliveries", "queue", "outcomes", "attempts",
}

func oldAmong(tables []string) (old []string) {
	for _, table := range oldTables {
		for _, name := range []string{table, fenced + table} {
			if slices.Contains(tables, name) {
				old = append(old, name)
			}
		}
	}
	return old
}

// rootsAmong returns those of the old tables from which every record hangs.
func rootsAmong(old []string) []string {
	return slices.DeleteFunc(slices.Clone(old), func(table string) bool {
		return !slices.Contains([]string{"tenants", "endpoints", "events"}, strings.TrimPrefix(table, fenced))
	})
}

// oldFormat lists the records of one database. Each listing has the columns that
// the function for its type scans.
type oldFormat struct {
	tenants, endpoints, events, deliveries, attempts Listing
	// removals has, by table, statements that remove its rows up to a Seq once they are
	// copied. SQLite needs them: it would keep a table in memory while dropping it, and
	// its file would stay twice as large.
	removals map[string][]string
}

func oldFormatOf(kind Kind, tables []string) oldFormat {
	micros, flag := kind.microsOf, kind.flagOf
	endpoint := `tenant, id, disabled_reason, ` + flag("paused") + `, failures, ` + micros("created_at") +
		`, coalesce(` + micros("deleted_at") + `, ` + strconv.FormatInt(time.Time{}.UnixMicro(), 10) + `), extra, `
	event := `seq, tenant, id, type, idempotency_key, ordering_key, content_type, ` + micros("occurred_at") + `, ` + micros("created_at") + `, extra, payload, `
	delivery := `seq, tenant, id, event_seq, event_id, event_type, ordering_key, ` + micros("created_at") + `, status, ` + micros("due_at") +
		`, lease, attempts, last_status, last_error, ` + micros("updated_at") + `, extra, `
	attempt := `seq, number, ` + micros("started_at") + `, duration, status, error, extra, response, `

	f := oldFormat{
		tenants:    Listing{From: `{db}outhook_old_tenants`, Key: "tenant", Size: `length(extra)`, Columns: `tenant, ` + flag("suspended") + `, extra, removed_count, removed_position`},
		endpoints:  Listing{From: `{db}outhook_old_endpoints t`, Key: "tenant, id", Size: `length(extra)`, Columns: endpoint + micros("not_before")},
		events:     Listing{From: `{db}outhook_old_events t`, Key: "seq", Size: `length(payload)`},
		deliveries: Listing{From: `{db}outhook_old_deliveries t`, Key: "seq", Columns: delivery + `endpoint_id`},
		attempts:   Listing{From: `{db}outhook_old_attempts t`, Key: "seq", Columns: attempt + `delivery_seq, tenant, endpoint_id`},
	}
	switch kind {
	case SQLite:
		const ofEndpoint = ` FROM outhook_old_endpoints WHERE ref = t.endpoint)`
		f.endpoints.Columns = endpoint + `(SELECT ` + micros("not_before") + ` FROM outhook_old_turns WHERE endpoint = t.ref)`
		f.events.Columns = event + `0`
		f.removals = map[string][]string{
			"events":     {`DELETE FROM outhook_old_events WHERE seq <= ?`},
			"deliveries": {`DELETE FROM outhook_old_deliveries WHERE seq <= ?`},
			"attempts":   {`DELETE FROM outhook_old_attempts WHERE seq <= ?`},
		}
		if slices.Contains(tables, fenced+"positions") {
			f.events.Columns = event + `(SELECT position FROM outhook_old_positions WHERE seq = t.seq)`
			f.removals["events"] = append(f.removals["events"],
				`DELETE FROM outhook_old_positions WHERE seq <= ?`, `DELETE FROM outhook_old_labels WHERE event_seq <= ?`)
		}
		f.deliveries.Columns = delivery + `(SELECT id` + ofEndpoint
		f.attempts.Columns = attempt + `delivery, (SELECT tenant` + ofEndpoint + `, (SELECT id` + ofEndpoint
	case PostgreSQL:
		const state = `SELECT status, due_at, lease, attempts, last_status, last_error, updated_at, extra`
		f.events.Columns = event + `position`
		f.deliveries.From += ` CROSS JOIN LATERAL (` + state + ` FROM {db}outhook_old_outcomes WHERE seq = t.seq
			UNION ALL ` + state + ` FROM {db}outhook_old_queue WHERE seq = t.seq LIMIT 1) s`
		f.attempts.Key = "endpoint_id, tenant, seq"
	case MySQL:
		f.events.Size = `size`
		f.events.Columns = event + `NULLIF(position, ` + strconv.FormatInt(sqlstore.Never, 10) + `)`
	}
	return f
}

// microsOf returns an expression for an old column of times, in microseconds since 1970.
func (k Kind) microsOf(column string) string {
	switch k {
	case SQLite:
		// Text that someone has put in its place must not stop the upgrade.
		return `CAST(` + column + ` AS INTEGER)`
	case PostgreSQL:
		// Before version 14 an epoch is a float, which holds only the seconds exactly.
		return `extract(epoch FROM date_trunc('second', ` + column + `))::bigint * 1000000 + extract(microseconds FROM ` + column + `)::bigint % 1000000`
	default:
		return column
	}
}

// flagOf returns an expression for an old column of booleans, as 0 or 1.
func (k Kind) flagOf(column string) string {
	if k == PostgreSQL {
		return column + `::int::bigint`
	}
	return column + ` <> 0`
}

func scanTime(r sqlstore.Row) time.Time { return time.UnixMicro(r.Int()).UTC() }

type oldTenant struct {
	store.Tenant
	removed store.Removed
}

// Go evaluates the calls in each of these literals from left to right.

func scanTenant(r sqlstore.Row) oldTenant {
	return oldTenant{
		store.Tenant{ID: r.Text(), Settings: store.Settings{Suspended: r.Int() != 0, Extra: r.Bytes()}},
		store.Removed{Count: r.Int(), Position: r.Int()},
	}
}

func scanEndpoint(r sqlstore.Row) store.Endpoint {
	e := store.Endpoint{Tenant: r.Text(), ID: r.Text(), DisabledReason: r.Text(), Paused: r.Int() != 0}
	e.Failures = int(r.Int())
	e.CreatedAt = scanTime(r)
	e.DeletedAt = scanTime(r)
	e.Extra = r.Bytes()
	e.NotBefore = scanTime(r)
	return e
}

// scanEvent gives position 0 to an event that has none, or whose Seq stands for it.
func scanEvent(r sqlstore.Row) store.FeedEvent {
	return store.FeedEvent{
		Event: store.Event{
			Seq: r.Int(), Tenant: r.Text(), ID: r.Text(), Type: r.Text(), IdempotencyKey: r.Text(), OrderingKey: r.Text(), ContentType: r.Text(),
			OccurredAt: scanTime(r), CreatedAt: scanTime(r), Extra: r.Bytes(), Payload: r.Bytes(),
		},
		Position: r.Int(),
	}
}

func scanDelivery(r sqlstore.Row) store.Delivery {
	return store.Delivery{
		Seq: r.Int(), Tenant: r.Text(), ID: r.Text(), EventSeq: r.Int(), EventID: r.Text(), EventType: r.Text(), OrderingKey: r.Text(), CreatedAt: scanTime(r),
		Status: store.Status(r.Text()), DueAt: scanTime(r), Lease: r.Int(), Attempts: int(r.Int()), LastStatus: int(r.Int()), LastError: r.Text(),
		UpdatedAt: scanTime(r), Extra: r.Bytes(), EndpointID: r.Text(),
	}
}

// scanAttempt leaves out the DeliveryID, which format 3 does not store with an attempt.
func scanAttempt(r sqlstore.Row) store.Attempt {
	return store.Attempt{
		Seq: r.Int(), Number: int(r.Int()), StartedAt: scanTime(r), Duration: time.Duration(r.Int()) * time.Microsecond, Status: int(r.Int()), Error: r.Text(),
		Extra: r.Bytes(), Response: r.Bytes(), DeliverySeq: r.Int(), Tenant: r.Text(), EndpointID: r.Text(),
	}
}
