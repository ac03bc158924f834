package sqlitedb

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// A span is a range of numbers whose rows were written at about the same time. The indexes
// of history begin with it, so that a commit touches few of their pages. The price is that
// a query must visit the spans one by one.

// spanRows is how many rows, of all tables together, fill a span.
const spanRows = 6144

// spanned lists the indexes that begin with the span.
var spanned = []*sqlstore.Index{
	sqlstore.EventsUnplaced, sqlstore.DeliveriesByTenant, sqlstore.DeliveriesByEndpoint, sqlstore.OutcomesByAttempt, sqlstore.AttemptsByEndpoint,
}

// spannedBy has the column that decides the span of each of their tables.
var spannedBy = map[*sqlstore.Index]string{
	sqlstore.Events: "seq", sqlstore.Deliveries: "seq", sqlstore.Outcomes: "attempt_seq", sqlstore.Attempts: "attempt_seq",
}

// counter is the row of outhook_counter, and the last span.
type counter struct{ highest, rows, start, span int64 }

// count returns the transaction's counter, which saveCounter writes.
func (s *session) count() *counter {
	if s.counter != nil {
		return s.counter
	}
	c := &counter{}
	s.each(`SELECT highest, span_rows, start, span FROM outhook_counter, outhook_span WHERE start = (SELECT max(start) FROM outhook_span)`, nil,
		func(r sqlstore.Row) { *c = counter{r.Int(), r.Int(), r.Int(), r.Int()} })
	if s.err == nil {
		s.counter = c
	}
	return c
}

func (s *session) saveCounter() {
	if c := s.counter; c != nil {
		s.exec(`UPDATE outhook_counter SET highest = ?, span_rows = ?`, c.highest, c.rows)
	}
}

// next returns a number above all that rows have had. It keeps up with the clock, so that
// it does not fall when a backup is restored.
func (c *counter) next(now time.Time) int64 { return max(c.highest+1, now.UnixMicro()) }

// withSpans adds the column span to new rows, if their table has one.
func (s *session) withSpans(primary *sqlstore.Index, rows sqlstore.Rows) sqlstore.Rows {
	column, ok := spannedBy[primary]
	if !ok {
		return rows
	}
	at, spans := slices.Index(rows.Columns, column), sqlstore.NewRows("span")
	for i := range rows.Len() {
		spans.Add(s.spanOf(rows.At(i)[at].(int64)))
	}
	return rows.Beside(spans)
}

// spanOf returns the span of a new row. A span starts only above every number so far, so
// that no row's span ever changes.
func (s *session) spanOf(n int64) int64 {
	c := s.count()
	if n < c.start {
		return s.number(`SELECT span FROM outhook_span WHERE start <= ? ORDER BY start DESC LIMIT 1`, n)
	}
	if n > c.highest && c.rows >= spanRows {
		*c = counter{start: n, span: c.span + 1}
		s.exec(`INSERT INTO outhook_span (start, span) VALUES (?, ?)`, c.start, c.span)
	}
	c.highest = max(c.highest, n)
	c.rows++
	return c.span
}

// emptySpan is the condition that a span s, other than the first and the last, has no rows.
const emptySpan = `start > 0 AND start < (SELECT max(start) FROM outhook_span)
	AND NOT EXISTS (SELECT 1 FROM outhook_event INDEXED BY outhook_event_by_unplaced WHERE span = s.span AND position = 0)
	AND NOT EXISTS (SELECT 1 FROM outhook_delivery WHERE span = s.span)
	AND NOT EXISTS (SELECT 1 FROM outhook_outcome WHERE span = s.span AND attempt_seq > 0)
	AND NOT EXISTS (SELECT 1 FROM outhook_attempt WHERE span = s.span)`

// dropEmptySpans spares queries the spans whose rows have been removed. It searches
// without the write lock.
func (db *Database) dropEmptySpans(ctx context.Context) error {
	if !db.removedEvents.Swap(false) {
		return nil
	}
	var starts []int64
	err := db.read(ctx, db.listings, func(s *session) error {
		s.each(`SELECT start FROM outhook_span s WHERE `+emptySpan, nil, func(r sqlstore.Row) { starts = append(starts, r.Int()) })
		return nil
	})
	if err != nil || len(starts) == 0 {
		return err
	}
	return db.write(ctx, func(w *session) error {
		for _, start := range starts {
			w.exec(`DELETE FROM outhook_span AS s WHERE start = ? AND `+emptySpan, start)
		}
		return nil
	})
}
