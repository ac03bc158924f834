package sqlitedb

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A span is the rows whose seqs differ only in the last 11 bits. The indexes of
// history begin with the span, so that a commit touches few of their pages. The
// price is that a query must visit the spans one by one.
const spanBits = 11

// The tables whose spans have their times recorded in outhook_spans.
const (
	eventsTable     = "outhook_events"
	deliveriesTable = "outhook_deliveries"
)

var timedTables = []string{eventsTable, deliveriesTable}

// The indexes that begin with the span.
var (
	eventHistory     = index{table: eventsTable, name: "outhook_events_history"}
	deliveryHistory  = index{table: deliveriesTable, name: "outhook_deliveries_history"}
	sentDeliveries   = index{table: deliveriesTable, name: "outhook_deliveries_sent", partial: "status = 'succeeded'"}
	unsentDeliveries = index{table: deliveriesTable, name: "outhook_deliveries_unsent", partial: "status IN ('dead', 'cancelled')"}
	attemptHistory   = index{table: "outhook_attempts", name: "outhook_attempts_history"}
)

// spanBeyond returns the SQL for the index's next span after another, or NULL.
// It steps over gaps in the seqs at no cost.
func (x index) spanBeyond(span string, p page) string {
	beyond := "seq >> 11 > "
	if p.descending {
		beyond = "seq >> 11 < "
	}
	return "(SELECT seq >> 11" + x.from(query{conditions: []string{beyond + span}}) + " ORDER BY seq >> 11 " + p.direction() + " LIMIT 1)"
}

// inAnySpan makes the index usable for q, by naming all of its spans.
func (x index) inAnySpan(q query) query {
	q.and(`seq >> 11 IN (WITH RECURSIVE spans (n) AS (
		SELECT -1 UNION ALL SELECT ` + x.spanBeyond("n", everything) + ` FROM spans WHERE n IS NOT NULL) SELECT n FROM spans)`)
	return q
}

// walk returns the SQL that selects the seqs of a page. It visits spans from the
// page's start until it has seen enough matches, and sorts only those.
//
// Worth, if not empty, is a condition on the span n that any match implies.
func (x index) walk(q query, p page, worth string) (string, []any) {
	q = q.within(p)
	before := p.low>>spanBits - 1
	if p.descending {
		before = p.high>>spanBits + 1
	}
	inSpan := q
	inSpan.and("seq >> 11 = n")
	matches := fmt.Sprintf("(SELECT count(*) FROM (SELECT 1%s LIMIT %d))", x.from(inSpan), p.limit)
	if worth != "" {
		matches = "iif(" + worth + ", " + matches + ", 0)"
	}
	// Each row has the span to visit, the one just visited, and the number of
	// matches before and after that visit.
	q.and(fmt.Sprintf(`seq >> 11 IN (WITH RECURSIVE spans (n, visited, had, has) AS (
			SELECT %s, NULL, 0, 0
			UNION ALL SELECT %s, n, has, has + %s FROM spans WHERE n BETWEEN %d AND %d AND has < %d
		) SELECT visited FROM spans WHERE has > had)`,
		x.spanBeyond(fmt.Sprint(before), p), x.spanBeyond("n", p), matches, p.low>>spanBits, p.high>>spanBits, p.limit), inSpan.args...)
	return fmt.Sprintf("SELECT seq%s ORDER BY seq >> 11 %[2]s, seq %[2]s LIMIT %d", x.from(q), p.direction(), p.limit), q.args
}

// skipTo narrows a page to the spans that may have a row created at or after a
// time. Times need not rise with the seq, since clocks can step back.
func (s *session) skipTo(table string, since time.Time, p page) (page, error) {
	if since.IsZero() {
		return p, nil
	}
	var span int64
	err := s.one(`SELECT coalesce(
		(SELECT span FROM outhook_spans WHERE of_table = ?1 AND newest >= ?2 ORDER BY span LIMIT 1),
		(SELECT max(span) + 1 FROM outhook_spans WHERE of_table = ?1), 0)`, []any{table, since.UnixMicro()}, &span)
	p.low = max(p.low, span<<spanBits)
	return p, err
}

// beganBefore is the condition, for walk, that a span of events may have one
// created before a time.
func beganBefore(until time.Time) string {
	return fmt.Sprintf(`NOT EXISTS (SELECT 1 FROM outhook_spans WHERE of_table = '%s' AND span = n AND oldest >= %d)`, eventsTable, until.UnixMicro())
}

// untimedSpan returns the first full span whose times are not recorded, or -1.
func (s *session) untimedSpan(table string) (span int64, err error) {
	err = s.one(fmt.Sprintf(`SELECT coalesce((SELECT seq >> 11 FROM %[1]s
		WHERE seq >= (SELECT coalesce(max(span) + 1, 0) << 11 FROM outhook_spans WHERE of_table = '%[1]s')
		AND seq < (SELECT max(seq) >> 11 << 11 FROM %[1]s) ORDER BY seq LIMIT 1), -1)`, table), nil, &span)
	return span, err
}

// spansAtOnce bounds a call of timeSpans. It is above 1 so that appends catch up
// with spans that earlier releases filled.
const spansAtOnce = 4

// timeSpans records the times of a table's next full spans, and forgets the spans
// that have been removed. It reports whether it has reached the end.
func (s *session) timeSpans(table string) (done bool, err error) {
	err = s.exec(`DELETE FROM outhook_spans WHERE of_table = ? AND span < (SELECT min(seq) >> 11 FROM `+table+`)`, table)
	for n := 0; n < spansAtOnce && err == nil; n++ {
		var span int64
		if span, err = s.untimedSpan(table); err != nil || span < 0 {
			return true, err
		}
		err = s.exec(`INSERT INTO outhook_spans (of_table, span, oldest, newest)
			SELECT ?1, ?2, min(created_at), max(created_at) FROM `+table+` WHERE seq BETWEEN ?2 << 11 AND ((?2 + 1) << 11) - 1`, table, span)
	}
	return false, err
}

// inserted is told the range of seqs that a statement has added to a table.
func (s *session) inserted(table string, first, last int64) (err error) {
	if (first-1)>>spanBits != last>>spanBits {
		_, err = s.timeSpans(table)
	}
	return err
}

// spansAreBehind reports full spans without times, as after an upgrade or a move.
// Listings are right without the times, so a failure only counts as "no".
func (s *Store) spansAreBehind(ctx context.Context) bool {
	return slices.ContainsFunc(timedTables, func(table string) bool {
		span, err := read(ctx, s, func(r *session) (int64, error) { return r.untimedSpan(table) })
		return err == nil && span >= 0
	})
}

// catchUpSpans records all missing times, a few spans in each commit. If it
// fails, later appends carry on.
func (s *Store) catchUpSpans() {
	for _, table := range timedTables {
		for done := false; !done; {
			var err error
			done, err = write(s.closing, s, func(w *session, _ time.Time) (bool, error) { return w.timeSpans(table) })
			if err != nil {
				return
			}
		}
	}
}
