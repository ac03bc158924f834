package sqlitedb

import (
	"errors"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// session runs statements on one connection, and prepares each only once. It runs them at
// once, and skips those that follow an error until Flush has reported it.
type session struct {
	compile func(query string) (statement, error)
	stmts   map[string]statement
	// release gives the connection back.
	release func() error
	// restore undoes what require set.
	restore []string
	err     error
	// dirty is set by any statement that changes a row, or may have ended the transaction.
	dirty bool
	// counter is nil until the transaction has read it.
	counter *counter
	// dataVersion is SQLite's data_version at the last transaction. Only other connections change it.
	dataVersion int64
}

func newSession(compile func(string) (statement, error), release func() error) *session {
	return &session{compile: compile, stmts: map[string]statement{}, release: release}
}

func (s *session) close() error {
	s.err = nil
	for _, pragma := range s.restore {
		s.control(pragma)
	}
	s.forgetStatements()
	return errors.Join(s.Flush(), s.release())
}

// maxPrepared bounds the statements that a session keeps between transactions,
// since the text of some depends on their request.
const maxPrepared = 256

// trim forgets all prepared statements if there are too many. None may be running.
func (s *session) trim() {
	if len(s.stmts) > maxPrepared {
		s.forgetStatements()
	}
}

func (s *session) forgetStatements() {
	for _, stmt := range s.stmts {
		_ = stmt.Close() // it repeats the error of the statement's last run
	}
	clear(s.stmts)
}

// Flush implements [sqlstore.Session].
func (s *session) Flush() error {
	err := s.err
	s.err = nil
	return err
}

// fail notes an error, if there is one.
func (s *session) fail(err error) {
	if err != nil {
		s.err = err
		s.dirty = true
	}
}

// prepare returns nil after an error.
func (s *session) prepare(query string) statement {
	if s.err != nil {
		return nil
	}
	if stmt, ok := s.stmts[query]; ok {
		return stmt
	}
	stmt, err := s.compile(query)
	if err != nil {
		s.fail(err)
		return nil
	}
	s.stmts[query] = stmt
	return stmt
}

// control runs a statement that is not about rows, such as COMMIT.
func (s *session) control(query string) {
	if stmt := s.prepare(query); stmt != nil {
		_, err := stmt.exec(nil)
		s.fail(err)
	}
}

// exec returns how many rows a statement has changed.
func (s *session) exec(query string, args ...any) int64 {
	stmt := s.prepare(query)
	if stmt == nil {
		return 0
	}
	s.dirty = true
	changed, err := stmt.exec(args)
	s.fail(err)
	return changed
}

// each calls row for each row of a query.
func (s *session) each(query string, args []any, row func(sqlstore.Row)) {
	s.scan(query, args, reading{row: row, lenient: true})
}

func (s *session) scan(query string, args []any, how reading) {
	if stmt := s.prepare(query); stmt != nil {
		s.fail(stmt.query(args, how))
	}
}

// number returns the answer to a query for one integer, or 0 if there is none.
func (s *session) number(query string, args ...any) (n int64) {
	s.each(query, args, func(r sqlstore.Row) { n = r.Int() })
	return n
}

// rollBack ends the transaction, if SQLite has not done so already.
func (s *session) rollBack() {
	s.err = nil
	s.control("ROLLBACK")
	s.err = nil
}
