package postgres

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// query collects conditions, whose values are always bound.
type query struct {
	conditions []string
	args       []any
}

// bind returns the placeholder for a value.
func (q *query) bind(value any) string {
	q.args = append(q.args, value)
	return "$" + strconv.Itoa(len(q.args))
}

// and adds a condition in which each ? stands for one of args.
func (q *query) and(condition string, args ...any) {
	for _, arg := range args {
		condition = strings.Replace(condition, "?", q.bind(arg), 1)
	}
	q.conditions = append(q.conditions, condition)
}

// equal filters on a column unless value is empty.
func (q *query) equal(column, value string) {
	if value != "" {
		q.and(column+" = ?", value)
	}
}

func (q *query) tenant(tenant string, all bool) {
	if all {
		q.and("true")
	} else {
		q.and("tenant = ?", tenant)
	}
}

func (q *query) where() string { return " WHERE " + strings.Join(q.conditions, " AND ") }

// leading filters on the first column of the index that is to be read. Given
// a plain equality, the planner would drop the column from ORDER BY, and might
// walk the primary key over everybody's rows in the hope of early matches.
func (q *query) leading(column, value string) {
	q.and(column+" = ANY (?::text[])", []string{value})
}

// pager writes the end of a listing that is ordered by seq.
type pager struct{ direction, limit string }

// page adds the condition for a cursor.
func (q *query) page(after int64, descending bool, limit int) pager {
	beyond, direction := "seq > ?", " ASC"
	if descending {
		beyond, direction = "seq < ?", " DESC"
	}
	if after != 0 {
		q.and(beyond, after)
	}
	return pager{direction, q.bind(limit)}
}

// orderBy orders by the columns, in the listing's direction, and limits the rows.
func (p pager) orderBy(columns ...string) string {
	return " ORDER BY " + strings.Join(columns, p.direction+", ") + p.direction + " LIMIT " + p.limit
}

// period adds conditions that hold for the numbers of all rows created from
// since and before until, of which either may be zero. The rows are those of
// table that meet the condition among, and number is their indexed column.
//
// Each search steps from block to block until it finds one that reaches into the
// period, and takes the bound from that block's rows.
func (q *query) period(table, among, number string, since, until time.Time) {
	block := `(` + number + ` >> ` + blockBits + `)`
	rows := ` FROM ` + table + ` WHERE ` + among
	bound := func(extreme, inPeriod, beyond, order string) string {
		first := `SELECT ` + block + ` AS block, ` + inPeriod + ` AS reached` + rows
		return `(WITH RECURSIVE blocks AS (
				(` + first + ` ORDER BY ` + order + ` LIMIT 1)
				UNION ALL
				SELECT next.* FROM blocks b, LATERAL (` + first + ` AND ` + block + beyond + `b.block ORDER BY ` + order + ` LIMIT 1) next WHERE NOT b.reached
			) SELECT ` + extreme + `(` + number + ` + 0)` + rows + ` AND ` + block + ` = (SELECT block FROM blocks WHERE reached) AND ` + inPeriod + `)`
	}
	if !since.IsZero() {
		q.and(number + ` >= ` + bound("min", `created_at >= `+q.bind(since), ` > `, block+`, created_at DESC`))
	}
	if !until.IsZero() {
		q.and(number + ` <= ` + bound("max", `created_at < `+q.bind(until), ` < `, block+` DESC, created_at`))
	}
}

func list[T any](ctx context.Context, s *Store, settings, st statement, fields func(*T) []any) (out []T, err error) {
	err = s.transact(ctx, settings, collect(st, &out, fields))
	return out, err
}
