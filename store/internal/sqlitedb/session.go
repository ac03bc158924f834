package sqlitedb

import (
	"context"
	"database/sql/driver"
	"errors"
)

// session runs statements on one connection, and prepares each only once.
type session struct {
	compile func(query string) (statement, error)
	stmts   map[string]statement
	// release gives the connection back.
	release func() error
	// restore undoes what require set.
	restore []string
	// dirty is set by any statement that changes a row.
	dirty bool
	cache cache
	// dataVersion is SQLite's data_version when the cache was last known good.
	// Only other connections change it.
	dataVersion int64
}

func newSession(compile func(string) (statement, error), release func() error) *session {
	return &session{compile: compile, stmts: map[string]statement{}, release: release}
}

func (s *session) close() error {
	var errs []error
	for _, pragma := range s.restore {
		errs = append(errs, s.run(pragma))
	}
	for _, stmt := range s.stmts {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, s.release())...)
}

func (s *session) prepare(query string) (statement, error) {
	if stmt, ok := s.stmts[query]; ok {
		return stmt, nil
	}
	stmt, err := s.compile(query)
	if err == nil {
		s.stmts[query] = stmt
	}
	return stmt, err
}

// maxPrepared bounds the statements that a session keeps between transactions,
// since the text of some depends on their request.
const maxPrepared = 256

// trim forgets all prepared statements if there are too many. None may be running.
func (s *session) trim() {
	if len(s.stmts) > maxPrepared {
		for _, stmt := range s.stmts {
			_ = stmt.Close() // it repeats the error of the statement's last run
		}
		clear(s.stmts)
	}
}

// run executes a statement that is not about rows, such as COMMIT.
func (s *session) run(query string) error {
	stmt, err := s.prepare(query)
	if err == nil {
		_, err = stmt.exec(nil)
	}
	return err
}

func (s *session) exec(query string, args ...any) error {
	_, err := s.insert(query, args...)
	return err
}

// insert returns the new row's id, or 0 if the statement changed nothing.
func (s *session) insert(query string, args ...any) (int64, error) {
	stmt, err := s.prepare(query)
	var result driver.Result
	if err == nil {
		result, err = stmt.exec(args)
	}
	if err != nil {
		s.dirty = true // SQLite may have ended the transaction, and the cache may be ahead
		return 0, err
	}
	if n, err := result.RowsAffected(); n == 0 || err != nil {
		return 0, err
	}
	s.dirty = true
	return result.LastInsertId()
}

// each calls row for each row of a query.
func (s *session) each(query string, args []any, row func(scanner) error) error {
	stmt, err := s.prepare(query)
	if err != nil {
		return err
	}
	var refusal error
	err = stmt.each(args, func(r scanner) error {
		refusal = row(r)
		return refusal
	})
	if err != nil && !errors.Is(err, refusal) {
		s.dirty = true // SQLite may have ended the transaction
	}
	return err
}

// one scans a query's only row into dest, which it leaves alone if there is none.
func (s *session) one(query string, args []any, dest ...any) error {
	return s.each(query, args, func(row scanner) error { return row.Scan(dest...) })
}

// all scans every row of a query.
func all[T any](s *session, query string, args []any, fields func(*T) []any) ([]T, error) {
	var out []T
	err := s.each(query, args, func(row scanner) error {
		out = append(out, *new(T))
		return row.Scan(fields(&out[len(out)-1])...)
	})
	return out, err
}

// read runs f on a connection of the pool, outside any transaction.
func read[T any](ctx context.Context, s *Store, f func(*session) (T, error)) (out T, err error) {
	err = whileBusy(ctx, func() error {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return err
		}
		session := newSession(preparePooled(conn), conn.Close)
		out, err = f(session)
		return errors.Join(err, session.close())
	})
	return out, err
}
