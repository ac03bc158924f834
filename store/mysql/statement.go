package mysql

import (
	"database/sql"
	"slices"
	"strings"
)

// statement is SQL, in which {db} stands before each of our tables, and what to
// do with its answer. It may also be a part of a statement.
type statement struct {
	sql  string
	args []any
	// At most one of these is set.
	row    func(scanner) error
	result func(sql.Result) error
}

type scanner interface{ Scan(dest ...any) error }

// stmt pairs each ? in text with one of args. An argument that is itself a
// statement takes the place of its ?, and any other is bound.
func stmt(text string, args ...any) statement {
	var joined strings.Builder
	bound := make([]any, 0, len(args))
	for _, arg := range args {
		before, after, _ := strings.Cut(text, "?")
		joined.WriteString(before)
		if part, ok := arg.(statement); ok {
			joined.WriteString(part.sql)
			bound = append(bound, part.args...)
		} else {
			joined.WriteByte('?')
			bound = append(bound, arg)
		}
		text = after
	}
	return statement{sql: joined.String() + text, args: bound}
}

// each calls row for each row.
func (s statement) each(row func(scanner) error) statement {
	s.row = row
	return s
}

// into scans the only row, if there is one.
func (s statement) into(dest ...any) statement {
	return s.each(func(row scanner) error { return row.Scan(dest...) })
}

// visit scans each row into a new value, and passes that on.
func visit[T any](s statement, fields func(*T) []any, use func(T)) statement {
	var v, zero T
	dest := fields(&v)
	return s.each(func(row scanner) error {
		v = zero
		err := row.Scan(dest...)
		if err == nil {
			use(v)
		}
		return err
	})
}

// collect appends each row to out.
func collect[T any](s statement, out *[]T, fields func(*T) []any) statement {
	return visit(s, fields, func(v T) { *out = append(*out, v) })
}

func scalar[T any](v *T) []any { return []any{v} }

func pairFields(pair *[2]int64) []any { return []any{&pair[0], &pair[1]} }

// size estimates the bytes of a statement before they are escaped, which at
// worst doubles them.
func (s statement) size() int {
	size := len(s.sql)
	for _, arg := range s.args {
		switch v := arg.(type) {
		case string:
			size += len(v)
		case []byte:
			size += len(v)
		}
		size += 10
	}
	return size
}

func join(parts []statement, separator string) statement {
	return statement{
		sql:  strings.Join(column(parts, func(p statement) string { return p.sql }), separator),
		args: slices.Concat(column(parts, func(p statement) []any { return p.args })...),
	}
}

// commas is a list of one or more values.
func commas[T any](values ...T) statement {
	return statement{sql: "?" + strings.Repeat(", ?", len(values)-1), args: column(values, func(v T) any { return v })}
}

// tuple is such a list in brackets.
func tuple[T any](values ...T) statement {
	list := commas(values...)
	list.sql = "(" + list.sql + ")"
	return list
}

// conditions collects the parts of a WHERE clause.
type conditions []statement

func (c *conditions) add(text string, args ...any) { *c = append(*c, stmt(text, args...)) }

// equal filters on a column unless value is empty.
func (c *conditions) equal(column, value string) {
	if value != "" {
		c.add(column+" = ?", value)
	}
}

func (c *conditions) tenant(column, tenant string, all bool) {
	if !all {
		c.add(column+" = ?", tenant)
	}
}

// after starts a listing beyond its cursor, unless that is zero.
func (c *conditions) after(column string, cursor int64, descending bool) {
	switch {
	case cursor == 0:
	case descending:
		c.add(column+" < ?", cursor)
	default:
		c.add(column+" > ?", cursor)
	}
}

func (c *conditions) all() statement {
	if len(*c) == 0 {
		return stmt("TRUE")
	}
	return join(*c, " AND ")
}

func column[R, V any](rows []R, value func(R) V) []V {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

// distinct returns a column's values in order, each once.
func distinct[R any, V string | int64](rows []R, value func(R) V) []V {
	values := column(rows, value)
	slices.Sort(values)
	return slices.Compact(values)
}

const (
	// maxPacket is the size at which a statement, or a run of them, is cut. One
	// row may be larger: the servers take 16 MiB or more.
	maxPacket = 1 << 20
	// maxList is how many rows a statement names. With twice as many, MariaDB
	// turns a list into a subquery, and may then lock rows that are not in it.
	maxList = 500
	// maxUnion is how many queries are joined into one.
	maxUnion = 64
)

// chunked makes one statement for each maxList of rows.
func chunked[T any](rows []T, build func([]T) statement) (statements []statement) {
	for chunk := range slices.Chunk(rows, maxList) {
		statements = append(statements, build(chunk))
	}
	return statements
}

// unions joins queries that have the same columns, to save round trips. Their
// rows come in any order.
func unions[T any](queries []statement, fields func(*T) []any, use func(T)) (statements []statement) {
	for chunk := range slices.Chunk(queries, maxUnion) {
		union := chunk[0]
		if len(chunk) > 1 {
			union = stmt("(?)", join(chunk, ") UNION ALL ("))
		}
		statements = append(statements, visit(union, fields, use))
	}
	return statements
}

// inserts puts rows in the place of the one ? in text, in as many statements as
// their number and size ask for.
func inserts(text string, rows []statement) (statements []statement) {
	for len(rows) > 0 {
		n, size := 1, rows[0].size()
		for ; n < min(len(rows), maxList) && size+rows[n].size() <= maxPacket; n++ {
			size += rows[n].size()
		}
		statements, rows = append(statements, stmt(text, join(rows[:n], ", "))), rows[n:]
	}
	return statements
}

// overwriting is the end of an INSERT that updates the given columns of a row
// that exists. No other way to write many rows suits all three servers.
func overwriting(columns string) string {
	return " ON DUPLICATE KEY UPDATE " + strings.Join(column(strings.Split(columns, ", "), func(c string) string {
		return c + " = VALUES(" + c + ")"
	}), ", ")
}
