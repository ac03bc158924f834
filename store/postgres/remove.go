package postgres

import (
	"context"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// candidate is an event that may be removed.
type candidate struct {
	seq, position int64
	tenant        string
	created       time.Time
	// settled is when its last delivery finished; far off if one has not.
	settled time.Time
	// rows and bytes are what removing it would take away.
	rows, bytes int64
}

// candidates are the first of the events that a query chose.
type candidates struct {
	examined []candidate
	chosen   int
	now      time.Time
}

// examine weighs the events whose Seq the query chosen gives, in its order. It
// stops once it has seen as many rows as one call may remove, or an event that
// was created less than minAge ago, if that is given.
func (s *Store) examine(ctx context.Context, q *query, chosen string, minAge *time.Duration) (c candidates, err error) {
	old := "true"
	if minAge != nil {
		old = `w.created_at <= clock_timestamp() - ` + q.bind(minAge.Microseconds()) + `::bigint * interval '1 microsecond'`
	}
	text := `WITH RECURSIVE chosen AS MATERIALIZED (SELECT ARRAY(` + chosen + `) AS seqs), weighed AS (
			SELECT 0 AS n, 0::bigint AS total, 0::bigint AS seq, 0::bigint AS position, '' COLLATE "C" AS tenant,
				'-infinity'::timestamptz AS created_at, NULL::timestamptz AS settled, 0::bigint AS row_count, 0::bigint AS bytes
			UNION ALL
			SELECT w.n + 1, w.total + d.row_count, e.seq, coalesce(e.position, 0), e.tenant, e.created_at, d.settled, d.row_count, e.bytes + d.bytes
			FROM weighed w, LATERAL (
				SELECT seq, position, tenant, created_at, coalesce(length(payload), 0) AS bytes
				FROM {schema}outhook_events WHERE seq = (SELECT seqs FROM chosen)[w.n + 1] LIMIT 1
			) e, LATERAL (
				SELECT max(coalesce((SELECT updated_at FROM {schema}outhook_outcomes WHERE seq = d.seq), '9999-12-31')) AS settled,
					1 + count(*) + coalesce(sum(a.n), 0)::bigint AS row_count, coalesce(sum(a.bytes), 0)::bigint AS bytes
				FROM {schema}outhook_deliveries d, LATERAL (
					SELECT count(*) AS n, sum(length(response)) AS bytes FROM {schema}outhook_attempts WHERE delivery_seq = d.seq
				) a WHERE d.event_seq = e.seq
			) d
			WHERE w.total < ` + q.bind(sqlstore.MaxRemovedRows) + `::bigint AND ` + old + `
		)
		SELECT seq, position, tenant, created_at, settled, row_count, bytes, (SELECT cardinality(seqs) FROM chosen) FROM weighed WHERE n > 0`
	err = s.transact(ctx, indexOrder, readClock(&c.now), collect(stmt(text, q.args...), &c.examined, func(e *candidate) []any {
		return []any{&e.seq, &e.position, &e.tenant, &e.created, (*zeroIfNull)(&e.settled), &e.rows, &e.bytes, &c.chosen}
	}))
	return c, err
}

// affordable returns the Seq of the first candidates, up to limit, that one call may remove.
func (c *candidates) affordable(limit int) (seqs []int64) {
	var budget sqlstore.Budget
	for _, e := range c.examined {
		if len(seqs) == limit || !budget.Take(e.rows, e.bytes) {
			break
		}
		seqs = append(seqs, e.seq)
	}
	return seqs
}

// deleteDoomed continues a WITH whose table doomed lists events by seq. It
// deletes them and all that hangs on them, and returns them in the table gone.
// A trigger deletes their labels.
const deleteDoomed = `, deliveries AS (
		DELETE FROM {schema}outhook_deliveries WHERE event_seq = ANY (ARRAY(SELECT seq FROM doomed)) RETURNING seq
	), attempts AS (
		DELETE FROM {schema}outhook_attempts WHERE delivery_seq = ANY (ARRAY(SELECT seq FROM deliveries))
	), outcomes AS (
		DELETE FROM {schema}outhook_outcomes WHERE seq = ANY (ARRAY(SELECT seq FROM deliveries))
	), queued AS (
		DELETE FROM {schema}outhook_queue WHERE seq = ANY (ARRAY(SELECT seq FROM deliveries))
	), gone AS (
		DELETE FROM {schema}outhook_events WHERE seq = ANY (ARRAY(SELECT seq FROM doomed)) RETURNING tenant, position
	)`

// deleteEvents returns how many of the events it found.
func deleteEvents(seqs []int64) statement {
	return stmt(`WITH doomed AS (SELECT unnest($1::bigint[]) AS seq)`+deleteDoomed+` SELECT count(*) FROM gone`, seqs)
}
