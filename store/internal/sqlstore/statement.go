package sqlstore

import (
	"slices"
	"strings"
)

// Statement is SQL, or a part of some. In its text {db} stands before each of our
// tables, and ? for each argument. An argument is an int64, a string or a []byte.
type Statement struct {
	Text string
	Args []any
	// Row is called for each row. It does not use the session.
	Row func(Row)
}

// SQL pairs each ? in text with one of args. An argument that is itself a
// statement takes the place of its ?, and any other is bound.
func SQL(text string, args ...any) Statement {
	var joined strings.Builder
	bound := make([]any, 0, len(args))
	for _, arg := range args {
		before, after, _ := strings.Cut(text, "?")
		joined.WriteString(before)
		if part, ok := arg.(Statement); ok {
			joined.WriteString(part.Text)
			bound = append(bound, part.Args...)
		} else {
			joined.WriteByte('?')
			bound = append(bound, arg)
		}
		text = after
	}
	return Statement{Text: joined.String() + text, Args: bound}
}

// Each returns the statement with a function for its rows.
func (s Statement) Each(row func(Row)) Statement {
	s.Row = row
	return s
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...Statement) Statement {
	var texts []string
	var args []any
	for _, part := range parts {
		if part.Text != "" {
			texts = append(texts, part.Text)
			args = append(args, part.Args...)
		}
	}
	return Statement{Text: strings.Join(texts, separator), Args: args}
}

// And joins conditions.
func And(conditions ...Statement) Statement { return Join(" AND ", conditions...) }

// Rows are values for some columns, row after row. Each value is of its column's
// [Kind]. Only bytes can be nil, which a driver may store as NULL.
type Rows struct {
	Columns []string
	Values  []any
}

// NewRows returns no rows of the given columns, which commas separate.
func NewRows(columns string) Rows { return Rows{Columns: strings.Split(columns, ", ")} }

// OneRow returns one row of the given columns.
func OneRow(columns string, values ...any) Rows {
	rows := NewRows(columns)
	rows.Values = values
	return rows
}

// Add adds a row, or the next values of one.
func (r *Rows) Add(values ...any) {
	if len(r.Values)+len(values) > cap(r.Values) {
		r.Values = slices.Grow(r.Values, len(r.Values)+len(values)) // append would copy long rows five times over
	}
	r.Values = append(r.Values, values...)
}

// Len returns the number of rows.
func (r Rows) Len() int { return len(r.Values) / max(1, len(r.Columns)) }

// At returns the values of one row.
func (r Rows) At(i int) []any { return r.Slice(i, i+1).Values }

// Slice returns the rows from i to before j.
func (r Rows) Slice(i, j int) Rows {
	width := len(r.Columns)
	return Rows{Columns: r.Columns, Values: slices.Clip(r.Values[i*width : j*width])}
}

// Beside returns each row followed by the same row of other.
func (r Rows) Beside(other Rows) Rows {
	both := Rows{Columns: slices.Concat(r.Columns, other.Columns), Values: make([]any, 0, len(r.Values)+len(other.Values))}
	for i := range r.Len() {
		both.Add(r.At(i)...)
		both.Add(other.At(i)...)
	}
	return both
}

// Split undoes [Rows.Beside], given how many columns the first part has.
func (r Rows) Split(n int) (left, right Rows) {
	left.Columns = r.Columns[:n:n]
	right.Columns = r.Columns[n:]
	for i := range r.Len() {
		left.Add(r.At(i)[:n]...)
		right.Add(r.At(i)[n:]...)
	}
	return left, right
}
