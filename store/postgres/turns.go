package postgres

import (
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// misplacedRows selects the rows of ordering key k (t, e, key) that must swap
// lanes 1 and 2, for its head to be eligible and no other row. The head is the
// row in flight, or else the earliest event. The first two rows of the index are
// enough: the present head if any, and its only rival.
//
// Appends cannot decide this, as the row ahead may finish before they commit.
const misplacedRows = `SELECT seq, due_at FROM (
		SELECT *, row_number() OVER (ORDER BY lane <> 0, event_seq) AS place FROM (
			SELECT seq, lane, event_seq, due_at FROM {schema}outhook_queue
			WHERE ordering_key = k.key AND tenant = k.t AND endpoint_id = k.e AND ordering_key <> '' ORDER BY lane, event_seq LIMIT 2
		) first_two
	) placed WHERE lane NOT IN (0, place)`

// elect gives a head to each ordering key that the endpoints have noted.
func elect(held []*locked) []statement {
	var tenants, ids, keys []string
	for _, l := range held {
		slices.Sort(l.keys)
		for _, key := range slices.Compact(l.keys) {
			tenants, ids, keys = append(tenants, l.target.Tenant), append(ids, l.target.ID), append(keys, key)
			l.floors.due = time.Time{} // a new head may have been due for long
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return []statement{stmt(`UPDATE {schema}outhook_queue SET lane = 3 - lane WHERE seq = ANY (ARRAY(
		SELECT c.seq FROM unnest($1::text[], $2::text[], $3::text[]) k (t, e, key), LATERAL (`+misplacedRows+`) c))`, tenants, ids, keys)}
}

// endpointRow is an endpoint to write. Its floors are read when the statement is built.
type endpointRow struct {
	*store.Endpoint
	floors *floors
}

// row is the endpoint as it was read.
func (l *locked) row() endpointRow { return endpointRow{&l.view.Endpoint, &l.floors} }

// upsertEndpoints is an upsert also where the rows exist, because an update with
// a join could be planned as a pass over the whole table.
const upsertEndpoints = `INSERT INTO {schema}outhook_endpoints
		(tenant, id, disabled_reason, paused, failures, created_at, deleted_at, not_before, extra, first_due, first_expiry, expiry_xid, turn)
	SELECT e.tenant, e.id, disabled_reason, paused, failures, created_at, nullif(deleted_at, $12::timestamptz), not_before, extra,
		q.first_due, q.first_expiry, pg_current_xact_id()::xid,
		CASE WHEN least(q.first_due, q.first_expiry) IS NOT NULL THEN greatest(not_before, least(q.first_due, q.first_expiry)) END
	FROM unnest($1::text[], $2::text[], $3::text[], $4::boolean[], $5::bigint[], $6::timestamptz[], $7::timestamptz[], $8::timestamptz[], $9::bytea[], $10::timestamptz[], $11::timestamptz[])
		e (tenant, id, disabled_reason, paused, failures, created_at, deleted_at, not_before, extra, due, expiry),
	LATERAL (SELECT
		(SELECT due_at FROM {schema}outhook_queue WHERE tenant = e.tenant AND endpoint_id = e.id AND lane = 1 AND due_at >= e.due ORDER BY due_at LIMIT 1) AS first_due,
		(SELECT due_at FROM {schema}outhook_queue WHERE tenant = e.tenant AND endpoint_id = e.id AND lane = 0 AND due_at >= e.expiry ORDER BY due_at LIMIT 1) AS first_expiry
		OFFSET 0
	) q
	ON CONFLICT (tenant, id) DO UPDATE SET
		(disabled_reason, paused, failures, created_at, deleted_at, not_before, first_due, first_expiry, expiry_xid, turn) = (
			excluded.disabled_reason, excluded.paused, excluded.failures, excluded.created_at, excluded.deleted_at,
			excluded.not_before, excluded.first_due, excluded.first_expiry, excluded.expiry_xid, excluded.turn)`

// saveEndpoints creates or replaces endpoints, and works out their turns afresh.
func saveEndpoints(rows []endpointRow) statement {
	return stmt(upsertEndpoints+`, extra = excluded.extra`, endpointArgs(rows, column(rows, func(e endpointRow) []byte { return e.Extra }))...)
}

// saveTurns is saveEndpoints for locked endpoints whose Extra, which may be
// large, stays as it is.
func saveTurns(rows []endpointRow) statement {
	return stmt(upsertEndpoints, endpointArgs(rows, make([][]byte, len(rows)))...)
}

func endpointArgs(rows []endpointRow, extras [][]byte) []any {
	return []any{
		column(rows, func(e endpointRow) string { return e.Tenant }),
		column(rows, func(e endpointRow) string { return e.ID }),
		column(rows, func(e endpointRow) string { return e.DisabledReason }),
		column(rows, func(e endpointRow) bool { return e.Paused }),
		column(rows, func(e endpointRow) int64 { return int64(e.Failures) }),
		column(rows, func(e endpointRow) time.Time { return e.CreatedAt }),
		column(rows, func(e endpointRow) time.Time { return e.DeletedAt }),
		column(rows, func(e endpointRow) time.Time { return e.NotBefore }),
		extras,
		column(rows, func(e endpointRow) time.Time { return e.floors.due }),
		column(rows, func(e endpointRow) time.Time { return e.floors.expiry }),
		time.Time{},
	}
}
