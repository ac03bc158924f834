package mysql

import (
	"slices"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// maxValues bounds a list of keys. From 1,000 values on, MariaDB turns a list into a
// subquery, and may then lock rows that are not in it.
const maxValues = 999

// split cuts keys into lists that are short enough, and that each belong to one shard.
// The shards come in order, since no server sees a deadlock across them.
func (c *session) split(keys sqlstore.Rows) (lists []sqlstore.Rows) {
	most := maxValues / len(keys.Columns)
	for _, keys := range c.byShard(keys) {
		for i := 0; i < keys.Len(); i += most {
			lists = append(lists, keys.Slice(i, min(i+most, keys.Len())))
		}
	}
	return lists
}

// among matches the rows that have one of the keys. The index's own columns get a list
// apart, since MySQL makes no range of a list that has others.
func (c *session) among(index *sqlstore.Index, keys sqlstore.Rows) statement {
	var conditions []statement
	var varying, indexed []int
	for i, column := range keys.Columns {
		if isConstant(keys, i) {
			conditions = append(conditions, sqlstore.SQL(column+" = ?", keys.Values[i]))
			continue
		}
		switch {
		case index.Has(column) || index == sqlstore.Marks && column == "tenant":
			indexed = append(indexed, i)
			varying = append(varying, i)
		case column != "tenant" || c.vitess || !index.Has("endpoint"): // an endpoint has one tenant
			varying = append(varying, i)
		}
	}
	if len(indexed) > 0 {
		conditions = append(conditions, in(project(keys, indexed)))
	}
	if len(indexed) < len(varying) {
		conditions = append(conditions, in(project(keys, varying)))
	}
	return sqlstore.And(conditions...)
}

func in(list sqlstore.Rows) statement {
	row := tuple(slices.Repeat([]string{"?"}, len(list.Columns)))
	return statement{Text: tuple(list.Columns) + " IN (" + repeat(row, list.Len()) + ")", Args: list.Values}
}

// isConstant reports whether all rows have the same value in a column. Bytes count as
// different, unless there is one row.
func isConstant(rows sqlstore.Rows, column int) bool {
	_, bytes := rows.Values[column].([]byte)
	for i := 1; i < rows.Len(); i++ {
		if bytes || rows.At(i)[column] != rows.Values[column] {
			return false
		}
	}
	return true
}

// project returns some of the columns of rows.
func project(rows sqlstore.Rows, columns []int) sqlstore.Rows {
	some := sqlstore.Rows{Values: make([]any, 0, rows.Len()*len(columns))}
	for _, column := range columns {
		some.Columns = append(some.Columns, rows.Columns[column])
	}
	for row := range slices.Chunk(rows.Values, len(rows.Columns)) {
		for _, column := range columns {
			some.Values = append(some.Values, row[column])
		}
	}
	return some
}

// without returns rows without some of their columns.
func without(rows sqlstore.Rows, unwanted func(column int) bool) sqlstore.Rows {
	var kept []int
	for column := range rows.Columns {
		if !unwanted(column) {
			kept = append(kept, column)
		}
	}
	return project(rows, kept)
}

// tuple puts several parts in brackets.
func tuple(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// repeat lists a text n times, where n is positive.
func repeat(text string, n int) string { return text + strings.Repeat(", "+text, n-1) }
