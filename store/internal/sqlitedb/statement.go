package sqlitedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
)

// statement is a prepared statement, through database/sql or straight on the
// driver.
type statement interface {
	exec(args []any) (driver.Result, error)
	// each calls row for each row, until it returns an error.
	each(args []any, row func(scanner) error) error
	Close() error
}

type scanner interface{ Scan(dest ...any) error }

// errEnough, from the callback of each, stops without an error.
var errEnough = errors.New("enough rows")

// uninterrupted is the context of statements. They are short, and interrupting
// one would roll back the transaction of every caller in its batch. Callers'
// contexts are honoured while they wait instead.
var uninterrupted = context.Background()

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

func (s pooledStatement) exec(args []any) (driver.Result, error) {
	return s.ExecContext(uninterrupted, args...)
}

func (s pooledStatement) each(args []any, row func(scanner) error) error {
	return eachRow(uninterrupted, s.Stmt, args, row)
}

func eachRow(ctx context.Context, stmt *sql.Stmt, args []any, row func(scanner) error) (err error) {
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		if err := row(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// directStatement is on the store's own writing connection. Every write in the
// process passes through that one goroutine, so it skips the locks and copies
// of database/sql.
type directStatement struct {
	driverStatement
	args   []driver.NamedValue
	values []driver.Value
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
		if n, ok := arg.(int); ok {
			arg = int64(n)
		}
		s.args = append(s.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	return s.args
}

func (s *directStatement) exec(args []any) (driver.Result, error) {
	return s.ExecContext(uninterrupted, s.bind(args))
}

func (s *directStatement) each(args []any, row func(scanner) error) (err error) {
	rows, err := s.QueryContext(uninterrupted, s.bind(args))
	if err != nil {
		return err
	}
	if s.values == nil {
		s.values = make([]driver.Value, len(rows.Columns()))
	}
	for err == nil {
		if err = rows.Next(s.values); err == nil {
			err = row(s)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
		err = nil
	}
	return errors.Join(err, rows.Close())
}

// Scan takes the current row. The driver makes a new slice for each blob.
func (s *directStatement) Scan(dest ...any) error {
	for i, value := range s.values {
		n, isInteger := value.(int64)
		ok := isInteger
		switch d := dest[i].(type) {
		case *int64:
			*d = n
		case *int:
			*d = int(n)
		case *bool:
			*d = n != 0
		case *string:
			*d, ok = value.(string)
		case *[]byte:
			if text, isText := value.(string); isText {
				value = []byte(text)
			}
			*d, ok = value.([]byte)
			ok = ok || value == nil
		case sql.Scanner:
			if err := d.Scan(value); err != nil {
				return fmt.Errorf("column %d: %w", i, err)
			}
			ok = true
		default:
			ok = false
		}
		if !ok {
			return fmt.Errorf("column %d holds a %T where a %T is wanted", i, value, dest[i])
		}
	}
	return nil
}
