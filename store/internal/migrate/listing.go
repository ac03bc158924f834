package migrate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

const (
	// PageRows is the most rows in a page.
	PageRows = 2000
	// pageBytes ends a page after the row that brings it to this size.
	pageBytes = 4 << 20
)

// Listing reads a whole table, a page at a time.
type Listing struct {
	// From is what follows FROM, and Columns is what to select.
	From, Columns string
	// Key lists the columns of a unique index, which orders the rows.
	Key string
	// Size is an expression for the bytes of a row, if a row can be large.
	Size string
}

// Place is the key of the last row that was read, as text. It is nil at the start.
type Place []string

// Page shows the next rows to a function, and returns the place of the last. That is
// nil at the end.
func (l Listing) Page(s sqlstore.Session, kind Kind, after Place, row func(sqlstore.Row)) (Place, error) {
	key := strings.Split(l.Key, ", ")
	where, err := beyond(kind, key, after)
	if err != nil {
		return nil, err
	}
	query := func(columns string, limit int) sqlstore.Statement {
		return sqlstore.SQL(`SELECT `+columns+` FROM `+l.From+` WHERE ? ORDER BY `+l.Key+` LIMIT `+strconv.Itoa(limit), where)
	}

	limit := PageRows
	if l.Size != "" {
		var bytes int64
		limit = 0
		s.Run(query(l.Size, PageRows).Each(func(r sqlstore.Row) {
			if bytes < pageBytes {
				bytes += r.Int()
				limit++
			}
		}))
		if err := s.Flush(); err != nil || limit == 0 {
			return nil, err
		}
	}

	// The key is selected under other names, so that ORDER BY is not ambiguous.
	var named strings.Builder
	for i, column := range key {
		fmt.Fprintf(&named, "%s AS key%d, ", column, i)
	}
	var last Place
	s.Run(query(named.String()+l.Columns, limit).Each(func(r sqlstore.Row) {
		last = last[:0]
		for _, column := range key {
			if sqlstore.KindOf(column) == sqlstore.Int {
				last = append(last, strconv.FormatInt(r.Int(), 10))
			} else {
				last = append(last, r.Text())
			}
		}
		row(r)
	}))
	err = s.Flush()
	return last, err
}

// beyond returns the condition for the rows after a place.
func beyond(kind Kind, key []string, after Place) (sqlstore.Statement, error) {
	if after == nil {
		return sqlstore.SQL("1 = 1"), nil
	}
	if len(after) != len(key) {
		return sqlstore.Statement{}, fmt.Errorf("the saved place has %d values for a key of %d columns", len(after), len(key))
	}
	values := make([]any, len(key))
	for i, column := range key {
		values[i] = after[i]
		if sqlstore.KindOf(column) == sqlstore.Int {
			n, err := strconv.ParseInt(after[i], 10, 64)
			if err != nil {
				return sqlstore.Statement{}, fmt.Errorf("the saved place: %w", err)
			}
			values[i] = n
		}
	}
	if kind != MySQL {
		return sqlstore.SQL("("+strings.Join(key, ", ")+") > (?"+strings.Repeat(", ?", len(key)-1)+")", values...), nil
	}
	// MySQL makes no range of a comparison of rows, and the others make none of this.
	last := len(key) - 1
	condition := sqlstore.SQL(key[last]+" > ?", values[last])
	for i := last - 1; i >= 0; i-- {
		condition = sqlstore.SQL("("+key[i]+" > ? OR "+key[i]+" = ? AND ?)", values[i], values[i], condition)
	}
	return condition, nil
}
