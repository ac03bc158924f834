package sqlitedb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// statement is a prepared statement, through database/sql or straight on the driver.
type statement interface {
	exec(args []any) (changed int64, err error)
	query(args []any, how reading) error
	Close() error
}

// reading says what to do with a query's rows.
type reading struct {
	row func(sqlstore.Row)
	// limit is 0 or how many to read. As a LIMIT it would make SQLite plan the query again.
	limit int
	// lenient takes text in a column of integers for 0. SQLite lets anyone store such a thing,
	// and one damaged row must not fail calls that are about other endpoints too.
	lenient bool
}

// visit reads rows into values with next, which returns io.EOF at the end.
func (how reading) visit(values *sqlstore.Values, next func() error) error {
	values.Lenient = how.lenient
	for n := 0; how.limit == 0 || n < how.limit; n++ {
		if err := next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := values.Visit(how.row); err != nil {
			return &damagedRow{cause: err}
		}
	}
	return nil
}

// damagedRow is the error of a row that could not be read.
type damagedRow struct {
	table string
	cause error
}

func (d *damagedRow) Error() string {
	return "sqlite: a row of " + cmp.Or(d.table, "the store") + " is damaged: " + d.cause.Error()
}

func (d *damagedRow) Unwrap() error { return d.cause }

// uninterrupted is the context of statements. They are short, and interrupting
// one would roll back the transaction of every caller in its batch. Callers'
// contexts are honoured while they wait instead.
var uninterrupted = context.Background()

func rowsChanged(result driver.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// pooledStatement is on a connection of a pool, or in an application's transaction.
type pooledStatement struct{ *sql.Stmt }

func preparePooled(on interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}) func(string) (statement, error) {
	return func(query string) (statement, error) {
		stmt, err := on.PrepareContext(uninterrupted, query)
		return pooledStatement{stmt}, err
	}
}

func (s pooledStatement) exec(args []any) (int64, error) {
	return rowsChanged(s.ExecContext(uninterrupted, args...))
}

func (s pooledStatement) query(args []any, how reading) (err error) {
	rows, err := s.QueryContext(uninterrupted, args...)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, rows.Err(), rows.Close()) }()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, places := sqlstore.Values{Columns: make([]any, len(names))}, make([]any, len(names))
	for i := range places {
		places[i] = &values.Columns[i]
	}
	return how.visit(&values, func() error {
		if !rows.Next() {
			return io.EOF
		}
		return rows.Scan(places...)
	})
}

// directStatement is on a connection of the store's own. Every write in the process passes
// through one goroutine, so it skips the locks and copies of database/sql.
type directStatement struct {
	driverStatement
	args   []driver.NamedValue
	row    []driver.Value
	values sqlstore.Values
}

type driverStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func prepareDirect(conn driver.Conn) func(string) (statement, error) {
	return func(query string) (statement, error) {
		stmt, err := conn.Prepare(query)
		if err != nil {
			return nil, err
		}
		return &directStatement{driverStatement: stmt.(driverStatement)}, nil
	}
}

func (s *directStatement) bind(args []any) []driver.NamedValue {
	s.args = s.args[:0]
	for i, arg := range args {
		s.args = append(s.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	return s.args
}

func (s *directStatement) exec(args []any) (int64, error) {
	defer func() { clear(s.args) }() // they may be large
	return rowsChanged(s.ExecContext(uninterrupted, s.bind(args)))
}

// query relies on the driver making a new slice for each blob.
func (s *directStatement) query(args []any, how reading) error {
	rows, err := s.QueryContext(uninterrupted, s.bind(args))
	if err != nil {
		return err
	}
	if n := len(rows.Columns()); len(s.row) != n {
		s.row = make([]driver.Value, n)
		s.values.Columns = make([]any, n)
	}
	err = how.visit(&s.values, func() error {
		err := rows.Next(s.row)
		for i, value := range s.row {
			s.values.Columns[i] = value
		}
		return err
	})
	clear(s.row)
	clear(s.values.Columns)
	return cmp.Or(err, rows.Close())
}
