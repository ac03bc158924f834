package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
)

// Row is one row of an answer. Each call takes its next column, and gives the zero
// value for NULL. A row need not be read to its end. If a column is of another kind, or
// Fail is called, the statement fails once the row's function has returned.
type Row interface {
	// Int also takes the decimal that some servers make of a sum.
	Int() int64
	Text() string
	// Bytes returns a slice that the caller may keep.
	Bytes() []byte
	Fail(error)
}

// Values is a [Row] of the values that a database/sql driver gives.
type Values struct {
	// Columns may keep what a driver gave, if that makes new slices for each row.
	Columns []any
	// Lenient has Int give 0 for a value that is no integer, and not fail.
	Lenient bool
	next    int
	err     error
}

// Visit shows the values to a statement's function, and returns the row's error.
func (v *Values) Visit(row func(Row)) error {
	v.next = 0
	v.err = nil
	row(v)
	return v.err
}

func (v *Values) take() any {
	v.next++
	return v.Columns[v.next-1]
}

func (v *Values) mismatch(want string) {
	v.Fail(fmt.Errorf("column %d holds a %T where %s is wanted", v.next, v.Columns[v.next-1], want))
}

// Fail implements [Row].
func (v *Values) Fail(err error) {
	if v.err == nil {
		v.err = err
	}
}

// Int implements [Row].
func (v *Values) Int() int64 {
	switch value := v.take().(type) {
	case nil:
		return 0
	case int64:
		return value
	case uint64:
		return int64(value)
	case []byte:
		if n, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			return n
		}
	}
	if !v.Lenient {
		v.mismatch("an integer")
	}
	return 0
}

// Text implements [Row].
func (v *Values) Text() string {
	switch value := v.take().(type) {
	case nil:
	case string:
		return value
	case []byte:
		return string(value)
	default:
		v.mismatch("text")
	}
	return ""
}

// Bytes implements [Row].
func (v *Values) Bytes() []byte {
	switch value := v.take().(type) {
	case nil:
	case string:
		return []byte(value)
	case []byte:
		if len(value) > 0 {
			return value
		}
	default:
		v.mismatch("bytes")
	}
	return nil
}

// EachRow shows each row of the current result set to a statement's function.
func EachRow(rows *sql.Rows, row func(Row)) error {
	names, err := rows.Columns()
	if err != nil {
		return errors.Join(rows.Err(), err)
	}
	values := Values{Columns: make([]any, len(names))}
	places := make([]any, len(names))
	for i := range places {
		places[i] = &values.Columns[i]
	}
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		if err := values.Visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}
