package sqlitedb

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// query collects conditions, whose values are always bound.
type query struct {
	conditions []string
	args       []any
}

func (q *query) and(condition string, args ...any) {
	q.conditions = append(slices.Clip(q.conditions), condition)
	q.args = append(slices.Clip(q.args), args...)
}

func (q *query) where() string {
	if len(q.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(q.conditions, " AND ")
}

// page is the part of a listing by seq that a call asks for.
type page struct {
	// low and high are the lowest and the highest seq that it may hold.
	low, high  int64
	descending bool
	limit      int
}

// everything is the page that holds a whole listing.
var everything = page{high: math.MaxInt64, limit: math.MaxInt}

func pageAfter(after int64, descending bool, limit int) page {
	p := page{high: math.MaxInt64, descending: descending, limit: limit}
	switch {
	case after == 0:
	case descending:
		p.high = after - 1
	default:
		p.low = min(after, math.MaxInt64-1) + 1
	}
	return p
}

func (p page) direction() string {
	if p.descending {
		return "DESC"
	}
	return "ASC"
}

// index is an index whose rows end with their seq.
type index struct {
	table, name string
	// partial is the condition of a partial index, which a query must repeat.
	partial string
}

// from starts a query that must use the index.
func (x index) from(q query) string {
	if x.partial != "" {
		q.and(x.partial)
	}
	return " FROM " + x.table + " INDEXED BY " + x.name + q.where()
}

// within confines q to the page. The plus keeps the planner from choosing to
// walk the table.
func (q query) within(p page) query {
	q.and("+seq BETWEEN ? AND ?", p.low, p.high)
	return q
}

// sorted returns the SQL that selects the seqs of a page by sorting all the rows
// that match q.
func (x index) sorted(q query, p page) (string, []any) {
	q = q.within(p)
	return fmt.Sprintf("SELECT seq%s ORDER BY +seq %s LIMIT %d", x.from(q), p.direction(), p.limit), q.args
}
