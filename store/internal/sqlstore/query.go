package sqlstore

import (
	"strconv"
	"strings"
)

// Query reads one table, through one index. In its SQL the table is called t.
type Query struct {
	Index *Index
	// Columns is what to select. A column that the table has is not qualified.
	Columns string
	// Keys has the query run once for each of its rows, whose columns the table's must
	// equal. If it has no columns, the query is run once. The answers come in any order,
	// and may be mixed. Without an Order or a limit, a driver may run one query for all.
	Keys Rows
	// Where is a further condition, the same for all keys.
	Where Statement
	// Order lists columns, separated by commas. Each key's rows come in that order.
	Order      string
	Descending bool
	// Grouped groups the rows by the columns of Order.
	Grouped bool
	// Starts has no rows, or one for each key. It holds the first values, in the order of
	// the query, that the leading columns of Order may have together.
	Starts Rows
	// Limit bounds each key's rows, unless it is zero. So does Limits, which is nil or
	// has a positive number for each key.
	Limit  int
	Limits []int
	Lock   Lock
	// Row is called for each row. It does not use the session.
	Row func(Row)
}

// Lock says how a query locks the rows that it returns, in the order of its keys.
type Lock int

// The ways to lock.
const (
	NoLock Lock = iota
	// Wait waits for rows that are locked, and returns them as their holders left them.
	Wait
	// SkipLocked leaves out rows that are locked.
	SkipLocked
)

// Runs returns how many times the query is to be run.
func (q *Query) Runs() int {
	if len(q.Keys.Columns) == 0 {
		return 1
	}
	return q.Keys.Len()
}

// LimitOf returns the limit of one run, or 0 if it has none.
func (q *Query) LimitOf(run int) int {
	if q.Limits != nil {
		return q.Limits[run]
	}
	return q.Limit
}

// Filter returns the conditions that all runs share.
func (q *Query) Filter() Statement { return And(Statement{Text: q.Index.Partial}, q.Where) }

// OrderBy returns the query's clauses for grouping and order, after a space.
func (q *Query) OrderBy() string {
	var clauses string
	if q.Grouped {
		clauses = " GROUP BY " + q.Order
	}
	switch {
	case q.Order == "":
		return ""
	case q.Descending:
		return clauses + " ORDER BY " + strings.ReplaceAll(q.Order, ",", " DESC,") + " DESC"
	}
	return clauses + " ORDER BY " + q.Order
}

// Plain returns one run of the query in SQL that every database understands, given what
// follows FROM. It takes no lock.
func (q *Query) Plain(run int, from string) Statement {
	conditions := []Statement{{Text: "1 = 1"}}
	for i, column := range q.Keys.Columns {
		conditions = append(conditions, SQL(column+" = ?", q.Keys.At(run)[i]))
	}
	if q.Starts.Len() > 0 {
		conditions = append(conditions, startAt(q.Starts.Columns, q.Starts.At(run), q.Descending))
	}
	statement := And(append(conditions, q.Filter())...)
	statement.Text = "SELECT " + q.Columns + " FROM " + from + " WHERE " + statement.Text + q.OrderBy()
	if limit := q.LimitOf(run); limit > 0 {
		statement.Text += " LIMIT " + strconv.Itoa(limit)
	}
	return statement.Each(q.Row)
}

// startAt spells out a comparison of rows, from which MySQL would make no range.
func startAt(columns []string, values []any, descending bool) Statement {
	beyond := columns[0] + " >"
	if descending {
		beyond = columns[0] + " <"
	}
	if len(columns) == 1 {
		return SQL(beyond+"= ?", values[0])
	}
	return SQL(beyond+"= ? AND ("+beyond+" ? OR ?)", values[0], values[0], startAt(columns[1:], values[1:], descending))
}

// selectTogether queues queries of the same columns as one statement, so that they see
// the same moment. Each has at most one key.
func selectTogether(s Session, row func(Row), queries ...Query) {
	parts := make([]Statement, len(queries))
	for i, q := range queries {
		parts[i] = SQL("SELECT * FROM (?) part"+strconv.Itoa(i), s.Build(q))
	}
	s.Run(Join(" UNION ALL ", parts...).Each(row))
}
