package sqlitedb

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

func unqualified(text string) string { return strings.ReplaceAll(text, "{db}", "") }

// Run implements [sqlstore.Session].
func (s *session) Run(st sqlstore.Statement) {
	if st.Row == nil {
		s.exec(unqualified(st.Text), st.Args...)
	} else {
		s.each(unqualified(st.Text), st.Args, st.Row)
	}
}

// Now is the store's clock. Only a test replaces it.
var Now = time.Now

// ReadClock implements [sqlstore.Session].
func (s *session) ReadClock(_ string, now *time.Time) {
	*now = Now().Truncate(time.Microsecond).UTC()
}

// SelectMarked implements [sqlstore.Session]. Each step jumps to the next endpoint in the key.
func (s *session) SelectMarked(after sqlstore.Ref, limit int, row func(sqlstore.Row)) {
	s.scan(`WITH RECURSIVE marked (tenant, endpoint_id, endpoint) AS (
			SELECT NULL, NULL, ?
			UNION ALL
			SELECT t.tenant, t.endpoint_id, t.endpoint FROM marked m CROSS JOIN outhook_mark t
			WHERE (t.endpoint, t.seq) = (SELECT endpoint, seq FROM outhook_mark WHERE endpoint > m.endpoint ORDER BY endpoint LIMIT 1)
		) SELECT * FROM marked WHERE tenant IS NOT NULL`, []any{after.N}, reading{row: row, limit: limit, lenient: true})
}

// Select implements [sqlstore.Session].
func (s *session) Select(q sqlstore.Query) { s.selectRows(&q, true) }

func (s *session) selectRows(q *sqlstore.Query, lenient bool) {
	how := reading{row: q.Row, lenient: lenient}
	*q = covered(*q)
	switch runs := q.Runs(); {
	case runs == 0:
	case q.Order != "" || q.LimitOf(0) > 0 || runs == 1:
		text := unqualified(selectText(q))
		// Without a LIMIT, a query that has to sort would keep all its rows.
		if q.Limit > 0 && sorts(q) {
			text += " LIMIT " + strconv.Itoa(q.Limit)
		}
		filter := q.Filter().Args
		var args []any
		for run := 0; run < runs && s.err == nil; run++ {
			args = selectArgs(args[:0], q, run, filter)
			how.limit = q.LimitOf(run)
			s.scan(text, args, how)
		}
	default:
		filter := q.Filter().Args
		for keys := range chunks(q.Keys) {
			s.scan(unqualified(lookupText(q, keys.Len())), append(keys.Values, filter...), how)
		}
	}
	if damaged, ok := errors.AsType[*damagedRow](s.err); ok && damaged.table == "" {
		damaged.table = q.Index.Table
	}
}

// covered lets the index alone answer for a tenant's queue, whose query names the tenant's
// endpoints too.
func covered(q sqlstore.Query) sqlstore.Query {
	if q.Index == sqlstore.QueueByDue && len(q.Keys.Columns) == 1 {
		q.Keys = sqlstore.Rows{}
	}
	return q
}

// sorts reports a query whose index may not have its order.
func sorts(q *sqlstore.Query) bool {
	return !strings.HasSuffix(q.Index.Columns, q.Order) || q.Index == sqlstore.QueueByDue
}

// Build implements [sqlstore.Session].
func (s *session) Build(q sqlstore.Query) sqlstore.Statement {
	q = covered(q)
	text := selectText(&q)
	if limit := q.LimitOf(0); limit > 0 {
		text += " LIMIT " + strconv.Itoa(limit)
	}
	return sqlstore.Statement{Text: text, Args: selectArgs(nil, &q, 0, q.Filter().Args)}
}

// through returns what follows FROM. The planner has no statistics, so it is told the index.
func through(x *sqlstore.Index) string {
	switch {
	case x.Name != "":
		return x.Table + " t INDEXED BY " + x.Table + "_" + x.Name
	case x.Columns == "seq" || x.Columns == "endpoint":
		return x.Table + " t NOT INDEXED"
	}
	return x.Table + " t"
}

// selectText returns the SQL of any run of a query, without its limit.
func selectText(q *sqlstore.Query) string {
	from, order, conditions := through(q.Index), q.OrderBy(), []string{"1"}
	for _, column := range q.Keys.Columns {
		conditions = append(conditions, column+" = ?")
	}
	beyond := " >= "
	if q.Descending {
		beyond = " <= "
	}
	if q.Starts.Len() > 0 {
		conditions = append(conditions, "("+strings.Join(q.Starts.Columns, ", ")+")"+beyond+tuple(len(q.Starts.Columns)))
	}
	if slices.Contains(spanned, q.Index) {
		// Spans are visited in order, and each has its rows in order.
		from = "outhook_span s CROSS JOIN " + from
		conditions = append(conditions, "t.span = s.span")
		if q.Starts.Len() > 0 {
			conditions = append(conditions, "s.start"+beyond+"(SELECT coalesce(max(start), 0) FROM outhook_span WHERE start <= ?)")
		}
		if q.Order != "" {
			order = (&sqlstore.Query{Order: "s.start, " + q.Order, Descending: q.Descending}).OrderBy()
		}
	}
	if filter := q.Filter(); filter.Text != "" {
		conditions = append(conditions, filter.Text)
	}
	return "SELECT " + q.Columns + " FROM " + from + " WHERE " + strings.Join(conditions, " AND ") + order
}

// selectArgs appends the arguments of one run of selectText.
func selectArgs(args []any, q *sqlstore.Query, run int, filter []any) []any {
	if len(q.Keys.Columns) > 0 {
		args = append(args, q.Keys.At(run)...)
	}
	if q.Starts.Len() > 0 {
		args = append(args, q.Starts.At(run)...)
		if slices.Contains(spanned, q.Index) {
			args = append(args, q.Starts.At(run)[0])
		}
	}
	return append(args, filter...)
}

// lookupText returns the SQL that runs a query for n keys at once.
func lookupText(q *sqlstore.Query, n int) string {
	var conditions []string
	for i, column := range q.Keys.Columns {
		conditions = append(conditions, "t."+column+" = k.column"+strconv.Itoa(i+1))
	}
	if filter := q.Filter(); filter.Text != "" {
		conditions = append(conditions, filter.Text)
	}
	return "SELECT " + q.Columns + " FROM (VALUES " + tuples(n, len(q.Keys.Columns)) + ") k CROSS JOIN " + through(q.Index) +
		" WHERE " + strings.Join(conditions, " AND ")
}

func tuple(width int) string { return "(?" + strings.Repeat(",?", width-1) + ")" }

func tuples(n, width int) string { return tuple(width) + strings.Repeat(","+tuple(width), n-1) }

// chunks divides rows among statements of a few sizes, so that few have to be prepared.
func chunks(rows sqlstore.Rows) iter.Seq[sqlstore.Rows] {
	return func(yield func(sqlstore.Rows) bool) {
		done := 0
		for _, size := range [...]int{32, 8, 2, 1} {
			for ; done+size <= rows.Len(); done += size {
				if !yield(rows.Slice(done, done+size)) {
					return
				}
			}
		}
	}
}
