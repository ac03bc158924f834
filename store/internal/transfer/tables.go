package transfer

import (
	"strings"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Table is a table of format 3, with the columns that it has in every database.
type Table struct {
	// Name lacks the prefix that all tables share.
	Name    string
	index   *sqlstore.Index
	columns string
	// size is an expression for the bytes of a row, if a row can be large.
	size string
}

func table(primary *sqlstore.Index, columns, size string) *Table {
	return &Table{Name: strings.TrimPrefix(primary.Table, "outhook_"), index: primary, columns: columns, size: size}
}

// The places of some columns in their rows.
const (
	EventSeq       = 0
	EventPosition  = 1
	OutcomeAttempt = 0
)

const counts = "events, succeeded, dead, attempts"

// The tables that package move tells apart.
var (
	Tenants   = table(sqlstore.Tenants, "tenant, listed, suspended, has_extra, removed_count, removed_position, extra", "length(extra)")
	Endpoints = table(sqlstore.Endpoints, "endpoint, tenant, endpoint_id, version, created_at, deleted_at, notice_at, paused, disabled_cause, disabled_reason, extra, notices",
		"coalesce(length(extra), 0) + coalesce(length(notices), 0)")
	Events = table(sqlstore.Events,
		"seq, position, tenant, created_at, occurred_at, size, id, type, idempotency_key, ordering_key, content_type, labels, extra, payload", "size")
	Deliveries = table(sqlstore.Deliveries, "seq, tenant, endpoint, event_seq, id, ordering_key", "")
	Outcomes   = table(sqlstore.Outcomes,
		"attempt_seq, seq, tenant, endpoint, status, due_at, updated_at, attempts, last_status, body_sum, last_cause, last_error, extra, attempt", "")
	Attempts = table(sqlstore.Attempts, "seq, attempt_seq, tenant, endpoint, attempt", "")
	// Records is not among Tables, since even a node that is idle writes to it.
	Records = table(sqlstore.Records, "name, tenant, expires_at, content", "length(content)")
)

// Tables lists the tables in an order that is stored data.
var Tables = []*Table{
	Tenants,
	table(sqlstore.Routings, "tenant, version", ""),
	Endpoints,
	table(sqlstore.Turns, "endpoint, tenant, endpoint_id, version, active, disabled, troubled_until, day, turn, failures, not_before, first_due, first_seq, "+
		"attempt_seq, in_flight, "+counts+", pace, leases", "length(leases)"),
	table(sqlstore.Marks, "endpoint, seq, tenant, endpoint_id, ordering_key, due_at, day, events", ""),
	Events,
	table(sqlstore.Labels, "tenant, name, value, event_seq", ""),
	Deliveries,
	table(sqlstore.Queue, "seq, tenant, endpoint, event_seq, id, ordering_key, lane, due_at, updated_at, attempts, last_status, body_sum, last_cause, last_error, extra", ""),
	Outcomes,
	table(sqlstore.Unsent, "seq, tenant, endpoint, status", ""),
	Attempts,
	table(sqlstore.Trail, "seq, tenant, created_at, endpoint_id, actor, kind, details", "length(details)"),
	table(sqlstore.Usage, "tenant, day, "+counts, ""),
	table(sqlstore.Tallies, "tenant, tally, day, "+counts, ""),
}

func namesOf(tables []*Table) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	return names
}

// Columns lists the columns that are copied.
func (t *Table) Columns() []string { return strings.Split(t.columns, ", ") }

// key returns the columns of the primary key. MySQL's for marks begins with the tenant.
func (t *Table) key(kind migrate.Kind) string {
	if kind == migrate.MySQL && t.index == sqlstore.Marks {
		return "tenant, " + t.index.Columns
	}
	return t.index.Columns
}

// Insert queues the storing of a page that a [Reader] gave.
func (t *Table) Insert(tx sqlstore.Tx, page sqlstore.Rows) { tx.Insert(t.index, page) }

// DeleteAll queues the removal of every row of a small table.
func (t *Table) DeleteAll(tx sqlstore.Tx) { tx.Run(sqlstore.SQL(`DELETE FROM {db}` + t.index.Table)) }

func (t *Table) scan(row sqlstore.Row, page *sqlstore.Rows) {
	for _, column := range page.Columns {
		switch sqlstore.KindOf(column) {
		case sqlstore.Int:
			page.Add(row.Int())
		case sqlstore.Text:
			page.Add(row.Text())
		case sqlstore.Bytes:
			page.Add(row.Bytes())
		}
	}
}
