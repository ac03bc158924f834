package postgres

import (
	"context"
	"math"

	"github.com/outhook/outhook/store"
)

// FindEvents implements [store.Finder].
func (s *Store) FindEvents(ctx context.Context, fq store.FindQuery) ([]store.Event, error) {
	var q query
	var seqs string
	if fq.ID != "" {
		q.tenant(fq.Tenant, fq.AllTenants)
		q.and("id = ? AND seq + 0 < ?", fq.ID, before(fq.After))
		seqs = `SELECT seq FROM {schema}outhook_events` + q.where() + ` ORDER BY seq + 0 DESC LIMIT ` + q.bind(fq.Limit)
	} else {
		seqs = q.labelled(fq)
	}
	return list(ctx, s, indexOrder, stmt(`SELECT `+eventHead+`, NULL::bytea FROM unnest(ARRAY(`+seqs+`)) found (seq),
		LATERAL (SELECT * FROM {schema}outhook_events WHERE seq = found.seq LIMIT 1) e`, q.args...), eventFields)
}

// before turns the cursor of a descending list into a bound.
func before(after int64) int64 {
	if after == 0 {
		return math.MaxInt64
	}
	return after
}

// labelled returns a query for the Seq of the events that have all the labels.
// It walks the index of the label that looks rarest, and looks the others up.
func (q *query) labelled(fq store.FindQuery) string {
	names, values := labelColumns(fq.Labels)
	wanted := `unnest(` + q.bind(names) + `::text[], ` + q.bind(values) + `::text[]) w (name, value)`
	of, order := `event_seq < `+q.bind(before(fq.After)), `value DESC, event_seq DESC`
	if fq.AllTenants {
		of += ` AND value = ANY (ARRAY[w.value])`
	} else {
		of, order = of+` AND value = w.value AND tenant = ANY (`+q.bind([]string{fq.Tenant})+`::text[])`, `tenant DESC, event_seq DESC`
	}
	events := `SELECT event_seq FROM {schema}outhook_labels WHERE name = w.name AND ` + of + ` ORDER BY ` + order
	return `SELECT event_seq FROM (
			SELECT * FROM ` + wanted + ` ORDER BY (SELECT count(*) FROM (` + events + ` LIMIT ` + q.bind(min(1000, 1000*(len(names)-1))) + `) some_events) LIMIT 1
		) w, LATERAL (` + events + ` OFFSET 0) l
		WHERE (SELECT bool_and(w.value IS NOT DISTINCT FROM (SELECT value FROM {schema}outhook_labels WHERE event_seq = l.event_seq AND name = w.name)) FROM ` + wanted + `)
		LIMIT ` + q.bind(fq.Limit)
}
